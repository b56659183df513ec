"""Show where a model breaks character, or where conversations that exist do.

example: edu-dist audit HuggingFaceTB/SmolLM2-360M-Instruct --persona mira.txt --out audits/mira
         edu-dist audit --data chats.jsonl --out audits/logs
"""

import argparse
from pathlib import Path

from edu_dist.cli.arguments import FILES, add_precision, add_reading, corpora_or_shards, positive_int, reading
from edu_dist.common.console import print_json, say
from edu_dist.common.errors import UserError

BELOW_THE_MARK = 2  # the exit status; 1 is that of an error
DEPTHS = "0,4,16"
MAX_DEPTH = 256
MAX_NEW_TOKENS = 64


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", nargs="?", metavar="MODEL", help="a folder, a Hub name, or an endpoint's URL or URL#MODEL")
    add("--persona", metavar="FILE_OR_TEXT", help="a description in any person, or a character card")
    add("--data", help="in place of MODEL: conversations to read", **FILES)
    add("--out", required=True, type=Path, metavar="DIR", help="the audit's folder; the same command goes on")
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
    add_precision(parser)
    add_reading(parser, nli=False)


def _share(text: str) -> float:
    try:
        if 0 <= float(text) <= 1:
            return float(text)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a share from 0 to 1, such as 0.9")


def run(args: argparse.Namespace) -> int:
    from edu_dist.corpora.persona_file import read_persona_text

    _check(args)
    depths = read_depths(args.depths or [DEPTHS])
    persona = "" if args.persona is None else read_persona_text(args.persona, args.encoding)
    sources = corpora_or_shards(args.data, reading(args))

    from edu_dist.audit import files
    from edu_dist.audit.guards import GUARDS
    from edu_dist.audit.records import REPORT, Character
    from edu_dist.audit.run import Job

    job = Job(args.out, args.judge, args.concurrency, args.overwrite, args.precision)
    if args.data:
        audit = job.of_logs(sources, persona, args.max_examples)
    else:
        probes = files.read(args.probes, files.Probe, args.encoding) if args.probes else []
        if args.probes and not any(probe.fact for probe in probes):
            raise UserError(f"{args.probes} has no probe with a fact.")
        max_tokens = args.max_new_tokens or MAX_NEW_TOKENS
        audit = job.of_model(args.model, Character(persona=persona), probes, args.writer, depths, max_tokens)
    for line in (line for source in sources for line in source.skip_report()):
        say(line)

    summary = audit.summary
    if args.json:
        print_json(summary)
    else:
        print(summary["verdict"])
        for name, value in summary["guards"].items():
            print(f"{value:>5.0%}  {name}: {GUARDS[name].description}")
        print(f"report: {args.out / REPORT}")
    if args.fail_under is not None and summary["kept"] < args.fail_under:
        say(f"kept is {summary['kept']:.4g}, below --fail-under {args.fail_under:g}.")
        return BELOW_THE_MARK
    return 0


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


def read_depths(written: list[str]) -> list[int]:
    numbers = " ".join(written).replace(",", " ").split()
    if not numbers or not all(number.isdecimal() and int(number) <= MAX_DEPTH for number in numbers):
        raise UserError(f"--depths takes numbers of exchanges from 0 to {MAX_DEPTH}, such as {DEPTHS}.")
    return sorted(set(map(int, numbers)))
