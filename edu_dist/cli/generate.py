"""Reply to every example of a corpus, one JSON line each.

example: edu-dist generate runs/first/model --data valid.txt --num-beams 5 > replies.jsonl
"""

import argparse
import sys
from collections import Counter
from collections.abc import Mapping
from itertools import chain
from typing import TYPE_CHECKING, Any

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
from edu_dist.common.console import Progress, print_json, say, warn
from edu_dist.common.iterables import batched
from edu_dist.corpora.examples import Example, stream_examples
from edu_dist.corpora.persona_file import with_additions
from edu_dist.corpora.support import with_support

if TYPE_CHECKING:
    from edu_dist.judges.checking import Checked


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="an exported model: a folder or a Hub name")
    parser.add_argument("--data", required=True, help="dialogues, or shards for their validation split", **FILES)
    add_dataset_choices(parser)
    add_precision(parser)
    add_decoding(parser)
    add_reading(parser, nli=False)


def run(args: argparse.Namespace) -> int:
    files = corpora_or_shards(args.data, reading(args), held_out=True)

    from edu_dist.evaluation.personas import stream_with_persona
    from edu_dist.export.bundle import load_dialogue_model

    examples = stream_with_persona(lambda: stream_examples(files, args.max_examples), args.persona)
    batches = batched(examples, args.batch_size)
    first_batch = next(batches)  # a file of the wrong kind is refused before the model loads
    loaded = load_dialogue_model(args.model, args.precision)
    generators = open_generators(args, loaded)
    if loaded.model.fits_personas:
        given = [*first_batch, *chain.from_iterable(batches)]
        batches = batched(with_support(given, stream_examples(files, args.max_examples)), args.batch_size)
        first_batch = next(batches)
    truncation = loaded.model.truncation
    done = 0
    cut = 0
    is_checked = bool(args.consistent or args.checker)
    outcomes = Counter[str]()
    try:
        with Progress("replies:") as progress:
            for given in chain([first_batch], batches):
                batch = [with_additions(loaded.in_character(each), args.persona_additions) for each in given]
                found = {name: generator(batch) for name, generator in generators.items()}
                cut += loaded.count_cut([each._replace(response="") for each in batch])
                done += len(batch)
                for index, example in enumerate(batch):
                    row = _row(example, {name: replies[index] for name, replies in found.items()}, is_checked)
                    outcomes.update(key for key in ("replaced", "contradicts") if row.get(key))
                    print_json(row)
                sys.stdout.flush()
                progress.update(done)
    finally:  # this also holds for the replies of a command that ends early
        if cut:
            warn(f"in {cut:,} of {done:,} examples {truncation.describe_limits()}, as in training.")
    if is_checked:
        say(f"{outcomes['replaced']:,} of {done:,} replies were replaced; {outcomes['contradicts']:,} still fail.")
    for source in files:
        for line in source.skip_report():
            say(line)
    return 0


def _row(example: Example, by_decoder: Mapping[str, list["Checked"]], is_checked: bool) -> dict[str, Any]:
    """Each decoder's replies come best first. The last decoder's are the model's."""
    row: dict[str, Any] = {"persona": example.persona, "history": list(example.history), "response": example.response}
    for name, replies in by_decoder.items():
        row["reply"] = replies[0].text
        if len(by_decoder) > 1:
            row[f"reply_{name.lower()}"] = replies[0].text
        if len(replies) > 1:
            row["replies"] = [reply.text for reply in replies]
        if is_checked:
            row |= {"replaced": replies[0].replaced, "contradicts": replies[0].contradicts}
    return row
