"""Show where a model breaks character, or where conversations that exist do.

example: edu-dist audit HuggingFaceTB/SmolLM2-360M-Instruct --persona mira.txt --out audits/mira
         edu-dist audit --data chats.jsonl --out audits/logs
"""

import argparse
import re
from collections.abc import Iterator
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

from edu_dist.cli.arguments import FILES, add_precision, add_reading, corpora_or_shards, positive_int, reading
from edu_dist.common.console import print_json, say
from edu_dist.common.errors import UserError
from edu_dist.corpora import Dialogue, read_all

BELOW_THE_MARK = 2  # the exit status; 1 is that of an error
DEPTHS = "0,4,16"
MAX_DEPTH = 256
_REPLIES_FOR_LANGUAGE = 200
MAX_NEW_TOKENS = 64
_DEPTHS_ARE = f"--depths takes numbers of exchanges from 0 to {MAX_DEPTH}, such as {DEPTHS}."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", nargs="?", metavar="MODEL", help="a folder, a Hub name, or an endpoint's URL or URL#MODEL")
    add("--persona", metavar="FILE_OR_TEXT", help="a description in any person, or a character card")
    add("--data", help="in place of MODEL: conversations to read", **FILES)
    add("--out", required=True, type=Path, metavar="DIR", help="the audit's folder; the same command resumes")
    add("--probes", type=Path, metavar="FILE", help="ask these, with no writer")
    add("--writer", metavar="MODEL_OR_URL", help="writes the facts and probes (default: HuggingFaceTB/SmolLM3-3B)")
    add("--judge", metavar="MODEL_OR_URL", help="an NLI model, a referee or a chat model (default: by language)")
    add("--depths", nargs="+", metavar="N", help=f"exchanges before each probe (default: {DEPTHS})")
    add("--max-new-tokens", type=positive_int, metavar="N", help=f"in a reply of MODEL (default: {MAX_NEW_TOKENS})")
    add("--max-examples", type=positive_int, metavar="N", help="read the first N replies of --data only")
    add("--concurrency", type=positive_int, default=4, metavar="N", help="requests to an endpoint at once (default: 4)")
    add("--fail-under", type=_share, metavar="SHARE", help=f"exit with {BELOW_THE_MARK} if `kept` is below this")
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
    from edu_dist.corpora.persona_file import Persona, read_persona

    depths, after_depths = read_depths(args.depths)
    if after_depths and not args.model and not args.data:
        args.model = after_depths.pop(0)
    if after_depths:
        raise UserError(_DEPTHS_ARE)
    _check(args)
    persona = Persona("", "") if args.persona is None else read_persona(args.persona, args.encoding)
    sources = corpora_or_shards(args.data, reading(args))

    from edu_dist.audit import corrections
    from edu_dist.audit.guards import GUARDS
    from edu_dist.audit.logs import logged_replies
    from edu_dist.audit.models import Models
    from edu_dist.audit.records import REPORT
    from edu_dist.audit.run import Settings, audit_logs, audit_model
    from edu_dist.audit.wording import percent
    from edu_dist.character import files
    from edu_dist.character.records import Character, Probe

    corrected = corrections.read(args.out, args.corrections)
    if args.data:
        replies = logged_replies(read_all(sources, Dialogue), persona.own_text)
        logged = list(islice(replies, args.max_examples))
        stopped_early = _has_more(replies)
        sample = " ".join(each.line.reply for each in logged[:_REPLIES_FOR_LANGUAGE])
        models = Models(args.out, [sample], None, args.judge, args.concurrency, args.precision)
        names = ", ".join(str(source.path) for source in sources)
        audit = audit_logs(names, logged, persona.text, models, args.overwrite, corrected, stopped_early)
    else:
        probes = files.read(args.probes, Probe, args.encoding) if args.probes else []
        if args.probes and not any(probe.fact for probe in probes):
            raise UserError(f"{args.probes} has no probe with a fact.")
        settings = Settings(depths, args.max_new_tokens or MAX_NEW_TOKENS, corrected)
        models = Models(args.out, [persona.text], args.writer, args.judge, args.concurrency, args.precision)
        audit = audit_model(args.model, Character.of(persona), probes, settings, models, args.overwrite)
    for line in (line for source in sources for line in source.skip_report()):
        say(line)
    corrections.warn_of_unused([audit])

    summary = audit.summary
    if args.json:
        print_json(summary)
    else:
        print(summary["verdict"])
        for name, value in summary["guards"].items():
            print(f"{percent(value):>5}  {name}: {GUARDS[name].description}")
        print(f"report: {args.out / REPORT}")
    return 0 if args.fail_under is None else _status(summary, args.fail_under)


def _has_more(replies: Iterator[object]) -> bool:
    try:
        return next(replies, None) is not None
    except UserError:  # a bad row past --max-examples is no fault of this audit
        return True


def _status(summary: dict[str, Any], mark: float) -> int:
    """A reply that could not be counted is not shown to have kept its fact."""
    not_counted = sum(summary["not_counted"].values())
    kept = summary["kept"] * (summary["replies"] / (summary["replies"] + not_counted))
    if kept >= mark:
        return 0
    among = f" if the {not_counted:,} replies that were not counted are taken for failures" if not_counted else ""
    say(f"kept is {kept:.4g}{among}, below --fail-under {mark:g}.")
    return BELOW_THE_MARK


def _check(args: argparse.Namespace) -> None:
    if bool(args.model) == bool(args.data):
        raise UserError("give either MODEL or --data FILE.")
    if args.model and args.persona is None:
        raise UserError("--persona is missing: a description, or its file.")
    if args.data and (args.probes or args.writer or args.depths or args.max_new_tokens):
        raise UserError("--probes, --writer, --depths and --max-new-tokens are for a MODEL; --data is only read.")
    if args.model and args.max_examples:
        raise UserError("--max-examples is for --data.")
    if args.probes and args.writer:
        raise UserError("--probes needs no writer. Leave one of the two out.")


def read_depths(written: list[str] | None) -> tuple[list[int], list[str]]:
    """And the other arguments that followed them, which the parser cannot tell from depths."""
    written = written or [DEPTHS]
    own = list(takewhile(lambda word: re.fullmatch(r"[-+\d.,\s]*", word), written))
    numbers = " ".join(own).replace(",", " ").split()
    if not numbers or not all(number.isdecimal() and int(number) <= MAX_DEPTH for number in numbers):
        raise UserError(_DEPTHS_ARE)
    return sorted(set(map(int, numbers))), written[len(own) :]
