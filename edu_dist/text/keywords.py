"""A short text's key n-grams, by YAKE's five features (Campos et al. 2018).

The `yake` package is under a GNU licence, so the method is implemented here. A lower score is a better keyword.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator
from statistics import mean, median, pstdev
from typing import NamedTuple

from edu_dist.text.chinese import CJK

LONGEST = 2  # words in a key n-gram
_TOKEN = re.compile(rf"[{CJK}]|[^\W{CJK}]+(?: ?['’] ?(?:s|t|m|d|re|ve|ll)\b)?|\S")
_FUNCTION_WORDS = """about after again all also and any are because been before being both but can could did does doing
done down each even ever for from get going got had has have her here hers him his how into its just let like may might
more most much must nor not now off okay once one only other our out over really same shall she should some still such
sure than that the their them then there these they this those too under until very was well were what when where which
while who whom why will with would yeah yes yet you your yours"""
_STOPWORDS = {*_FUNCTION_WORDS.split(), *"的了是我你他她它们这那在有和就不也都吗呢吧啊呀哈么个很"}
_CHINESE = re.compile(f"[{CJK}]")


class _Word(NamedTuple):
    text: str
    start: int
    stop: int
    sentence: int
    opens: bool  # its sentence

    @property
    def term(self) -> str:
        return self.text.lower()

    @property
    def meaningful(self) -> bool:
        return is_content_word(self.text)


def is_content_word(word: str) -> bool:
    long_enough = len(word) > 2 or _CHINESE.match(word)
    return bool(long_enough) and word.isalpha() and word.lower() not in _STOPWORDS


def key_spans(text: str, count: int) -> list[tuple[int, int]]:
    """Up to `count` character ranges that do not overlap, the best first."""
    phrases = list(_phrases(text))
    scores = _term_scores(phrases)
    candidates = defaultdict(list)
    for phrase in phrases:
        for size in range(1, LONGEST + 1):
            for words in (phrase[start : start + size] for start in range(len(phrase) - size + 1)):
                if all(word.meaningful for word in words):
                    candidates[tuple(word.term for word in words)].append((words[0].start, words[-1].stop))

    def score(terms: tuple[str, ...]) -> float:
        each = [scores[term] for term in terms]
        return math.prod(each) / (len(candidates[terms]) * (1 + sum(each)))

    spans: list[tuple[int, int]] = []
    for start, stop in (candidates[terms][0] for terms in sorted(candidates, key=score)):
        if len(spans) < count and all(stop <= taken or taken_stop <= start for taken, taken_stop in spans):
            spans.append((start, stop))
    return spans


def _phrases(text: str) -> Iterator[list[_Word]]:
    """Runs of words without punctuation between them."""
    phrase = list[_Word]()
    sentence = 0
    opens = True
    for token in _TOKEN.finditer(text):
        if token[0][0].isalnum():
            phrase.append(_Word(token[0], *token.span(), sentence, opens))
            opens = False
            continue
        yield phrase
        phrase = []
        if token[0] in ".!?。！？" and not opens:
            sentence = sentence + 1
            opens = True
    yield phrase


def _term_scores(phrases: list[list[_Word]]) -> dict[str, float]:
    uses = defaultdict(list)
    left = defaultdict(list)
    right = defaultdict(list)
    for phrase in phrases:
        for index, word in enumerate(phrase):
            uses[word.term].append(word)
            if index:
                left[word.term].append(phrase[index - 1].term)
                right[phrase[index - 1].term].append(word.term)
    terms = {term: words for term, words in uses.items() if any(word.meaningful for word in words)}
    if not terms:
        return {}
    counts = list(map(len, terms.values()))
    usual = mean(counts) + pstdev(counts)
    most = max(map(len, uses.values()))
    sentences = 1 + max(word.sentence for words in uses.values() for word in words)

    scores = {}
    for term, words in terms.items():
        capitals = sum(word.text.isupper() or (word.text[0].isupper() and not word.opens) for word in words)
        places = {word.sentence for word in words}
        casing = capitals / (1 + math.log(len(words)))
        position = math.log(math.log(3 + median(places)))
        variety = sum(len(set(side)) / len(side) for side in (left[term], right[term]) if side)
        relatedness = 1 + variety * len(words) / most
        frequency = len(words) / usual
        spread = len(places) / sentences
        scores[term] = relatedness * position / (casing + (frequency + spread) / relatedness)
    return scores
