"""Show where a model breaks character, or where conversations that exist do.

example: edu-dist audit HuggingFaceTB/SmolLM2-360M-Instruct --persona mira.txt --out audits/mira
         edu-dist audit runs/cast/model --persona npcs.csv --lore lore.md --out audits/cast --fail-under 0.8
         edu-dist audit --data chats.jsonl --out audits/logs
"""

import argparse
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from edu_dist.cli.arguments import FILES, add_precision, add_reading, corpora_or_shards, positive_int, reading
from edu_dist.common.console import print_json, say
from edu_dist.common.errors import UserError
from edu_dist.corpora import Dialogue, read_all

if TYPE_CHECKING:
    from edu_dist.corpora.cast_file import Cast

BELOW_THE_MARK = 2  # the exit status; 1 is that of an error
DEPTHS = "0,4,16"
MAX_DEPTH = 256
_REPLIES_FOR_LANGUAGE = 200
MAX_NEW_TOKENS = 64
_DEPTHS_ARE = f"--depths takes numbers of exchanges from 0 to {MAX_DEPTH}, such as {DEPTHS}."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", nargs="?", metavar="MODEL", help="a folder, a Hub name, or an endpoint's URL or URL#MODEL")
    add("--persona", metavar="FILE_OR_TEXT", help="a description or a card; or a cast's spreadsheet or folder")
    add("--character", metavar="NAME", help="audit only this one of the cast")
    add("--lore", type=Path, metavar="FILE", help="a text on the world that the characters share")
    add("--tell-lore", action="store_true", help="add the lore to the system message, for a model not taught it")
    add("--data", help="in place of MODEL: conversations to read", **FILES)
    add("--out", required=True, type=Path, metavar="DIR", help="the audit's folder; the same command resumes")
    add("--probes", type=Path, metavar="FILE_OR_DIR", help="ask these, or an earlier audit's, with no writer")
    add("--writer", metavar="MODEL_OR_URL", help="writes the facts and probes (default: HuggingFaceTB/SmolLM3-3B)")
    add("--judge", metavar="MODEL_OR_URL", help="an NLI model, a referee or a chat model (default: by language)")
    add("--depths", nargs="+", metavar="N", help=f"exchanges before each probe (default: {DEPTHS})")
    add("--max-new-tokens", type=positive_int, metavar="N", help=f"in a reply of MODEL (default: {MAX_NEW_TOKENS})")
    add("--max-examples", type=positive_int, metavar="N", help="read the first N replies of --data only")
    add("--concurrency", type=positive_int, default=4, metavar="N", help="requests to an endpoint at once (default: 4)")
    add(
        "--fail-under",
        type=_share,
        metavar="SHARE",
        help=f"exit with {BELOW_THE_MARK} if `kept` is below this, a secret is told, or a guard trips",
    )
    add("--json", action="store_true", help="print the summary as one JSON object")
    add("--overwrite", action="store_true", help="ask again, and replace DIR's audit; its facts and probes stay")
    add_corrections(parser)
    add_precision(parser)
    add_reading(parser, nli=False)


def add_corrections(parser: argparse.ArgumentParser) -> None:
    meaning = "your verdicts, as the report saved them (default: DIR/corrections.jsonl, if it exists)"
    parser.add_argument("--corrections", type=Path, metavar="FILE", help=meaning)


def _share(text: str) -> float:
    try:
        if 0 <= float(text) <= 1:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a share from 0 to 1, such as 0.9")


def run(args: argparse.Namespace) -> int:
    depths, after_depths = read_depths(args.depths)
    if after_depths and not args.model and not args.data:
        args.model = after_depths.pop(0)
    if after_depths:
        raise UserError(_DEPTHS_ARE)
    _check(args)
    summary = _of_logs(args) if args.data else _of_model(args, depths)

    from edu_dist.audit import gate
    from edu_dist.audit.guards import GUARDS
    from edu_dist.audit.records import REPORT
    from edu_dist.audit.wording import of_member, percent

    if args.json:
        print_json(summary)
    else:
        print(summary["verdict"])
        for label, own in summary.get("characters", {}).items():
            print(f"  {of_member(label, own)}")
        for name, value in summary["guards"].items():
            print(f"{percent(value):>5}  {name}: {GUARDS[name].description}")
        print(f"report: {args.out / REPORT}")
    failures = [] if args.fail_under is None else gate.failures(summary, args.fail_under)
    for failure in failures:
        say(failure)
    return BELOW_THE_MARK if failures else 0


def _of_logs(args: argparse.Namespace) -> dict[str, Any]:
    from edu_dist.corpora.persona_file import Persona

    cast = _cast(args) if args.persona is not None else {"": Persona("", "")}
    if len(cast) > 1:
        raise UserError(f"{args.persona} is a cast. Say with --character whose conversations these are.")
    (persona,) = cast.values()
    sources = corpora_or_shards(args.data, reading(args))

    from edu_dist.audit import corrections
    from edu_dist.audit.logs import logged_replies
    from edu_dist.audit.models import Models
    from edu_dist.audit.run import audit_logs

    corrected = corrections.read(args.out, args.corrections)
    replies = logged_replies(read_all(sources, Dialogue), persona.own_text)
    logged = list(islice(replies, args.max_examples))
    stopped_early = _has_more(replies)
    sample = " ".join(each.line.reply for each in logged[:_REPLIES_FOR_LANGUAGE])
    models = Models(args.out, [sample], None, args.judge, args.concurrency, args.precision)
    names = ", ".join(str(source.path) for source in sources)
    audit = audit_logs(names, logged, persona.text, models, args.overwrite, corrected, stopped_early)
    for line in (line for source in sources for line in source.skip_report()):
        say(line)
    corrections.warn_of_unused([audit])
    return audit.summary


def _of_model(args: argparse.Namespace, depths: list[int]) -> dict[str, Any]:
    from edu_dist.corpora.cast_file import is_cast, read_lore

    personas = _cast(args)
    lore_text = read_lore(args.lore, args.encoding) if args.lore else ""

    from edu_dist.audit import cast, corrections, given_probes, lore
    from edu_dist.audit.models import Models
    from edu_dist.audit.run import Settings, audit_model
    from edu_dist.character.records import Character
    from edu_dist.processes.hardware import tune_allocator_for_replies

    characters = {key: Character.of(persona) for key, persona in personas.items()}
    given = given_probes.read(args.probes, characters, args.encoding) if args.probes else {}
    settings = Settings(
        depths,
        args.max_new_tokens or MAX_NEW_TOKENS,
        corrections.read(args.out, args.corrections),
        more_prompt=lore_text if args.tell_lore else "",
        may_ask_writer=bool(args.writer or not args.probes),
    )
    texts = [each.persona for each in characters.values()]
    models = Models(args.out, texts, args.writer, args.judge, args.concurrency, args.precision)
    models.check_keys(args.model)
    tune_allocator_for_replies(args.precision)
    if lore_text:
        models.subject(args.model).check()  # before the writer's long work
        settings = replace(settings, lore=lore.complete_lore(lore_text, models, args.probes))

    if is_cast(args.persona) and not args.character:
        summary, audits = cast.audit_cast(args.model, characters, given, settings, models, args.overwrite)
    else:
        ((key, character),) = characters.items()
        audits = [audit_model(args.model, character, given.get(key, ()), settings, models, args.overwrite)]
        summary = audits[0].summary
    corrections.warn_of_unused(audits)
    if lore_text and not args.tell_lore and "world" in summary["tripped_guards"]:
        say("The lore is in no prompt, so a model knows it only if it was taught. For any other, add --tell-lore.")
    return summary


def _cast(args: argparse.Namespace) -> "Cast":
    """It may be of one."""
    from edu_dist.corpora.cast_file import chosen, read_cast

    cast = read_cast([args.persona], args.encoding, [args.lore] if args.lore else [])
    if not args.character:
        return cast
    key = chosen(cast, args.character)
    return {key: cast[key]}


def _has_more(replies: Iterator[object]) -> bool:
    try:
        return next(replies, None) is not None
    except UserError:  # a bad row past --max-examples is no fault of this audit
        return True


def _check(args: argparse.Namespace) -> None:
    if bool(args.model) == bool(args.data):
        raise UserError("give either MODEL or --data FILE.")
    if args.model and args.persona is None:
        raise UserError("--persona is missing: a description, or its file.")
    if args.data and (args.probes or args.writer or args.depths or args.max_new_tokens or args.lore):
        raise UserError(
            "--probes, --writer, --lore, --depths and --max-new-tokens are for a MODEL; --data is only read."
        )
    if args.model and args.max_examples:
        raise UserError("--max-examples is for --data.")
    if args.character and args.persona is None:
        raise UserError("--character picks one of the cast in --persona. To name a log's {{char}}, use --char.")
    if args.tell_lore and not args.lore:
        raise UserError("--tell-lore needs --lore FILE.")


def read_depths(written: list[str] | None) -> tuple[list[int], list[str]]:
    """And the other arguments that followed them, which the parser cannot tell from depths."""
    written = written or [DEPTHS]
    own = list(takewhile(lambda word: re.fullmatch(r"[-+\d.,\s]*", word), written))
    numbers = " ".join(own).replace(",", " ").split()
    if not numbers or not all(number.isdecimal() and int(number) <= MAX_DEPTH for number in numbers):
        raise UserError(_DEPTHS_ARE)
    return sorted(set(map(int, numbers))), written[len(own) :]
