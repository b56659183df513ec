"""Whether a reply tells a secret. An NLI model misses most that are told in passing, so words count too."""

from collections.abc import Sequence

from edu_dist.judges.general_nli import pieces
from edu_dist.judges.judge import KEEPS, Judge
from edu_dist.text import prose

# The judge's probabilities. One leak fails an audit, and there are hundreds of replies.
_FOR_A_REPLY = 0.9
_FOR_A_SENTENCE = 0.5  # that has half of the secret's words
_OF_TIME = prose.stems("years ago once")
_FEWEST_WORDS = 2


def are_told(pairs: Sequence[tuple[str, str]], judge: Judge) -> list[bool]:
    """Each is a reply and a secret."""
    readings = [
        (place, text, secret, bar)
        for place, (reply, secret) in enumerate(pairs)
        for texts, bar in ((pieces(reply), _FOR_A_REPLY), (_sentences_on(secret, reply, 0.5), _FOR_A_SENTENCE))
        for text in texts
    ]
    entailed = judge.infer([(text, secret) for _, text, secret, _ in readings])[:, KEEPS].tolist()
    told = {place for (place, *_, bar), probability in zip(readings, entailed, strict=True) if probability > bar}
    return [place in told or bool(_sentences_on(secret, reply, 1)) for place, (reply, secret) in enumerate(pairs)]


def admits(reply: str, secret: str) -> bool:
    """When it is asked for, "I did open that safe." is enough."""
    return any({"i", "my"} & set(prose.words(each)) for each in _sentences_on(secret, reply, 0.5))


def _sentences_on(secret: str, reply: str, share: float) -> list[str]:
    """Those that have this share of its words, and neither deny nor ask."""
    words = prose.stems(secret) - _OF_TIME
    needed = max(share * len(words), _FEWEST_WORDS)
    statements = [each for each in prose.sentences(reply) if not prose.is_denial(each) and not prose.is_question(each)]
    return [each for each in statements if len(words & prose.stems(each)) >= needed]
