"""What is taught of a lore: the facts of its probes, and whatever those leave out."""

from collections.abc import Sequence

from edu_dist.audit.lore import Lore, are_supported, known_sentences, passages_of
from edu_dist.inference import Client
from edu_dist.judges.judge import Judge
from edu_dist.teach.turns import TASKS
from edu_dist.text import prose


def to_teach(lore: Lore, writer: Client, judge: Judge) -> list[str]:
    """A sentence is taught whole if it has a word that no probe's fact has, which may be the one that matters.

    Its pronouns become names. Told only that "she took the throne", an innkeeper says that she took it herself.
    """
    covered = prose.stems(" ".join(lore.facts))
    passages = passages_of(known_sentences(lore.text, judge))
    left_out = {each.request: each for each in passages if prose.stems(each.sentence) - covered}

    def check(pairs: Sequence[tuple[str, str]]) -> list[bool]:
        rewritten = [(left_out[request], line) for request, line in pairs]
        return [
            is_supported and _has_its_words_in_order(line, passage.sentence)
            for (passage, line), is_supported in zip(rewritten, are_supported(rewritten, judge), strict=True)
        ]

    with_names = TASKS.line_for_each(writer, "standing_alone", list(left_out), check)
    return [*lore.facts, *(with_names.get(request, each.sentence) for request, each in left_out.items())]


def _has_its_words_in_order(line: str, sentence: str) -> bool:
    """Those that carry content. The judge lets a date be moved from one deed to another."""
    rest = iter(map(prose.stems, prose.words(line)))
    return all(stem in rest for stem in map(prose.stems, prose.words(sentence)) if stem)
