"""From a description to a model that keeps its character, audited against the best prompt.

example: edu-dist teach mira.txt --out runs/mira
         edu-dist teach npcs.csv --lore lore.md --chats script.csv --out runs/cast --dry-run
         edu-dist teach mira.txt vex.json --chats chats.jsonl --out runs/both train.epochs=2
"""

import argparse
import os
import re
import time
from pathlib import Path
from typing import TYPE_CHECKING

from edu_dist.cli import audit
from edu_dist.cli.arguments import positive_int
from edu_dist.cli.write import add_writing, read_given, say_usage
from edu_dist.common.console import print_json, say
from edu_dist.common.errors import UserError

if TYPE_CHECKING:
    from edu_dist.teach.folder import Folder

_SETTING = re.compile(r"[\w.]+=.*", re.ASCII | re.DOTALL)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("words", nargs="*", metavar="PERSONA", help="a text, card or cast; or key=value, over the `teach` recipe")
    add("--out", required=True, type=Path, metavar="DIR", help="the folder; the same command resumes")
    add("--model", metavar="MODEL", help="the chat model to teach (default: HuggingFaceTB/SmolLM3-3B)")
    add("--ranks", type=positive_int, metavar="N", help="processes that train (default: one a GPU, or 1)")
    add("--depths", nargs="+", metavar="N", help=f"exchanges before each probe (default: {audit.DEPTHS})")
    add("--no-primer", action="store_true", help="do not first train the model on the primer")
    add("--dry-run", action="store_true", help="print the requests, tokens and time that it would take, and stop")
    add("--json", action="store_true", help="print the outcome as one JSON object")
    audit.add_corrections(parser)
    add_writing(parser)


def run(args: argparse.Namespace) -> int:
    from edu_dist.inference import is_url

    started = time.monotonic()
    # The parser gives a flag that takes several values all the words after it.
    depths, after_depths = audit.read_depths(args.depths)
    after_chats = [word for word in args.chats if _is_setting(word)]
    args.chats = [word for word in args.chats if word not in after_chats]
    words = [*args.words, *after_depths, *after_chats]
    settings = [word for word in words if _is_setting(word)]
    personas = [word for word in words if word not in settings]
    if not personas:
        raise UserError("a description is missing: its file, a character card, or the text itself.")
    if args.model and is_url(args.model):
        raise UserError("--model is trained, so it is a folder or a Hub name. An endpoint can be the --writer.")

    from edu_dist.audit import corrections
    from edu_dist.audit.run import Settings
    from edu_dist.teach import estimate
    from edu_dist.teach.folder import Folder, opened
    from edu_dist.teach.run import teach
    from edu_dist.teach.training import Training
    from edu_dist.text import prose

    training = Training([*settings, *([f"model.backbone={args.model}"] if args.model else [])], args.ranks)
    given, models = read_given(args.out, personas, args)
    # The primer is in English, and would draw a model that speaks another language towards that.
    training.primes = not args.no_primer and prose.ENGLISH in map(prose.language_of, models.texts)
    auditing = Settings(depths, audit.MAX_NEW_TOKENS, corrections.read(args.out, args.corrections))
    if args.dry_run:
        plan = estimate.plan(Folder.read(args.out, list(given.personas)), given, models, training, auditing)
        if args.json:
            print_json(plan)
        else:
            print(*estimate.described(plan, args.concurrency), sep="\n")
        return 0

    with opened(args.out, list(given.personas)) as folder:
        status = teach(folder, given, models, training, auditing)
    say_usage(started)
    if status:
        return status
    summary = folder.record.summary
    if args.json:
        print_json(summary)
    else:
        _print(folder)
    if summary["worse"]:
        say(f"The taught model fails its proof. Read the report, correct {folder.conversations}, and run again.")
        return audit.BELOW_THE_MARK
    return 0


def _is_setting(word: str) -> bool:
    return bool(_SETTING.fullmatch(word)) and not os.path.exists(word)


def _print(folder: "Folder") -> None:
    from edu_dist.audit.records import REPORT
    from edu_dist.teach import outcome
    from edu_dist.training.record import MODEL

    for name, each in folder.record.summary["characters"].items():
        print(outcome.sentence(name, each), *outcome.table(each), sep="\n")
    print(outcome.verdict(folder.record.summary))
    print(f"report: {folder.path / REPORT}", f"model: {folder.path / MODEL}", sep="\n")
