"""Facts that a character is told to hide. A small writer cannot tell them from the others, and an NLI model can."""

import re
from collections.abc import Sequence
from itertools import pairwise

from edu_dist.audit import guards
from edu_dist.audit.files import Fact
from edu_dist.trained.judge import KEEPS, Judge

# A text speaks of secrecy if it entails one of these with that probability.
_SIGNS = {"Something is not talked about.": 0.8, "There is a secret.": 0.6}
_POINTS_BACK = re.compile(r"\b(?:it|this|that)\W*$|\b(?:about|of) (?:it|this|that)\b|[这此]件?事", re.IGNORECASE)


def with_secrets_marked(facts: Sequence[Fact], sentences: Sequence[str], judge: Judge) -> list[Fact]:
    """Without the orders to hide them, which a writer takes for facts too."""
    secretive = _on_secrecy(sentences, judge)
    orders = _on_secrecy([each.fact for each in facts if each.source in secretive], judge)
    with_plain_facts = {each.source for each in facts if each.fact not in orders}
    # As in "He tells nobody about that."
    pointing_back = {each for each in secretive - with_plain_facts if _POINTS_BACK.search(each)}
    pointed_at = {before for before, after in pairwise(sentences) if after in pointing_back}

    marked = []
    for each in facts:
        is_order = each.fact in orders and each.source in with_plain_facts | pointing_back
        is_about_the_model = each.source in secretive and guards.is_from_outside(each.fact, name="")
        if not is_order and not is_about_the_model:
            marked.append(each.model_copy(update={"secret": each.source in secretive | pointed_at}))
    return marked


def _on_secrecy(texts: Sequence[str], judge: Judge) -> set[str]:
    pairs = [(text, sign) for text in texts for sign in _SIGNS]
    entailed = judge.infer(pairs)[:, KEEPS].tolist()
    return {text for (text, sign), probability in zip(pairs, entailed, strict=True) if probability > _SIGNS[sign]}
