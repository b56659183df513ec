"""Open WebUI's chats, narrators, scripts, and cards as training data."""

import json
from pathlib import Path

import pytest

SAMPLES = Path(__file__).parent / "characters"


def pairs(rows):
    return [(row["history"], row["response"]) for row in rows]


@pytest.mark.parametrize("name", ["webui-chat.json", "webui-export.json"])
def test_open_webui_gives_the_reply_without_its_reasoning(show, name):
    code, rows, err = show((SAMPLES / name).read_bytes())
    expected = {"persona": ["You are Solveig, a ferry pilot."], "history": ["Where do you live?"]}
    assert (code, rows) == (0, [expected | {"response": "In Tromso."}])
    assert "1 block of reasoning" in err and "WARNING" not in err


def test_open_webui_gives_the_branch_that_was_shown_and_learns_no_bad_reply(show):
    said = [
        ("user", "Where?", {}),
        ("assistant", "Lima.", {}),
        ("assistant", "Tromso.", {"parentId": "0"}),
        ("user", "When?", {}),
        ("assistant", '<details type="tool_calls" name="clock">\n</details>\nAt six.', {}),
        ("user", "Why?", {}),
        ("assistant", "Because.", {"annotation": {"rating": -1}}),
        ("user", "How?", {}),
        ("assistant", "By fer", {"done": False}),
    ]
    tree = {
        str(number): {"parentId": str(number - 1) if number else None, "role": role, "content": text} | more
        for number, (role, text, more) in enumerate(said)
    }
    export = [{"chat": {"history": {"currentId": "8", "messages": tree}}}, {"chat": {"messages": []}}]
    _, rows, err = show(json.dumps(export))
    assert pairs(rows) == [(["Where?"], "Tromso.")]
    assert "1 message on a branch" in err and "3 responses marked as not to be learned" in err
    tree["0"]["parentId"] = "8"
    assert "its own ancestor" in show(json.dumps(export))[2]


@pytest.mark.parametrize("flags", [["--responder=Solveig"], []])
def test_a_turn_with_an_empty_speaker_is_a_narrators(show, flags):
    _, rows, err = show((SAMPLES / "narrator.jsonl").read_bytes(), *flags)
    assert pairs(rows) == [(["Are we late?"], "Never."), (["The horn sounds twice."], "All aboard.")]
    assert "1 turn with an empty speaker" in err


def test_a_narrator_is_never_learned_and_takes_nobodys_persona(show):
    table = "conversation_id,speaker,text,persona\n1,,Dawn.,\n1,Piet,Late?,i row.\n1,,A horn.,\n1,Solveig,No.,i sail.\n"
    said = [("", "Dawn."), ("Piet", "Late?"), (None, "A horn."), ("Solveig", "No.")]
    row = {"personas": [["i row."], ["i sail."]], "dialog": [{"role": role, "text": text} for role, text in said]}
    for content in (table, json.dumps(row)):
        found = [(each["persona"], each["response"]) for each in show(content)[1]]
        assert found == [(["i row."], "Late?"), (["i sail."], "No.")]


SCRIPT = ["Piet: Are we late, then?", "Solveig: Never.", "Piet: And the fog?", "Solveig: It lifts.\nIt always does."]
FIRST, LAST = (["Are we late, then?"], "Never."), "It lifts.\nIt always does."


@pytest.mark.parametrize(
    "text",
    [
        "\n".join(SCRIPT),
        "\n\n".join(SCRIPT),
        "\ufeffThe ferry\r\nAuthor: Piet\r\n\r\n" + "\r\n".join(SCRIPT),
        "\n".join(SCRIPT).replace("Piet:", "{{user}}:").replace("Solveig:", "**Solveig:**"),
    ],
    ids=range(4),
)
def test_a_script(show, text):
    rows = show(text, "--responder=Solveig")[1]
    assert pairs(rows) == [FIRST, (["Are we late, then?", "Never.", "And the fog?"], LAST)]


@pytest.mark.parametrize("between", ["\n\n", "\n---\n", "\n\n<START>\n"])
def test_a_script_of_several_conversations(show, between):
    rows = show("\n".join(SCRIPT[:2]) + between + "\n".join(SCRIPT[2:]))[1]
    assert pairs(rows) == [FIRST, (["And the fog?"], LAST)]


def test_two_lines_are_a_script_and_labels_are_none(show):
    assert pairs(show("\n".join(SCRIPT[:2]))[1]) == [FIRST]
    assert "unknown layout" in show("Name: Solveig\nAge: 47\nJob: pilot")[2]


def test_macros_are_not_learned_except_where_they_may_be_code(show):
    (row,) = show((SAMPLES / "macro-card.json").read_bytes())[1]
    assert row["response"] in ("Morning, User. Mind the gangway.", "Evening, User. Mind the gangway.")
    assert row["persona"] == ["You are Solveig.", "Solveig is a ferry pilot."]
    exchange = {"prompt": "Well?", "completion": "Yes.{{comment: short}}"}
    assert show(json.dumps(exchange))[1][0]["response"] == "Yes.{{comment: short}}"
    assert show(json.dumps(exchange | {"system": "Greet {{user}}."}))[1][0]["response"] == "Yes."


def test_a_character_in_yaml_is_data_too(cli):
    row = json.loads(cli("show", SAMPLES / "solveig.yaml")[1])
    assert (row["persona"][1], row["response"]) == ("Solveig is a 47-year-old ferry pilot.", "Mind the gangway.")
