"""Have a writer make conversations that teach a character, for `prepare`. `teach` does this, and the rest too.

example: edu-dist write mira.txt --out data/mira
"""

import argparse
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from edu_dist.cli.arguments import FILES, add_precision, add_reading, corpora_or_shards, positive_int, reading
from edu_dist.common.console import say
from edu_dist.corpora import Dialogue, read_all

if TYPE_CHECKING:
    from edu_dist.audit.models import Models
    from edu_dist.teach.run import Given


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("personas", nargs="+", metavar="PERSONA", help="a description, a card, or a cast")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="a folder, or a .jsonl file")
    add_writing(parser)


def add_writing(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--lore", type=Path, metavar="FILE", help="a text on the world that the characters share, which is taught too")
    add("--chats", help="your own conversations, or a script: they show the voice, and are trained on too", **FILES)
    add("--writer", metavar="MODEL_OR_URL", help="writes all else (default: HuggingFaceTB/SmolLM3-3B)")
    add("--judge", metavar="MODEL_OR_URL", help="an NLI model, a referee or a chat model (default: by language)")
    add("--concurrency", type=positive_int, default=4, metavar="N", help="requests to an endpoint at once (default: 4)")
    add_precision(parser)
    add_reading(parser, nli=False)


def read_given(out: Path, personas: Sequence[str], args: argparse.Namespace) -> tuple["Given", "Models"]:
    """The user's files, and the writer and the judge. Nothing is written yet."""
    from edu_dist.corpora.cast_file import read_cast, read_lore

    cast = read_cast(personas, args.encoding, [*map(Path, args.chats), *([args.lore] if args.lore else [])])
    lore = read_lore(args.lore, args.encoding) if args.lore else ""
    chats = corpora_or_shards(args.chats, replace(reading(args), names_speakers=True))
    dialogues = list(read_all(chats, Dialogue))
    for line in (line for source in chats for line in source.skip_report()):
        say(line)

    from edu_dist.audit.models import Models
    from edu_dist.inference import usage
    from edu_dist.nn.precision import FASTEST
    from edu_dist.processes.hardware import tune_allocator_for_replies
    from edu_dist.teach.own_chats import OwnChats
    from edu_dist.teach.run import Given

    precision = FASTEST if args.precision == "auto" else args.precision
    models = Models(out, [each.text for each in cast.values()], args.writer, args.judge, args.concurrency, precision)
    models.check_keys()
    tune_allocator_for_replies(precision)
    usage.take()
    return Given(cast, OwnChats(dialogues, cast), lore), models


def say_usage(started: float) -> None:
    """Since `read_given`."""
    from edu_dist.inference import usage

    say(f"used: {timedelta(seconds=round(time.monotonic() - started))}")
    for model, used in usage.take().items():
        say(f"  {model}: {used}")


def run(args: argparse.Namespace) -> int:
    started = time.monotonic()
    file = args.out if args.out.suffix.lower() == ".jsonl" else None
    out = args.out.with_name(f"{args.out.name}.work") if file else args.out
    given, models = read_given(out, args.personas, args)

    from edu_dist.teach.folder import opened
    from edu_dist.teach.run import write

    with opened(out, list(given.personas), file) as folder:
        write(folder, given, models)
    say_usage(started)
    print(*folder.record.counts(), f"conversations: {folder.conversations}", sep="\n")
    return 0
