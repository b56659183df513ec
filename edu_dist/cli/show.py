"""Print a corpus file as it is understood, one JSON line for each example.

example: edu-dist show valid_self_original.txt | head -3
"""

import argparse
import json
import sys
from pathlib import Path

from edu_dist.cli.arguments import add_encoding


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="dialogues or NLI rows")
    add_encoding(parser)


def run(args: argparse.Namespace) -> int:
    from edu_dist import corpora

    source = corpora.Source(args.file, args.encoding)
    for record in corpora.read(source):
        for example in record.examples():
            sys.stdout.buffer.write(json.dumps(example, ensure_ascii=False).encode() + b"\n")
    sys.stdout.flush()
    for line in source.skip_report():
        print(line, file=sys.stderr)
    return 0
