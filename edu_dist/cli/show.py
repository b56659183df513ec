"""Print a corpus as it is understood, one JSON line for each example, or as a chat model would train on it.

example: edu-dist show valid_self_original.txt | head -3
         edu-dist show chats.jsonl --model HuggingFaceTB/SmolLM2-135M-Instruct
"""

import argparse
import re
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from edu_dist import corpora
from edu_dist.cli.arguments import add_reading, corpora_or_shards, reading
from edu_dist.common.console import print_highlighted, print_json, say
from edu_dist.common.errors import UserError
from edu_dist.corpora import Dialogue, Source
from edu_dist.corpora.records import NEUTRAL

if TYPE_CHECKING:
    from edu_dist.tokens.template import Transcript

_SETTING = re.compile(r"(model|data|loss)\.\w+=", re.IGNORECASE)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", metavar="FILE", help="a file, folder, glob, data set, or folder of shards")
    parser.add_argument(
        "--model",
        metavar="M",
        help="print each sequence as this chat model reads it, with what is learned; key=value settings apply",
    )
    add_reading(parser)


def run(args: argparse.Namespace) -> int:
    settings = [word for word in args.files if _SETTING.match(word) and not Path(word).exists()]
    sources = corpora_or_shards([word for word in args.files if word not in settings], reading(args))
    if not sources or (settings and not args.model):
        raise UserError(f"{settings[0]} is a setting. It goes with a file and --model.")
    if args.model:
        _show_sequences(sources, args.model, settings)
        return 0
    for source in sources:
        for record in corpora.read(source):
            for example in record.examples():
                print_json(example)
        _report_skipped(source)
    return 0


def _show_sequences(sources: Sequence[Source], name: str, settings: Sequence[str]) -> None:
    from edu_dist.config import load_config
    from edu_dist.models import Spec
    from edu_dist.models.chat.spec import ChatSpec
    from edu_dist.models.chat.stream import Survey
    from edu_dist.models.chat.truncation import ChatTruncation

    config = load_config("chat-small", [*settings, f"model.backbone={name}"])
    to_fit = (dialogue for source in sources for dialogue, _ in _dialogues(source))
    truncation = Spec.fitted_chat(ChatSpec.from_config(config.model), config.data, to_fit).truncation
    assert isinstance(truncation, ChatTruncation)
    for source in sources:
        survey = Survey(preferences=config.loss.preference is not None)
        for dialogue, label in _dialogues(source):
            for _, conversation in survey.add(dialogue, truncation):
                row = survey.row(conversation, truncation)
                for transcript in row.transcripts:
                    _print_sequence(transcript, {"label": "chosen"} if row.rejected else label)
                if row.rejected:
                    _print_sequence(row.rejected, {"label": "rejected"})
        _report_skipped(source)
        for loss in survey.losses(truncation):
            say(f"{source.path}: {loss}")


def _print_sequence(transcript: "Transcript", label: dict[str, str]) -> None:
    if not sys.stdout.isatty():
        print_json({"text": transcript.text, "learned": transcript.learned_spans(), **label})
        return
    if label:
        print(f"{label['label']}:")
    print_highlighted(transcript.text, transcript.learned_spans())


def _dialogues(source: Source) -> Iterator[tuple[Dialogue, dict[str, str]]]:
    """With an NLI row's label, which says whether a model is taught to say it, or not to."""
    for record in corpora.read(source):
        if isinstance(record, Dialogue):
            yield record, {}
        elif record.label != NEUTRAL:
            yield Dialogue.of_statement(record.premise, record.hypothesis), {"label": record.label}


def _report_skipped(source: Source) -> None:
    sys.stdout.flush()
    for line in source.skip_report():
        print(line, file=sys.stderr)
