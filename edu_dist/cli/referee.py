"""Fine-tune an NLI model for C.Score and re-ranking, and report its held-out accuracy.

example: edu-dist referee --train dnli-train.txt --valid dnli-dev.txt --out runs/referee train.epochs=2
"""

import argparse
from collections import Counter
from pathlib import Path

from edu_dist.cli.arguments import FILES, add_reading, positive_int, reading
from edu_dist.corpora import LABELS
from edu_dist.corpora.locate import TRAIN, VALID, sources


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("settings", nargs="*", metavar="key=value", help="settings over the `referee` recipe, such as model.backbone")
    add("--train", required=True, help="NLI rows", **FILES)
    validation = parser.add_mutually_exclusive_group(required=True).add_argument
    validation("--valid", help="NLI rows: half choose the checkpoint, and half give the accuracy", **FILES)
    validation("--holdout", type=positive_int, metavar="N", help="take N rows from --train instead")
    add("--out", required=True, type=Path, metavar="DIR", help="the run folder")
    add("--ranks", type=positive_int, metavar="N", help="processes to start (default: one a GPU, or 1)")
    add_reading(parser)


def run(args: argparse.Namespace) -> int:
    from edu_dist.training.record import settings_for

    settings = [*args.settings, f"data.shards={args.out / 'shards'}", f"run.dir={args.out}"]
    backbone = settings_for("referee", settings)[0].model.backbone
    train = sources(args.train, reading(args), TRAIN)
    valid = sources(args.valid, reading(args), VALID)

    from edu_dist.cli.train import start
    from edu_dist.judges.nli_model import NliModel
    from edu_dist.shards.labelled import prepare_labelled
    from edu_dist.training.record import MODEL

    held = prepare_labelled(train, valid, args.holdout, backbone, args.out / "shards")
    if code := start("referee", settings, args.ranks):
        return code
    verdicts = NliModel(str(args.out / MODEL))([(row.premise, row.hypothesis) for row in held.rows]).argmax(1).tolist()
    right = sum(LABELS[verdict] == row.label for verdict, row in zip(verdicts, held.rows, strict=True))
    count = len(held.rows)
    commonest = max(Counter(row.label for row in held.rows).values()) / count
    name = "held-out accuracy" if held.are_unseen else "accuracy on the rows that chose its checkpoint"
    print(f"{name}: {right / count:.1%} ({count:,} rows; the commonest label has {commonest:.1%})")
    return 0
