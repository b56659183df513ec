import pytest

from edu_dist.common.errors import UserError
from edu_dist.corpora import Dialogue, holdout
from edu_dist.corpora.records import Reply


def both_sides(index):
    """A conversation and its mirror, which opens with an empty query, as in ConvAI2."""
    turns = [f"{word} {index}" for word in ("hi", "hello", "well", "bye")]
    return [Dialogue(side, [0, 1] * 2, [Reply(1, ()), Reply(3, ())]) for side in (turns, ["", *turns[:3]])]


def test_mirrored_conversations_fall_on_one_side_in_any_input_order():
    conversations = [both_sides(index) for index in range(100)]
    dialogues = [sides[side] for side in (0, 1) for sides in conversations]
    held = holdout.choose(dialogues, 50)
    chosen = [[holdout.conversation_key(side) in held for side in sides] for sides in conversations]
    assert all(first == second for first, second in chosen)
    assert 4 * sum(first for first, _ in chosen) == 52
    assert holdout.choose(reversed(dialogues), 50) == held


def test_a_holdout_of_everything_is_refused():
    with pytest.raises(UserError, match="leaves none"):
        holdout.choose(both_sides(0), 1)
