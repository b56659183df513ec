"""Made-up pairs, in which the rejected reply is that of another persona."""

from itertools import pairwise

from edu_dist.corpora import Dialogue, synthetic


def with_rejected(dialogue, text):
    """Against its last reply."""
    *earlier, last = dialogue.messages
    return Dialogue([*earlier, last._replace(rejected=text)])


def pairs(count, seed=0):
    dialogues = list(synthetic.dialogues(count + 1, seed))
    return [with_rejected(each, f"no. {other.turns[-1]}") for each, other in pairwise(dialogues)]
