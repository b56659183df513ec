"""`rejected` is kept, from the file to the shards."""

import json

import pytest

from edu_dist.shards.store import ShardSet
from tests.support.builders import write_jsonl

QUERY, CHOSEN, REJECTED = "Your trade?", "I mend kites.", "I sell fish."


def user(text):
    return {"role": "user", "content": text}


def assistant(text):
    return {"role": "assistant", "content": text}


def both(write):
    return {"chosen": write(CHOSEN), "rejected": write(REJECTED)}


LAYOUTS = {
    "plain": {"prompt": QUERY} | both(str),
    "alpaca": {"instruction": QUERY, "input": "", "Chosen_Response": CHOSEN, "Rejected_Response": REJECTED},
    "messages apart": {"prompt": [user(QUERY)]} | both(lambda text: [assistant(text)]),
    "whole": both(lambda text: [user(QUERY), assistant(text)]),
    "transcript": both(lambda text: f"\n\nHuman: {QUERY}\n\nAssistant: {text}"),
    "sharegpt": {"conversations": [{"from": "human", "value": QUERY}]}
    | both(lambda text: {"from": "gpt", "value": text}),
    "ends in one": {"messages": [user(QUERY), assistant(REJECTED)]} | both(str),
    "ms-swift": {"messages": [user(QUERY), assistant(CHOSEN)], "rejected_response": REJECTED},
    "as it is shown": {"persona": [], "history": [QUERY], "response": CHOSEN, "rejected": REJECTED},
    "reasoning": {"prompt": QUERY} | both(lambda text: f"<think>Hm.</think>\n{text}"),
    "placeholders": {"prompt": QUERY, "char_name": "I"} | both(lambda text: text.replace("I", "{{char}}")),
}
CSV = f"Prompt;Chosen;Rejected\r\n{QUERY};{CHOSEN};{REJECTED}\r\n".encode("utf-8-sig")


@pytest.mark.parametrize("content", [*map(json.dumps, LAYOUTS.values()), CSV], ids=[*LAYOUTS, "csv"])
def test_every_layout_keeps_it(show, content):
    _, rows, err = show(content)
    assert rows == [{"persona": [], "history": [QUERY], "response": CHOSEN, "rejected": REJECTED}], err


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"rejected": [user("Your name?"), assistant(REJECTED)]}, "with another prompt"),
        ({"rejected": [user(QUERY)]}, "with no reply"),
        ({"rejected": [assistant("")]}, "with no text"),
        ({"chosen": [assistant(CHOSEN), user("Why?"), assistant("Wind.")]}, "with another prompt"),
        ({"chosen": [user(QUERY), assistant(CHOSEN), user("Why?"), assistant("")]}, "no chosen response"),
    ],
)
def test_one_that_makes_no_pair_is_counted_and_the_chosen_one_stays(show, changes, cause):
    _, rows, err = show(json.dumps(LAYOUTS["plain"] | changes))
    assert rows[0]["response"] == CHOSEN and not any("rejected" in row for row in rows)
    assert "skipped 1 rejected response" in err and cause in err


def test_one_that_is_no_text_is_an_error_with_its_line(show):
    code, _, err = show("\n" + json.dumps(LAYOUTS["plain"] | {"rejected": 7}))
    assert code == 1 and "file:2: 'rejected' must be text" in err


def test_shards_keep_every_pair_and_hold_out_those_of_one_chosen_reply_together(cli, tmp_path):
    def row(number, rejected):
        return {"system": "I fly.", "prompt": f"Query {number}?", "chosen": f"Reply {number}.", "rejected": rejected}

    rows = [row(number, rejected) for rejected in ("No.", ["Go.", "Eh."]) for number in range(10)]
    file = write_jsonl(tmp_path / "pairs.jsonl", rows)
    _, out, _ = cli("prepare", "--train", file, "--out", tmp_path / "shards")
    assert "train: 9 pairs in 27 dialogues; 27 have a rejected reply" in out
    assert sorted(cli("show", tmp_path / "shards")[1].splitlines()) == sorted(cli("show", file)[1].splitlines())
    held = [dialogue.messages[-1] for dialogue in ShardSet(str(tmp_path / "shards")).dialogues("valid")]
    assert [(each.learned, each.rejected) for each in held] == [(True, "No."), (False, "Go."), (False, "Eh.")]
    assert {(each.text, each.persona) for each in held} == {(held[0].text, ("I fly.",))}
