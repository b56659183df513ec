"""Arguments that several verbs take."""

import argparse
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edu_dist.common.errors import UserError
from edu_dist.common.wording import precision_name
from edu_dist.corpora import LABELS, Options, Source, locate
from edu_dist.corpora.fields.names import FIELDS, PURPOSES
from edu_dist.corpora.layouts.nli import MEANINGS
from edu_dist.corpora.persona_file import Additions, names_a_file, read_persona

if TYPE_CHECKING:
    from edu_dist.export.bundle import Bundle
    from edu_dist.judges.checking import CheckedGenerator
    from edu_dist.judges.judge import Judge
    from edu_dist.sweep.launch import ResourceRequest

FILES: dict[str, Any] = {"nargs": "+", "action": "extend", "default": [], "metavar": "FILE"}


def positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)


def add_reading(parser: argparse.ArgumentParser, nli: bool = True) -> None:
    group = parser.add_argument_group("reading files")
    group.add_argument("--encoding", default="utf-8", help="the input's text encoding (default: utf-8)")
    group.add_argument(
        "--columns",
        type=_columns,
        default=Options(),
        metavar="PURPOSE=NAME,...",
        help="what fields hold, as in persona=card,response=answer" + ("; or an NLI table's P,H,L" if nli else ""),
    )
    group.add_argument("--responder", default="", metavar="NAME", help="the speaker whose turns are the responses")
    group.add_argument("--char", default="", metavar="NAME", help="for {{char}}, where the file has no name for it")
    group.add_argument("--user", default="", metavar="NAME", help="the same for {{user}} (default: User)")
    if nli:
        group.add_argument("--labels", type=_labels, default={}, metavar="0=entailment,...", help="what labels mean")


def reading(args: argparse.Namespace) -> Options:
    labels = getattr(args, "labels", {})
    return Options(
        args.encoding, args.columns.columns, labels, args.columns.fields, args.responder, args.char, args.user
    )


def corpora_or_shards(names: Sequence[str], options: Options, held_out: bool = False) -> list[Source]:
    """Of a data set or a folder of shards, `:SPLIT` names a split. Without it, all are read, or the held-out one."""
    found: list[Source] = []
    for name in names:
        location, _, split = name.rpartition(":")
        if not split.isidentifier() or not _holds_shards(location):
            location, split = name, "valid" if held_out else ""
        if _holds_shards(location):
            from edu_dist.shards.source import ShardSource

            found.append(ShardSource(location, [split] if split else []))
        else:
            found += locate.sources([name], options, locate.TEST if held_out else ())
    return found


def _holds_shards(location: str) -> bool:
    folder = Path(location)
    return "://" in location or (bool(location) and (folder / "manifest.json").is_file() and any(folder.glob("*.tar")))


def _columns(text: str) -> Options:
    entries = [entry.strip().lower() for entry in text.split(",")]
    if all("=" in entry for entry in entries):
        return Options(fields=tuple(map(_named_column, entries)))
    if len(set(filter(None, entries))) != len(entries) or len(entries) != 3 or "=" in entries[0]:
        raise argparse.ArgumentTypeError(
            "write PURPOSE=NAME for each, or name three columns: the premise's, the hypothesis's and the label's"
        )
    return Options(columns=tuple(entries))


def _named_column(entry: str) -> tuple[str, str]:
    """A purpose may go by any of its spellings: `role=who` is `speaker=who`."""
    written, _, name = (part.strip() for part in entry.partition("="))
    purposes = [*FIELDS, "premise", "hypothesis"]
    purpose = written if written in purposes else PURPOSES.get(written)
    if not purpose:
        raise argparse.ArgumentTypeError(f"{written!r} is not one of {', '.join(purposes)}")
    if not name:
        raise argparse.ArgumentTypeError(f"{entry!r} names no field")
    return purpose, name


def _labels(text: str) -> dict[str, str]:
    """A label without `=` stands for its place, counted from 0."""
    labels = {}
    for place, entry in enumerate(text.lower().split(",")):
        written, _, meaning = (part.strip() for part in entry.rpartition("="))
        if meaning not in MEANINGS:
            raise argparse.ArgumentTypeError(f"{meaning!r} is not one of {', '.join(LABELS)}")
        labels[written or str(place)] = MEANINGS[meaning]
    return labels


def add_trial_resources(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--ranks", type=positive_int, default=1, metavar="N", help="ranks in each trial (default: 1)")
    add("--gpus", type=float, metavar="N", help="GPUs for each trial (default: one a rank, if Ray has any)")
    add("--cpus-per-rank", type=positive_int, default=1, metavar="N", help="and so its threads (default: 1)")
    add("--address", help="join this Ray cluster, in place of starting a local one")


def trial_resources(args: argparse.Namespace) -> "ResourceRequest":
    from edu_dist.sweep.launch import ResourceRequest

    if args.gpus not in (None, 0, args.ranks) and not (args.ranks == 1 and 0 < args.gpus < 1):
        raise UserError("--gpus must be 0 or one for each rank. A trial of one rank may take a fraction of one.")
    return ResourceRequest(args.ranks, args.cpus_per_rank, args.gpus, args.address)


def add_precision(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--precision",
        type=precision_name,
        default="auto",
        choices=["auto", "fp32", "bf16", "fp16", "int8"],
        help="of the models that speak (default: as stored, if the device computes that well)",
    )


def add_dataset_choices(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--max-examples", type=positive_int, metavar="N", help="take the first N examples only")
    add("--batch-size", type=positive_int, default=32, metavar="N", help="it changes no result (default: 32)")
    add(
        "--persona",
        action=_PersonaChoice,
        default="own",
        metavar="own|none|wrong|FILE",
        help="what the model is given; a file is a description or a card (default: own)",
    )
    parser.set_defaults(persona_additions=Additions())


class _PersonaChoice(argparse.Action):
    """Of a file, it stores the persona's text, and a card's lore and notes as `persona_additions`."""

    def __call__(self, parser: object, args: argparse.Namespace, text: Any, option_string: object = None) -> None:
        if text.lower() in ("own", "none", "wrong"):
            args.persona, args.persona_additions = text.lower(), Additions()
            return
        if not names_a_file(text) or (text.isalpha() and not os.path.exists(text)):
            raise argparse.ArgumentError(self, f"{text!r} is not own, none, wrong, or a file")
        try:
            persona = read_persona(text)
        except UserError as error:
            raise argparse.ArgumentError(self, str(error).rstrip(".")) from None
        args.persona, args.persona_additions = persona.text, persona.additions


def add_decoding(parser: argparse.ArgumentParser, both: bool = True) -> None:
    from edu_dist.config.search import Search

    add = parser.add_argument_group("decoding").add_argument
    choices = ["D", "U", "BOTH"] if both else ["D", "U"]
    add("--decoder", type=str.upper, choices=choices, help="which decoder replies (default: a trained, causal U)")
    add("--rerank", metavar="JUDGE", help="order the best 20 of 32 beams by their entailment by the persona")
    add_checking(add)
    for name, field in Search.model_fields.items():
        value = {"action": "store_true"} if field.annotation is bool else {"metavar": "X", "type": _number}
        add(f"--{name.replace('_', '-')}", dest=name, default=None, help=field.description, **value)


def add_checking(add: Callable[..., object]) -> None:
    add(
        "--consistent",
        action="store_true",
        help="replace the replies that contradict the persona, by the default judge",
    )
    add("--checker", metavar="JUDGE", help="the same, by this judge")


def checking_judge(args: argparse.Namespace) -> "Judge | None":
    from edu_dist.judges.chat_judge import open_judge

    return open_judge(args.checker) if args.consistent or args.checker else None


def _number(text: str) -> float:
    try:
        return int(text) if text.isdecimal() else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number") from None


def open_generators(args: argparse.Namespace, loaded: "Bundle", **defaults: Any) -> dict[str, "CheckedGenerator"]:
    """Under their decoders' names. The last one's replies are the model's. `defaults` are for flags not given."""
    from edu_dist.config.search import Search
    from edu_dist.inference.generation import Generator
    from edu_dist.judges.chat_judge import open_judge
    from edu_dist.judges.checking import CheckedGenerator, RerankedGenerator

    options = defaults | {name: value for name in Search.model_fields if (value := getattr(args, name)) is not None}
    if args.rerank and (args.consistent or args.checker):
        raise UserError("choose either --rerank or --consistent. The judge for --consistent goes under --checker.")
    rerank_with = open_judge(args.rerank) if args.rerank else None
    check_with = checking_judge(args)
    own = loaded.provenance.replier
    names = sorted("DU", key=lambda name: name == own) if args.decoder == "BOTH" else [args.decoder or own]
    found = {}
    for name in names:
        if rerank_with:
            found[name] = CheckedGenerator(RerankedGenerator(loaded, options, name, rerank_with), None)
        else:
            found[name] = CheckedGenerator(Generator(loaded, options, name), check_with)
    return found
