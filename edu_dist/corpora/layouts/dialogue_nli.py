"""The inference sets made from dialogues, in their own layouts: DNLI's text, KvPI and DECODE."""

import re
from collections.abc import Iterator

from edu_dist.corpora.containers.source import Source
from edu_dist.corpora.containers.table import unquoted
from edu_dist.corpora.layouts.nli import DNLI_MEANINGS, inference
from edu_dist.corpora.layouts.personaldialog import profile_persona
from edu_dist.corpora.records import CONTRADICTION, NEUTRAL, FieldRows, Inference

_DNLI_SEPARATOR = "</s>"
_KVPI_ROW = re.compile(r"\s*\"?\{([^{}]*)\}\s*<SEP>([^\t]*)\t([^\t]*)", re.IGNORECASE)
_KVPI_FIELD = re.compile(r"'(\w+)'\s*:\s*'?([^',]*)")  # some values are unquoted
# As the rows show them. The authors' README lists the three in another order.
_KVPI_LABELS = {"0": "neutral", "1": "entailment", "2": "contradiction"}


def is_dnli(line: str) -> bool:
    return line.count(_DNLI_SEPARATOR) == 2


def read_dnli(source: Source) -> Iterator[Inference]:
    """The utterance comes first, but the persona sentence is the premise."""
    for line in source.filled_lines():
        if not is_dnli(line):
            raise source.error("expected utterance</s>persona sentence</s>label.")
        utterance, sentence, label = map(str.strip, line.split(_DNLI_SEPARATOR))
        if label.lower() not in DNLI_MEANINGS:
            raise source.error(f"the label {label[:40]!r} is not one of {', '.join(DNLI_MEANINGS)}.")
        yield from inference(source, sentence, utterance, DNLI_MEANINGS[label.lower()])


def is_kvpi(line: str) -> bool:
    return bool(_KVPI_ROW.match(line))


def read_kvpi(source: Source) -> Iterator[Inference]:
    for line in source.filled_lines():
        if not (row := _KVPI_ROW.match(unquoted(line))):
            raise source.error("expected {profile} <SEP> response, a tab, and the label.")
        if (label := row[3].strip().removesuffix(".0")) not in _KVPI_LABELS:
            raise source.error(f"the label {label[:40]!r} is not 0, 1 or 2.")
        premise = " ".join(profile_persona(source, dict(_KVPI_FIELD.findall(row[1]))))
        yield from inference(source, premise, row[2].strip(), _KVPI_LABELS[label])


def read_decode(source: Source, rows: FieldRows) -> Iterator[Inference]:
    """The last turn is the hypothesis. One that contradicts nothing is neutral: most say something new.

    The premise is a contradiction's evidence, or else all that the same speaker said before.
    """
    for row in rows:
        turns = [source.mapping(turn, "a turn") for turn in source.items(row, "turns")]
        texts = [source.text(source.field(turn, "text"), "'text'") for turn in turns]
        speakers = [source.field(turn, "agent_id") for turn in turns]
        contradicts = source.field(row, "is_contradiction")
        contradicts = {"true": True, "false": False}.get(str(contradicts).lower(), contradicts)  # in a table, text
        earlier = range(len(turns) - 1)
        if not turns or contradicts not in (True, False):
            raise source.error("expected at least one turn, and true or false in 'is_contradiction'.")
        marked = source.items(row, "aggregated_contradiction_indices") if contradicts else []
        evidence = [turn for turn in earlier if turn in marked] or [t for t in earlier if speakers[t] == speakers[-1]]
        premise = " ".join(texts[turn] for turn in evidence)
        yield from inference(source, premise, texts[-1], CONTRADICTION if contradicts else NEUTRAL)
