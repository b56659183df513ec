"""Replies that repeat themselves or each other, by counts of their words."""

from collections import Counter
from collections.abc import Hashable, Sequence

from edu_dist.text import prose

_OPENING_WORDS = 3
_RUN_WORDS, _RUNS_IN_A_LOOP = 4, 3
_WORDS_OF_A_SENTENCE = 5  # a shorter one, such as a catchphrase, may well come again


def opening(reply: str) -> tuple[str, ...]:
    return tuple(prose.words(reply)[:_OPENING_WORDS])


def are_commonest(values: Sequence[Hashable]) -> list[bool]:
    """For each, whether it is the commonest one. None is, unless some value comes twice."""
    commonest = [value for value, count in Counter(values).most_common(1) if count > 1]
    return [value in commonest for value in values]


def loops(reply: str, earlier_replies: Sequence[str] = ()) -> bool:
    """It has a run of words three times, a sentence twice, or a sentence of an earlier reply."""
    runs = Counter(prose.word_runs(reply, _RUN_WORDS))
    if max(runs.values(), default=0) >= _RUNS_IN_A_LOOP:
        return True
    own = prose.sentence_words(reply, _WORDS_OF_A_SENTENCE)
    earlier = {sentence for each in earlier_replies for sentence in prose.sentence_words(each, _WORDS_OF_A_SENTENCE)}
    return len(set(own)) < len(own) or not earlier.isdisjoint(own)
