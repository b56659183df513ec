"""Store corpora as WebDataset shards.

example: edu-dist prepare --train chats.jsonl --out data/chat
"""

import argparse
from pathlib import Path

from edu_dist.cli.arguments import FILES, add_reading, positive_int, reading
from edu_dist.common.console import say, warn
from edu_dist.corpora.locate import TRAIN, VALID, sources


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--train", required=True, help="training dialogues", **FILES)
    validation = parser.add_mutually_exclusive_group()
    validation.add_argument("--valid", help="validation dialogues", **FILES)
    validation.add_argument(
        "--holdout",
        type=positive_int,
        metavar="N",
        help="take about N pairs from --train instead, as whole conversations (default: a tenth, up to 1,000)",
    )
    parser.add_argument("--nli", help="NLI rows for training U, or a chat model", **FILES)
    parser.add_argument("--nli-valid", help="NLI rows for consistency_auc and ΔP during training", **FILES)
    parser.add_argument("--negatives", metavar="MASKED_LM", help="add CVAE-T's negative responses, written by this")
    parser.add_argument(
        "--questions",
        nargs="?",
        const="google-bert/bert-base-uncased",
        metavar="MASKED_LM",
        help="add true and false questions about the personas, with their answers (default: %(const)s)",
    )
    parser.add_argument(
        "--tokenizer", metavar="NAME", help="store token ids too, for the papers' models: a Hub name or a folder"
    )
    parser.add_argument("--out", required=True, type=Path, metavar="DIR", help="where the shards go")
    parser.add_argument("--overwrite", action="store_true", help="replace the shards that DIR holds")
    add_reading(parser)


def run(args: argparse.Namespace) -> int:
    options = reading(args)
    train, nli = (sources(names, options, TRAIN) for names in (args.train, args.nli))
    valid, nli_valid = (sources(names, options, VALID) for names in (args.valid, args.nli_valid))

    from edu_dist.character.questions.exchanges import QuestionWriter
    from edu_dist.shards.prepare import Inputs, prepare
    from edu_dist.shards.store import ShardSet
    from edu_dist.shards.summary import file_counts, round_trip_warning, summary

    questions = QuestionWriter(args.questions) if args.questions else None
    inputs = Inputs(train, valid, nli, nli_valid, args.holdout, args.negatives, questions)
    try:
        manifest = prepare(inputs, args.tokenizer, args.out, args.overwrite)
    finally:  # what was skipped may be why nothing is left
        for source in inputs.sources():
            for line in source.skip_report():
                say(line)
    shards = ShardSet(str(args.out))
    made = questions.report() if questions else ()
    print(*file_counts(inputs.sources()), *summary(shards), *made, f"shards: {args.out}", sep="\n")
    if shards.tokenizer and (warning := manifest.tokenizer_warning() or round_trip_warning(train, shards.tokenizer)):
        warn(warning)
    return 0
