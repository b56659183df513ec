"""Check every block of a shard set against its manifest.

example: edu-dist verify data/convai2
"""

import argparse

from edu_dist.common.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shards", metavar="DIR", help="a path or an fsspec URL")


def run(args: argparse.Namespace) -> int:
    from edu_dist.shards.store import ShardSet

    shards = ShardSet(args.shards)
    if faults := list(shards.faults()):
        raise UserError("\n".join(faults))
    examples = sum(split.examples for split in shards.manifest.splits.values())
    print(f"{args.shards}: {len(shards.manifest.files())} files with {examples:,} examples, all sound")
    return 0
