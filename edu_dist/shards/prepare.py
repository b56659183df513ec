"""From corpus files to a published shard set."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from edu_dist import corpora
from edu_dist.character.questions.exchanges import QuestionWriter
from edu_dist.common.console import Progress, warn
from edu_dist.common.errors import UserError
from edu_dist.corpora import Dialogue, Inference, Source
from edu_dist.corpora.containers.tally import Tally
from edu_dist.corpora.layouts.terms import non_commercial
from edu_dist.corpora.records import CONTRADICTION, ENTAILMENT, NEUTRAL, QUESTIONS
from edu_dist.corpora.splitting import holdout
from edu_dist.corpora.splitting.excerpts import excerpts
from edu_dist.corpora.splitting.overlaps import Outline
from edu_dist.shards import jobs
from edu_dist.shards.manifest import Manifest
from edu_dist.shards.negatives import NegativeWriter
from edu_dist.shards.target import check_target, publish_shards
from edu_dist.shards.workers import Workers, started, usable_cores
from edu_dist.shards.write import write_files
from edu_dist.tokens.tokenizer import Tokenizer

SMALL_INPUT_BYTES = 1 << 20  # less than this is not worth starting workers for


@dataclass
class Inputs:
    train: list[Source]
    valid: list[Source] = field(default_factory=list)
    nli: list[Source] = field(default_factory=list)
    nli_valid: list[Source] = field(default_factory=list)
    holdout_pairs: int | None = None  # without `valid`, unset means the default
    masked_lm: str | None = None  # that writes negative responses
    questions: QuestionWriter | None = None

    def sources(self) -> list[Source]:
        return [*self.train, *self.valid, *self.nli, *self.nli_valid]

    def check(self) -> None:
        """Read the top of every file, so that a wrong one is refused before the long work starts."""
        for source in (*self.train, *self.valid):
            next(corpora.read_all([source], Dialogue), None)
        for source in (*self.nli, *self.nli_valid):
            next(corpora.read_all([source], Inference), None)

    def small(self) -> bool:
        paths = [source.path for source in self.sources()]
        return all(map(Path.is_file, paths)) and sum(path.stat().st_size for path in paths) < SMALL_INPUT_BYTES


def prepare(inputs: Inputs, tokenizer_name: str | None, out: Path, overwrite: bool = False) -> Manifest:
    check_target(out, overwrite)
    inputs.check()
    terms = {"non_commercial": non_commercial([*inputs.train, *inputs.nli])}
    tokenizer = Tokenizer.from_pretrained(tokenizer_name) if tokenizer_name else None
    with started(tokenizer, 1 if inputs.small() else usable_cores()) as workers:
        negatives = NegativeWriter(inputs.masked_lm) if inputs.masked_lm else None
        portions = _portions(inputs, workers, negatives)

        def write(folder: Path) -> Manifest:
            return write_files(portions, tokenizer, folder).model_copy(update=terms)

        return publish_shards(write, out, overwrite)


def write_shards(
    dialogues: Iterable[tuple[str, Dialogue]], tokenizer: Tokenizer | None, out: Path, overwrite: bool = False
) -> Manifest:
    """Store each dialogue in the split that it comes with."""
    portions = Workers(tokenizer).map(jobs.tokenize, jobs.drafted(dialogues))
    return publish_shards(partial(write_files, portions, tokenizer), out, overwrite)


def _portions(inputs: Inputs, workers: Workers, negatives: NegativeWriter | None) -> Iterator[list[jobs.Portion]]:
    # NLI files first: they are the smaller ones, so their faults show early.
    yield from workers.map(jobs.tokenize, jobs.drafted(_nli_examples(inputs.nli, "")))
    yield from workers.map(jobs.tokenize, jobs.drafted(_nli_examples(inputs.nli_valid, "valid_")))
    for source in inputs.valid:
        yield from _file_portions(source, "valid", holdout.Held(), workers, negatives)
    held = holdout.Held() if inputs.valid else holdout.choose(_outlines(inputs.train, workers), inputs.holdout_pairs)
    if inputs.questions:
        yield from workers.map(jobs.tokenize, jobs.drafted(_questions(inputs.questions, inputs.train, held)))
    for source in inputs.train:
        yield from _file_portions(source, "train", held, workers, negatives)


def _questions(writer: QuestionWriter, sources: list[Source], held: holdout.Held) -> Iterator[tuple[str, Dialogue]]:
    dialogues = corpora.read_all(sources, Dialogue)
    for made in writer(each for each in dialogues if not holdout.held_out(each, held)):
        yield QUESTIONS, made
    if not writer.written:
        problem = "--questions: no training dialogue has a persona with a plain statement, such as 'I keep bees.'"
        skipped = list(writer.skipped()) or ["`edu-dist show FILE` prints the personas as they are read."]
        raise UserError("\n".join([problem, *skipped]))


def _file_portions(
    source: Source, split: str, held: holdout.Held, workers: Workers, negatives: NegativeWriter | None
) -> Iterator[list[jobs.Portion]]:
    """Workers parse the file too, where its layout allows. The model that writes negatives is in this process."""
    if not negatives and (parts := excerpts(source)):
        source.tally = Tally()
        unread = (jobs.Unread(excerpt, split, held) for excerpt in parts)
        for portion, tally in workers.map(jobs.read_and_tokenize, unread):
            source.add_tally(tally)
            yield portion
        return
    dialogues = jobs.with_splits(corpora.read_all([source], Dialogue), split, held)
    yield from workers.map(jobs.tokenize, jobs.drafted(negatives(dialogues) if negatives else dialogues))


def _outlines(sources: list[Source], workers: Workers) -> Iterator[Outline]:
    outlines = (outline for source in sources for outline in _file_outlines(source, workers))
    with Progress("choosing the holdout:") as progress:
        for count, outline in enumerate(outlines):
            if count % 10_000 == 0:
                progress.update(count, "dialogues")
            yield outline


def _file_outlines(source: Source, workers: Workers) -> Iterator[Outline]:
    if parts := excerpts(source):
        for outlines in workers.map(jobs.read_outlines, parts):
            yield from outlines
    else:
        yield from map(holdout.outline, corpora.read_all([source], Dialogue))


def _nli_examples(sources: list[Source], prefix: str) -> Iterator[tuple[str, Dialogue]]:
    labels = set()
    for row in corpora.read_all(sources, Inference):
        labels.add(row.label)
        yield prefix + row.label, Dialogue.of_statement(row.premise, row.hypothesis)
    names = ", ".join(str(source.path) for source in sources)
    if labels == {NEUTRAL, CONTRADICTION} and not prefix:  # as DECODE's
        warn(f"{names}: no entailment rows, so a model trains on the contradicted ones alone.")
    elif sources and (missing := [label for label in (ENTAILMENT, CONTRADICTION) if label not in labels]):
        raise UserError(f"{names}: no {' or '.join(missing)} rows. Both entailed and contradicted rows are needed.")
