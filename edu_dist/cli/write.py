"""Have a writer make conversations that teach a character, for `prepare`. `teach` does this, and the rest too.

example: edu-dist write mira.txt --out data/mira
"""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from edu_dist.cli.arguments import FILES, add_precision, add_reading, corpora_or_shards, positive_int, reading
from edu_dist.common.console import say
from edu_dist.corpora import Dialogue, read_all

if TYPE_CHECKING:
    from edu_dist.audit.models import Models
    from edu_dist.teach.conversations import Conversation
    from edu_dist.teach.folder import Folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("personas", nargs="+", metavar="PERSONA", help="a description, a card, or a cast")
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="a folder, or a .jsonl file")
    add_writing(parser)


def add_writing(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--chats", help="your own conversations: they show the voice, and are trained on too", **FILES)
    add("--writer", metavar="MODEL_OR_URL", help="writes all else (default: HuggingFaceTB/SmolLM3-3B)")
    add("--judge", metavar="MODEL_OR_URL", help="an NLI model, a referee or a chat model (default: by language)")
    add("--concurrency", type=positive_int, default=4, metavar="N", help="requests to an endpoint at once (default: 4)")
    add_precision(parser)
    add_reading(parser, nli=False)


@contextmanager
def opened(
    out: Path, given: Sequence[str], args: argparse.Namespace, conversations: Path | None = None
) -> Iterator[tuple["Folder", list["Conversation"], "Models"]]:
    """The folder, the user's own conversations, and the writer and the judge."""
    from edu_dist.audit.models import Models
    from edu_dist.corpora.cast_file import read_cast
    from edu_dist.teach import folder
    from edu_dist.teach.conversations import card_examples, own_conversations

    personas = read_cast(given, args.encoding, [Path(each) for each in args.chats])
    models = Models(
        out, [each.text for each in personas.values()], args.writer, args.judge, args.concurrency, args.precision
    )
    models.check_keys()
    chats = corpora_or_shards(args.chats, reading(args))
    with folder.opened(out, personas, conversations) as found:
        own = own_conversations(read_all(chats, Dialogue), [found.record.characters[key] for key in personas])
        own += card_examples(personas.values())
        for line in (line for source in chats for line in source.skip_report()):
            say(line)
        yield found, own, models


def run(args: argparse.Namespace) -> int:
    from edu_dist.teach.run import write

    file = args.out if args.out.suffix.lower() == ".jsonl" else None
    out = args.out.with_name(f"{args.out.name}.work") if file else args.out
    with opened(out, args.personas, args, file) as (folder, own, models):
        write(folder, own, models)
    print(*folder.record.counts(), f"conversations: {folder.conversations}", sep="\n")
    return 0
