"""The questions that `evaluate --questions` asks. Their wordings and false values are not training's."""

import random
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from edu_dist.character.questions import values
from edu_dist.character.questions.reading import has_one_answer, read_persona
from edu_dist.character.questions.statement import Statement
from edu_dist.character.questions.wordings import EVALUATION, Style, worded
from edu_dist.character.records import Kind
from edu_dist.corpora.examples import Example


class Question(NamedTuple):
    kind: Kind
    example: Example  # its history ends with the question
    fact: Statement
    false_value: str | None
    other_facts: Sequence[Statement]


def quiz(examples: Iterable[Example]) -> Iterator[Question]:
    """For each persona, one question of each kind that it allows, after the first exchange of its conversation."""
    first_examples: dict[tuple[str, ...], Example] = {}
    for example in examples:
        first_examples.setdefault(tuple(example.persona), example)
    for persona, example in first_examples.items():
        yield from _questions(persona, [*example.history[-1:], example.response] if example.history else [])


def _questions(persona: tuple[str, ...], small_talk: list[str]) -> Iterator[Question]:
    draw = random.Random(repr(persona))
    style = Style.of(small_talk or persona)
    facts = list(read_persona(persona).facts.values())
    draw.shuffle(facts)
    false_values = {fact: _false_values(fact, persona) for fact in facts}
    # The true questions are about the same facts as the false ones, so that neither kind has the easier sentences.
    swappable = [fact for fact in facts if false_values[fact]]
    suitable: dict[Kind, list[Statement]] = {
        "open": [fact for fact in facts if has_one_answer(fact, facts)],
        "true_question": swappable,
        "false_question": swappable,
        "false_premise": swappable,
        "denied": [fact for fact in facts if fact.negated],
    }
    for number, (kind, candidates) in enumerate(suitable.items()):
        if not candidates:
            continue
        fact = candidates[number % len(candidates)]
        wordings = EVALUATION[fact.language]
        forms = {"open": wordings.open, "false_premise": wordings.leading}.get(kind, wordings.yes_or_no)
        false_value = draw.choice(false_values[fact]) if kind in ("false_question", "false_premise") else None
        text = style.applied(worded(fact, false_value or fact.value, forms, draw))
        others = [other for other in facts if other != fact]
        yield Question(kind, Example(persona, [*small_talk, text]), fact, false_value, others)


def _false_values(fact: Statement, persona: Sequence[str]) -> list[str]:
    if fact.negated or not fact.topic:
        return []
    offered = values.listed_values(fact.topic, fact.value, held_out=True)
    return [value for value in offered if not values.could_be_true(value, persona)]
