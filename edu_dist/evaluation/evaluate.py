"""Filling a report, from a model or from replies."""

from collections.abc import Sequence

from edu_dist.character.questions.quiz import Question
from edu_dist.common.console import Progress, warn
from edu_dist.common.errors import UserError
from edu_dist.common.iterables import batched
from edu_dist.corpora import Inference, Source, read_all
from edu_dist.corpora.examples import Example, dialogues_of
from edu_dist.corpora.support import with_support
from edu_dist.evaluation import fingerprints
from edu_dist.evaluation.likelihood import Scorer
from edu_dist.evaluation.personas import with_persona
from edu_dist.evaluation.questions import score_answers
from edu_dist.evaluation.report import Report
from edu_dist.evaluation.text import text_metrics
from edu_dist.evaluation.verdicts import referee_metrics
from edu_dist.export.bundle import Bundle
from edu_dist.judges.checking import CheckedGenerator
from edu_dist.judges.judge import Judge


def read_inferences(sources: Sequence[Source]) -> list[Inference]:
    """The entailed and the contradicted rows."""
    rows = [row for row in read_all(sources, Inference) if row.label != "neutral"]
    if missing := {"entailment", "contradiction"} - {row.label for row in rows}:
        names = ", ".join(str(source.path) for source in sources)
        raise UserError(f"{names}: no {' or '.join(sorted(missing))} rows. ΔP and the AUCs need both classes.")
    return rows


class ModelEvaluation:
    def __init__(
        self, loaded: Bundle, decoder: str, batch_size: int, report: Report, examples: Sequence[Example]
    ) -> None:
        """`examples` are all of the data's, to which a model may be fitted."""
        self._examples = examples
        self._bundle = loaded
        self._batch_size = batch_size
        self._report = report
        if drafter := loaded.model.decoders[decoder].rewrites:
            warn(f"{decoder} has no perplexity: the likelihoods are {drafter}'s, and only the replies are {decoder}'s.")
        self._scorer = Scorer(loaded, decoder, batch_size)

    def score(self, examples: Sequence[Example], persona: str, hits: bool) -> None:
        if examples:
            given = self._given(examples, persona)
            self._report.add(self._scorer.perplexities(given), fingerprints.of_examples(examples), dialogues_of(given))
            if hits and (offered := [each for each in given if set(each.candidates) - {each.response}]):
                self._report.add(self._scorer.hits(offered), fingerprints.of_rows(examples), dialogues_of(offered))
            self._count("examples", given)
            self._record_tokens("response_tokens", [each.response for each in examples])

    def score_inferences(self, rows: Sequence[Inference]) -> None:
        if rows:
            self._report.add(self._scorer.consistency(rows), fingerprints.of_rows(rows))
            self._count("nli_rows", [Example([row.premise], [], row.hypothesis) for row in rows])
            self._record_tokens("hypothesis_tokens", [row.hypothesis for row in rows])

    def reply(self, examples: Sequence[Example], persona: str, generator: CheckedGenerator) -> list[str]:
        self._report.settings["search"] = generator.search.model_dump()
        given = self._given(examples, persona) if examples else []
        replies: list[str] = []
        with Progress("replies:", len(given)) as progress:
            for batch in batched(given, self._batch_size):
                replies += [best.text for best, *_ in generator(batch)]
                progress.update(len(replies))
        return replies

    def ask(self, questions: Sequence[Question], persona: str, generator: CheckedGenerator, judge: Judge) -> None:
        replies = self.reply([question.example for question in questions], persona, generator)
        score_answers(self._report, questions, replies, judge)

    def _given(self, examples: Sequence[Example], persona: str) -> list[Example]:
        given = with_persona(examples, persona)
        return list(with_support(given, self._examples)) if self._bundle.model.fits_personas else given

    def _record_tokens(self, name: str, texts: Sequence[str]) -> None:
        self._report.instruments[name] = fingerprints.of_tokens(self._bundle.tokenizer.backend, texts)

    def _count(self, name: str, examples: Sequence[Example]) -> None:
        cut = self._bundle.count_cut(examples)
        self._report.counts |= {name: len(examples), f"{name}_cut": cut}


def score_replies(report: Report, examples: Sequence[Example], replies: Sequence[str], referee: Judge | None) -> None:
    """The referee always sees the true personas, whatever the model was given."""
    report.counts["examples"] = len(examples)
    fingerprint = fingerprints.of_examples(examples)
    report.add(text_metrics(replies, [each.response for each in examples]), fingerprint, dialogues_of(examples))
    if referee:
        report.add(referee_metrics(referee, examples, replies), fingerprint, dialogues_of(examples))
