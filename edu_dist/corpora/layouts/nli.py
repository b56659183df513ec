"""NLI rows with named columns: MNLI, SNLI, XNLI, CMNLI, OCNLI, DNLI and our own."""

from collections.abc import Collection, Iterator
from itertools import chain
from typing import Any

from edu_dist.corpora.containers.source import Source, listed
from edu_dist.corpora.records import LABELS, FieldRows, Inference

PREMISE = ("premise", "sentence1", "text_a", "sentence_a", "sentence_1", "text1", "sent1", "s1", "前提")
HYPOTHESIS = ("hypothesis", "sentence2", "text_b", "sentence_b", "sentence_2", "text2", "sent2", "s2", "hypo", "假设")
LABEL = ("gold_label", "gold label", "label", "labels", "entailment_judgment", "relation", "class", "标签")
_WORDS = {
    "entailment": "entailment entailed entails entail 蕴含 蕴涵 蘊含 蘊涵",
    "neutral": "neutral irrelevant 中立 中性 无关 無關",
    "contradiction": "contradiction contradicted contradictory contradicts contradict 矛盾",
}
MEANINGS = {word: label for label, words in _WORDS.items() for word in words.split()}
DNLI_MEANINGS = {"positive": "entailment", "negative": "contradiction", "neutral": "neutral"}
# The official files mark rows without a majority label with "-"; their copies on the Hub, with -1.
_NO_LABEL = ("", "-", "-1")


def recognises(source: Source, names: Collection[str]) -> bool:
    premises, hypotheses, _ = _columns(source, names)
    return any(name in names for name in premises) and any(name in names for name in hypotheses)


def _columns(source: Source, names: Collection[str]) -> list[tuple[str, ...]]:
    """--columns is meant for the files that have those columns; others in the same command keep their usual ones."""
    given = source.options.columns
    if given and set(given[:2]) <= set(names):
        return [(name,) for name in given]
    named = {purpose: (name,) for purpose, name in source.options.fields if name in names}
    return [named.get("premise", PREMISE), named.get("hypothesis", HYPOTHESIS), named.get("label", LABEL)]


def read(source: Source, rows: FieldRows) -> Iterator[Inference]:
    first = next(rows)
    premises, hypotheses, labels = _columns(source, first)
    named = premises != PREMISE
    if not any(name in first for name in labels):
        wanted = "label" if labels == LABEL else labels[0]
        raise source.error(f"there is no {wanted!r} among {listed(first)}. Name the three with --columns P,H,L.")
    # Only DNLI's labels tell that its first sentence is the hypothesis, so neutral rows wait for the first other one.
    dnli: bool | None = None if "sentence1" in first and not named else False
    waiting: list[Inference] = []
    for row in chain([first], rows):
        premise = source.text(_or_empty(source.field(row, *premises)), "the premise")
        hypothesis = source.text(_or_empty(source.field(row, *hypotheses)), "the hypothesis")
        written = _spelling(next((row[name] for name in labels if row.get(name) is not None), ""))
        if dnli is None and written not in ("neutral", *_NO_LABEL):
            dnli = written in DNLI_MEANINGS
        if label := _meaning(source, written, bool(dnli)):
            waiting += inference(source, premise, hypothesis, label)
        if dnli is not None:
            yield from (Inference(each.hypothesis, each.premise, each.label) if dnli else each for each in waiting)
            waiting.clear()
    yield from waiting


def inference(source: Source, premise: str, hypothesis: str, label: str) -> Iterator[Inference]:
    if premise and hypothesis:
        yield Inference(premise, hypothesis, label)
    else:
        source.skip("with an empty premise or hypothesis")


def _or_empty(value: Any) -> Any:
    return "" if value is None else value


def _spelling(label: Any) -> str:
    return str(label).strip().lower().removesuffix(".0")  # a column with gaps comes back from pandas as floats


def _meaning(source: Source, written: str, dnli: bool) -> str | None:
    if label := source.options.labels.get(written) or (DNLI_MEANINGS if dnli else MEANINGS).get(written):
        return label
    if written in _NO_LABEL:
        source.skip("without a label")
        return None
    if written.isdigit():
        example = "--labels 0=entailment,1=neutral,2=contradiction"
        raise source.error(f"the label {written[:40]!r} is ambiguous: data sets differ. Name them, as in {example}.")
    raise source.error(f"the label {written[:40]!r} is unknown. Use {', '.join(LABELS)}, or name it with --labels.")
