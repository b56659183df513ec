"""Score a model, or another system's replies.

example: edu-dist evaluate runs/first/model --data valid.txt --nli dnli.txt --referee runs/referee --out first.json
"""

import argparse
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from edu_dist.cli.arguments import (
    FILES,
    add_dataset_choices,
    add_decoding,
    add_precision,
    add_reading,
    corpora_or_shards,
    open_generators,
    reading,
)
from edu_dist.common.console import print_json, say, warn
from edu_dist.common.errors import UserError
from edu_dist.common.files import write_text
from edu_dist.corpora.locate import TEST, sources

if TYPE_CHECKING:
    from edu_dist.evaluation.report import Report


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", nargs="?", metavar="MODEL", help="an exported model: a folder or a Hub name")
    add("--replies", type=Path, metavar="FILE", help="in place of MODEL: JSON lines with `reply`, one for each example")
    add("--data", help="dialogues, or shards for their validation split", **FILES)
    add("--nli", help="entailed and contradicted rows, for ΔP and the AUCs", **FILES)
    add("--referee", metavar="JUDGE", help="a judge, for c_score and contradiction_rate")
    add("--questions", action="store_true", help="ask about the personas of --data, for question_accuracy")
    add("--judge", metavar="JUDGE", help="marks the answers to --questions (default: by language)")
    add("--skip", action="append", default=[], choices=["replies", "hits"], help="leave out a slow part")
    add_precision(parser)
    add("--json", action="store_true", help="print one JSON object")
    add("--out", type=Path, metavar="FILE", help="store each row's scores, for `edu-dist compare`")
    add("--overwrite", action="store_true", help="replace that file")
    add_dataset_choices(parser)
    add_decoding(parser, both=False)
    add_reading(parser)


def run(args: argparse.Namespace) -> int:
    _check(args)
    data = corpora_or_shards(args.data, reading(args), held_out=True)
    nli = sources(args.nli, reading(args), TEST)

    from edu_dist.corpora.examples import read_examples
    from edu_dist.evaluation import evaluate, fingerprints
    from edu_dist.evaluation.questions import questions_for, score_openers
    from edu_dist.evaluation.replies import read_replies
    from edu_dist.evaluation.report import Report
    from edu_dist.export.bundle import load_dialogue_model
    from edu_dist.judges.chat_judge import open_judge
    from edu_dist.judges.nli_judge import default_judge
    from edu_dist.nn.precision import name_of

    examples = read_examples(data, args.max_examples) if data else []
    inferences = evaluate.read_inferences(nli) if nli else []
    questions = questions_for(examples) if args.questions else []
    for line in (line for source in (*data, *nli) for line in source.skip_report()):
        say(line)
    report = Report(system=str(args.model or args.replies), settings={"referee": args.referee})
    loaded = load_dialogue_model(args.model, args.precision) if args.model else None
    referee = open_judge(args.referee) if args.referee else None
    if args.referee:
        report.instruments["referee"] = fingerprints.of_judge(args.referee)
    judge = None
    if questions:
        judge = open_judge(args.judge or default_judge(" ".join(each.fact.statement for each in questions)))
        report.settings["judge"] = judge.name
        report.instruments["judge"] = fingerprints.of_judge(judge.name)
    if loaded:
        ((decoder, generator),) = open_generators(args, loaded).items()
        report.settings |= {"decoder": decoder, "persona": args.persona, "rerank": args.rerank}
        report.settings |= {"consistent": args.consistent or bool(args.checker), "checker": args.checker}
        report.settings["precision"] = name_of(next(loaded.model.parameters()).dtype)
        job = evaluate.ModelEvaluation(loaded, decoder, args.batch_size, report, examples)
        job.score(examples, args.persona, hits="hits" not in args.skip)
        job.score_inferences(inferences)
        if judge:
            job.ask(questions, args.persona, generator, judge)
        replies = job.reply(examples, args.persona, generator) if "replies" not in args.skip else []
    else:
        replies = read_replies(args.replies, reading(args), examples, cut_short=bool(args.max_examples))
    if replies:
        evaluate.score_replies(report, examples, replies, referee)
    if replies and questions:
        score_openers(report, examples, replies)

    if loaded and (cut := report.counts.get("examples_cut", 0) + report.counts.get("nli_rows_cut", 0)):
        warn(f"in {cut:,} rows {loaded.model.truncation.describe_limits()}, as in training.")
    # The file comes first: printing ends the command if its reader has gone, as under `| head`.
    try:
        if args.out:
            write_text(args.out, report.model_dump_json())
    except OSError:
        with suppress(OSError):  # the scores took long, so they are still shown
            _print(report, args.json)
        raise
    _print(report, args.json)
    return 0


def _print(report: "Report", as_json: bool) -> None:
    if as_json:
        print_json(report.summary())
    else:
        print(*report.lines(), sep="\n")


def _check(args: argparse.Namespace) -> None:
    if bool(args.model) == bool(args.replies):
        raise UserError("give either MODEL or --replies FILE.")
    if args.replies and (args.nli or args.rerank or args.persona != "own"):
        raise UserError("--nli, --rerank and --persona need a model; they cannot be used with --replies.")
    if args.questions and not (args.model and args.data):
        raise UserError("--questions asks MODEL about the personas of --data, so it needs both.")
    if args.judge and not args.questions:
        raise UserError("--judge marks the answers to --questions. For c_score, name it with --referee.")
    if args.questions and (args.consistent or args.checker) and args.checker == args.judge:
        warn("the judge also chooses the answers, so question_accuracy is an upper bound. Name another with --judge.")
    no_replies = "replies" in args.skip and not args.questions
    if (args.consistent or args.checker) and (args.replies or no_replies or not args.data):
        raise UserError("--consistent changes a model's replies, so it needs MODEL and --data, and no --skip replies.")
    if args.checker and args.referee and Path(args.checker).resolve() == Path(args.referee).resolve():
        warn("the referee also chooses the replies, so its scores are an upper bound. Judge with another.")
    if not args.data and (not args.nli or args.referee):
        raise UserError("--data is missing.")
    if args.referee and "replies" in args.skip:
        raise UserError("--referee judges replies, so they cannot be skipped.")
    if args.out and args.out.is_dir():
        raise UserError(f"{args.out} is a folder. --out names a file.")
    if args.out and args.out.exists() and not args.overwrite:
        raise UserError(f"{args.out} exists. Choose another --out, or add --overwrite.")
    if args.out:
        args.out.parent.mkdir(parents=True, exist_ok=True)
