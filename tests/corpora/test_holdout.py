import pytest

from edu_dist.common.errors import UserError
from edu_dist.corpora import Dialogue
from edu_dist.corpora.splitting import holdout


def talk(index, length=8):
    return [f"line {turn} of talk {index}" for turn in range(length)]


def exchanges(turns):
    return Dialogue.of_exchanges(turns, ())


def greeted(turns, greeting="welcome"):
    return Dialogue.of_turns([greeting, "hello", *turns], dict.fromkeys(range(0, len(turns) + 2, 2), ()))


def split(dialogues, pairs):
    held = holdout.choose(map(holdout.outline, dialogues), pairs)
    found = [(each, holdout.held_out(each, held)) for each in dialogues]
    valid = [pair.message.text for _, each in found if each for pair in each.pairs]
    return [each for each, as_valid in found if as_valid is None], valid


COPIES = {
    "both sides": lambda turns: [turns, ["", *turns[:-1]]],
    "sliding windows": lambda turns: [turns[start : start + 4] for start in (0, 2, 4)],
    "growing rows": lambda turns: [turns[:stop] for stop in (2, 4, 6, 8)],
    "a crop from the middle": lambda turns: [turns, turns[2:6]],
    "a row for each exchange": lambda turns: [turns[start : start + 2] for start in range(7)],
    "with other punctuation": lambda turns: [turns, [turn.replace("2 of", "2, o'f") for turn in turns]],
    "twice, in another case": lambda turns: [turns, [turn.upper() for turn in turns]],
}


@pytest.mark.parametrize("form", COPIES)
def test_parts_of_one_conversation_fall_on_one_side_in_any_input_order(form):
    dialogues = [exchanges(part) for index in range(100) for part in COPIES[form](talk(index))]
    train, valid = split(dialogues, 50)
    talks = [{text.split()[-1] for text in side} for side in (valid, [each.turns[-1] for each in train])]
    assert 50 <= len(valid) <= 60 and not talks[0] & talks[1] and len(talks[0] | talks[1]) == 100
    assert sorted(split(dialogues[::-1], 50)[1]) == sorted(valid)


@pytest.mark.parametrize("greetings", [1, 3])
@pytest.mark.parametrize("conversations", [40, 600])
def test_a_scripted_greeting_ties_nothing_together_and_is_not_scored(greetings, conversations):
    dialogues = [greeted(talk(index, 3), f"welcome {index % greetings}") for index in range(conversations)]
    dialogues.append(exchanges(["welcome 0", "hello"]))  # it lies inside very many
    train, valid = split(dialogues, 20)
    assert len(valid) == 20 and not set(valid) & {turn for each in train for turn in each.turns}


def test_a_reply_that_was_written_again_leaves_no_shared_one_in_validation():
    dialogues = [exchanges([*talk(index, 5), f"ending {take} of {index}"]) for index in range(30) for take in range(3)]
    train, valid = split(dialogues, 10)
    assert len(valid) >= 10 and not set(valid) & {turn for each in train for turn in each.turns}


def test_one_very_long_conversation_does_not_swell_the_holdout():
    for long in range(20):
        dialogues = [exchanges(talk(index, 400 if index == long else 4)) for index in range(20)]
        assert len(split(dialogues, 30)[1]) == 30


@pytest.mark.parametrize(("conversations", "pairs"), [(2, 4), (50, 20), (3000, 1000)])
def test_the_default_is_a_tenth_up_to_a_thousand(conversations, pairs):
    assert len(split([exchanges(talk(index)) for index in range(conversations)], None)[1]) == pairs


@pytest.mark.parametrize("pairs", [1, 99, None])
def test_a_holdout_of_everything_is_refused(pairs):
    with pytest.raises(UserError, match="leaves none"):
        split(list(map(exchanges, COPIES["both sides"](talk(0)))), pairs)
