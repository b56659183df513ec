"""Tokenize corpora into WebDataset shards.

example: edu-dist prepare --train train.txt --holdout 9558 --nli mnli.jsonl \\
             --tokenizer google-bert/bert-base-uncased --out data/convai2
"""

import argparse
from pathlib import Path
from typing import Any

from edu_dist.cli.arguments import add_encoding, positive_int


def add_arguments(parser: argparse.ArgumentParser) -> None:
    files: dict[str, Any] = {"type": Path, "nargs": "+", "action": "extend", "default": [], "metavar": "FILE"}
    parser.add_argument("--train", required=True, help="training dialogues", **files)
    validation = parser.add_mutually_exclusive_group(required=True)
    validation.add_argument("--valid", help="validation dialogues", **files)
    validation.add_argument(
        "--holdout", type=positive_int, metavar="N", help="take N pairs from --train instead, as whole conversations"
    )
    parser.add_argument("--nli", help="NLI rows for training U", **files)
    parser.add_argument("--nli-valid", help="NLI rows for ΔP during training", **files)
    parser.add_argument("--tokenizer", required=True, metavar="NAME", help="a Hub name or a folder")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="where the shards go")
    parser.add_argument("--overwrite", action="store_true", help="replace the shards that DIR holds")
    add_encoding(parser)


def run(args: argparse.Namespace) -> int:
    from edu_dist.console import say, warn
    from edu_dist.corpora import Source
    from edu_dist.shards.prepare import Inputs, prepare

    train, valid, nli, nli_valid = (
        [Source(path, args.encoding) for path in paths] for paths in (args.train, args.valid, args.nli, args.nli_valid)
    )
    inputs = Inputs(train, valid, nli, nli_valid, args.holdout)
    manifest = prepare(inputs, args.tokenizer, args.out, args.overwrite)

    for source in inputs.sources():
        for line in source.skip_report():
            say(line)
    for name, split in sorted(manifest.splits.items()):
        unit = f"pairs in {split.dialogues:,} dialogues" if name in ("train", "valid") else "rows"
        print(f"{name}: {split.examples:,} {unit}")
    print(f"shards: {args.out}")
    if warning := manifest.tokenizer_warning():
        warn(warning)
    return 0
