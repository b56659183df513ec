"""From a description to a model that keeps its character, with an audit before and after.

example: edu-dist teach mira.txt --out runs/mira
         edu-dist teach mira.txt vex.json --chats chats.jsonl --out runs/both train.epochs=2
"""

import argparse
import re
from pathlib import Path
from typing import TYPE_CHECKING

from edu_dist.cli import audit
from edu_dist.cli.arguments import positive_int
from edu_dist.cli.write import add_writing, lessons_in
from edu_dist.common.console import print_json, say
from edu_dist.common.errors import UserError

if TYPE_CHECKING:
    from edu_dist.teach.folder import Folder

_SETTING = re.compile(r"[\w.]+=.*", re.ASCII | re.DOTALL)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("words", nargs="+", metavar="PERSONA", help="a description or a card; or key=value, over the `teach` recipe")
    add("--out", required=True, type=Path, metavar="DIR", help="the folder; the same command goes on")
    add("--model", metavar="MODEL", help="the chat model to teach (default: HuggingFaceTB/SmolLM2-360M-Instruct)")
    add("--ranks", type=positive_int, metavar="N", help="processes that train (default: one a GPU, or 1)")
    add("--depths", nargs="+", metavar="N", help=f"exchanges before each probe (default: {audit.DEPTHS})")
    add("--json", action="store_true", help="print the outcome as one JSON object")
    add_writing(parser)


def run(args: argparse.Namespace) -> int:
    from edu_dist.inference import is_url

    settings = [word for word in args.words if _SETTING.fullmatch(word)]
    personas = [word for word in args.words if word not in settings]
    if not personas:
        raise UserError("a description is missing: its file, a character card, or the text itself.")
    if args.model and is_url(args.model):
        raise UserError("--model is trained, so it is a folder or a Hub name. An endpoint can be the --writer.")
    depths = audit.read_depths(args.depths or [audit.DEPTHS])

    from edu_dist.teach.proof import Proof
    from edu_dist.teach.run import teach
    from edu_dist.teach.training import Training

    training = Training([*settings, *([f"model.backbone={args.model}"] if args.model else [])], args.ranks)
    training.config()
    with lessons_in(args.out, personas, args) as lessons:
        if status := teach(lessons, training, Proof(lessons, depths, audit.MAX_NEW_TOKENS)):
            return status
    summary = lessons.folder.record.summary
    if args.json:
        print_json(summary)
    else:
        _print(lessons.folder)
    if summary["worse"]:
        say(f"Teaching made the model worse. Read the report, correct {lessons.folder.conversations}, and run again.")
        return audit.BELOW_THE_MARK
    return 0


def _print(folder: "Folder") -> None:
    from edu_dist.audit.records import REPORT
    from edu_dist.teach import outcome
    from edu_dist.training.record import MODEL

    for name, each in folder.record.summary["characters"].items():
        print(outcome.sentence(name, each), *outcome.table(each), sep="\n")
    print(f"report: {folder.path / REPORT}", f"model: {folder.path / MODEL}", sep="\n")
