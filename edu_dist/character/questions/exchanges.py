"""Training conversations in which the partner asks about the persona, truly and falsely."""

import random
import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import torch

from edu_dist.character.questions import values
from edu_dist.character.questions.asking import question
from edu_dist.character.questions.reading import has_one_answer, read_persona
from edu_dist.character.questions.statement import Statement
from edu_dist.character.questions.wordings import Form, Style
from edu_dist.common.hub import masked_lm
from edu_dist.common.iterables import batched
from edu_dist.common.wording import counted
from edu_dist.corpora.records import Dialogue
from edu_dist.text.keywords import is_content_word

MOST_DIALOGUES = 50_000  # with a persona, from the top of the training files
PER_CONVERSATION = 8
_REAL_EXCHANGES = 2
_FALSE_SHARE = 0.6  # over half, since a model starts out agreeing
_DIALOGUES_AT_ONCE = 256
_SHOWN = 5
_NAMED = 10  # sentences that are skipped for each reason
PROSE_ADVICE = "For a character that is described in prose, or in another person, use `edu-dist teach`."
_FULL_STOP = {"english": ".", "chinese": "。"}
_LIKELIEST = 12
_BATCH = 64


class Substitutes:
    """The model completes "I am a vegan, not a …". Asked for a contrast, it seldom offers a synonym."""

    def __init__(self, name: str) -> None:
        self._tokenizer, self._model = masked_lm(name, "--questions")
        self._model.to("cuda" if torch.cuda.is_available() else "cpu")

    def __call__(self, facts: Sequence[Statement]) -> dict[Statement, list[str]]:
        """The likeliest first."""
        found = {}
        for batch in batched(facts, _BATCH):
            for fact, tokens in zip(batch, self._likeliest(batch), strict=True):
                words = [self._tokenizer.decode([token]).strip() for token in tokens]
                case = str.capitalize if fact.value[0].isupper() else str.lower
                found[fact] = [case(word) for word in words if is_content_word(word)]
        return found

    @torch.inference_mode()
    def _likeliest(self, facts: Sequence[Statement]) -> list[list[int]]:
        tokenizer = self._tokenizer
        rows = []
        for fact in facts:
            claim = fact.claims[0]
            repeated = re.search(r"(?: (?:in|at|to|for|of|on|with))?(?: (?:an?|the|your))? $", claim.before)
            assert repeated
            before = f"{claim.before}{fact.value}{claim.after}, not{repeated[0].replace(' an ', ' a ')}"
            sides = tokenizer([before.rstrip(), "."], add_special_tokens=False, split_special_tokens=True).input_ids
            rows.append([tokenizer.cls_token_id, *sides[0][-120:], tokenizer.mask_token_id, *sides[1]])
            rows[-1].append(tokenizer.sep_token_id)
        inputs = tokenizer.pad({"input_ids": rows}, return_tensors="pt").to(self._model.device)
        logits = self._model(**inputs).logits[inputs.input_ids == tokenizer.mask_token_id]
        tokens: list[list[int]] = logits.topk(min(_LIKELIEST, logits.shape[1])).indices.tolist()
        return tokens


class Exchange(NamedTuple):
    question: str
    answer: str


class QuestionWriter:
    """A conversation's questions follow from that conversation alone."""

    def __init__(self, masked_lm: str) -> None:
        self._masked_lm = masked_lm
        self._offered: dict[Statement, list[str]] = {}
        self._used: set[str] = set()
        self._skipped: dict[str, str] = {}
        self._samples: list[tuple[str, Exchange]] = []
        self.written = 0

    def __call__(self, dialogues: Iterable[Dialogue]) -> Iterator[Dialogue]:
        """One for each speaker who has a persona with a usable sentence."""
        with_persona = (each for each in dialogues if any(_personas(each)))
        for chunk in batched(islice(with_persona, MOST_DIALOGUES), _DIALOGUES_AT_ONCE):
            personas = dict.fromkeys(persona for dialogue in chunk for persona in _personas(dialogue))
            readings = {persona: read_persona(persona) for persona in personas}
            self._find_false_values(fact for reading in readings.values() for fact in reading.facts.values())
            for reading in readings.values():
                self._skipped |= reading.skipped
            for dialogue in chunk:
                for persona in _personas(dialogue):
                    if made := self._conversation(dialogue, persona, readings[persona].facts):
                        yield made

    def report(self) -> Iterator[str]:
        for sentence, exchange in self._samples:
            yield f"persona:  {sentence}\nquestion: {exchange.question}\nanswer:   {exchange.answer}"
        sentences = counted(len(self._used), "persona sentence")
        skipped = len(self._skipped.keys() - self._used)
        yield f"questions: {self.written:,} made by rule from {sentences}; {skipped:,} skipped"
        yield from self.skipped()

    def skipped(self) -> Iterator[str]:
        by_reason: dict[str, list[str]] = {}
        for sentence, reason in self._skipped.items():
            if sentence not in self._used:
                by_reason.setdefault(reason, []).append(sentence)
        for reason, sentences in sorted(by_reason.items(), key=lambda each: -len(each[1])):
            yield f"  {len(sentences):,} skipped: {reason}"
            yield from (f"    {sentence!r}" for sentence in sentences[:_NAMED])
        if by_reason:
            yield PROSE_ADVICE

    @cached_property
    def _substitutes(self) -> Substitutes:
        return Substitutes(self._masked_lm)

    def _find_false_values(self, facts: Iterable[Statement]) -> None:
        new = [fact for fact in dict.fromkeys(facts) if fact not in self._offered and not fact.negated]
        for fact in new:
            self._offered[fact] = values.listed_values(fact.topic, fact.value, held_out=False) if fact.topic else []
        if unlisted := [fact for fact in new if not self._offered[fact]]:
            for fact, words in self._substitutes(unlisted).items():
                self._offered[fact] = [word for word in words if word.lower() not in values.HELD_OUT]

    def _conversation(
        self, dialogue: Dialogue, persona: tuple[str, ...], facts: dict[str, Statement]
    ) -> Dialogue | None:
        draw = random.Random(repr((persona, dialogue.turns)))
        style = Style.of(dialogue.turns)
        candidates = []
        for sentence, fact in facts.items():
            offered = self._offered.get(fact, [])
            false_values = [value for value in offered if not values.could_be_true(value, [*persona, fact.value])]
            if not false_values and not fact.negated:
                self._skipped[sentence] = "no value found that is surely false"
                continue
            self._used.add(sentence)
            # Only one for each fact: a second could be answered from the first, without the persona.
            exchange = _exchange(fact, false_values, has_one_answer(fact, list(facts.values())), draw)
            candidates.append((sentence, Exchange(*map(style.applied, exchange))))
        if not candidates:
            return None
        # Where made answers outnumber the real ones, a model learns to answer everything with a fact.
        real_replies = sum(pair.message.persona == persona for pair in dialogue.pairs)
        chosen = draw.sample(candidates, min(PER_CONVERSATION, len(candidates), real_replies))
        self.written += len(chosen)
        if len(self._samples) < _SHOWN:
            self._samples.append(chosen[0])
        return _among_real_turns([exchange for _, exchange in chosen], dialogue, persona, draw)


def _personas(dialogue: Dialogue) -> list[tuple[str, ...]]:
    return list(dict.fromkeys(pair.message.persona for pair in dialogue.pairs))


def _exchange(fact: Statement, false_values: Sequence[str], ask_openly: bool, draw: random.Random) -> Exchange:
    """The answer is the fact alone. Trained on "yes" and "no" before it, a model opens ordinary replies so too."""
    forms: list[Form] = ["yes_or_no", "leading", "open"] if ask_openly else ["yes_or_no", "leading"]
    form = draw.choice(forms)
    # With another value, a negated fact would most likely still be true.
    is_swapped = form != "open" and not fact.negated and draw.random() < _FALSE_SHARE
    value = draw.choice(false_values) if is_swapped else fact.value
    return Exchange(question(fact, value, form, draw), fact.statement + _FULL_STOP[fact.language])


def _among_real_turns(
    made: Sequence[Exchange], dialogue: Dialogue, persona: tuple[str, ...], draw: random.Random
) -> Dialogue:
    """The conversation's first exchanges keep their order, and the made ones fall anywhere among them.

    Both kinds are responses, so that a model also sees turns that call for no fact.
    """
    own_turns = [pair.turn for pair in dialogue.pairs if pair.message.persona == persona and pair.turn > 0]
    real = [Exchange(*dialogue.turns[turn - 1 : turn + 1]) for turn in own_turns[:_REAL_EXCHANGES]]
    is_made = [True] * len(made) + [False] * len(real)
    # Real turns lean to the front, as small talk does.
    is_made.sort(key=lambda flag: draw.random() * (1 if flag else 0.4))
    waiting = {True: iter(made), False: iter(real)}
    result = Dialogue.of_exchanges([turn for flag in is_made for turn in next(waiting[flag])], persona)
    result.origin = dialogue.origin
    return result
