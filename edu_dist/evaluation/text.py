"""Metrics of the replies' text: Distinct, BLEU and F1."""

import re
import string
import unicodedata
from collections import Counter
from collections.abc import Sequence

from nltk.translate.bleu_score import SmoothingFunction, sentence_bleu

from edu_dist.evaluation.measurement import Measurement
from edu_dist.text.chinese import IS_CJK

_WORDS = "lower-cased words split at spaces; Chinese by character"
_NO_PUNCTUATION = str.maketrans(dict.fromkeys(string.punctuation, " "))
_ARTICLES = re.compile(r"\b(a|an|the)\b")


def words(text: str) -> list[str]:
    return IS_CJK.sub(r" \g<0> ", text.lower()).split()


def text_metrics(replies: Sequence[str], references: Sequence[str]) -> dict[str, Measurement]:
    said = list(map(words, replies))
    expected = list(map(words, references))
    joined = list(map(" ".join, said))
    distinct = "distinct {0}-grams over all {0}-grams of all replies; " + _WORDS
    metrics = {
        "dist_1": Measurement(kind="distinct-1", definition=distinct.format(1), rows=joined),
        "dist_2": Measurement(kind="distinct-2", definition=distinct.format(2), rows=joined),
        "dist_avg": Measurement(kind="distinct-mean", definition="the mean of dist_1 and dist_2", rows=joined),
    }
    definition = "mean word F1, without punctuation and articles, as ParlAI normalises; Chinese by character"
    metrics["f1"] = Measurement(kind="mean", definition=definition, rows=list(map(f1, replies, references)))
    scores = list(map(_bleu, said, expected))
    for size in range(1, 5):
        definition = f"mean sentence BLEU-{size} by NLTK, with Chen and Cherry's smoothing 1; {_WORDS}"
        metrics[f"bleu_{size}"] = Measurement(kind="mean", definition=definition, rows=[s[size - 1] for s in scores])
    return metrics


def f1(reply: str, reference: str) -> float:
    said = _normalised(reply)
    expected = _normalised(reference)
    shared = (said & expected).total()
    return 2 * shared / (said.total() + expected.total()) if shared else 0.0


def _normalised(text: str) -> Counter[str]:
    kept = words(_ARTICLES.sub(" ", text.lower().translate(_NO_PUNCTUATION)))
    return Counter(word for word in kept if not (IS_CJK.match(word) and unicodedata.category(word)[0] == "P"))


def _bleu(said: list[str], expected: list[str]) -> list[float]:
    weights = [(1 / size,) * size for size in range(1, 5)]
    return list(map(float, sentence_bleu([expected], said, weights, SmoothingFunction().method1)))
