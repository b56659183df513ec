"""The files of people who train characters."""

import io
import json
from pathlib import Path

import pytest
from PIL import Image

from tests.support.builders import write_records
from tests.support.chat import DIALOGUES

SAMPLES = Path(__file__).with_name("roleplay")
EXPECTED = json.loads((SAMPLES / "expected.json").read_text())
TALK = [("Wren", "Welcome."), ("Pell", "It is torn."), ("Wren", "I can patch it."), ("Pell", "Good.")]


def responses(rows):
    return [row["response"] for row in rows]


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def talk(**fields):
    return lines({"turns": [{"speaker": speaker, "text": text} for speaker, text in TALK], **fields})


def exchange(reply, **fields):
    return {"messages": [{"role": "user", "content": "Hi."}, {"role": "assistant", "content": reply, **fields}]}


@pytest.mark.parametrize("name", EXPECTED)
@pytest.mark.parametrize("as_on_windows", [False, True])
def test_a_sample_teaches_its_characters_replies(show, name, as_on_windows):
    content, expected = (SAMPLES / name).read_bytes(), EXPECTED[name]
    if as_on_windows and not name.endswith(".png"):
        content = b"\xef\xbb\xbf" + content.replace(b"\n", b"\r\n")
    code, rows, err = show(content, *expected.get("flags", []))
    assert code == 0, err
    assert [text for text in responses(rows) if not text.startswith("Welcome")] == expected["responses"]
    assert all(expected.get("persona", "") in " ".join(row["persona"]) for row in rows)
    assert "{{" not in str(rows)


@pytest.mark.parametrize("flag", ["is_user", "is_human"])
@pytest.mark.parametrize("columns", [False, True])
def test_a_flag_says_who_speaks(show, flag, columns):
    table = f"chat_id,{flag},text\n1,False,Welcome.\n1,TRUE,It is torn.\n1,false,I can patch it.\n"
    rows = show(table, *[f"--columns=speaker={flag}"] * columns)[1]
    assert responses(rows) == ["Welcome.", "I can patch it."]


def test_a_boolean_under_another_name_can_be_the_responder(show):
    turns = [{"mine": speaker == "Wren", "text": text} for speaker, text in TALK]
    rows = show(lines({"persona": "I mend.", "turns": turns}), "--columns=speaker=mine", "--responder=true")[1]
    assert responses(rows) == ["I can patch it."]


@pytest.mark.parametrize(
    "fields",
    [
        {"system": "You are Wren, and talk to Pell."},
        {"persona": ["i mend kites.", "my name is wren."]},
        {"system": "Wren mends kites."},
        {"system": "You mend kites.", "character_name": "Wren"},
    ],
)
def test_a_lone_persona_goes_to_the_speaker_whom_the_file_names(show, fields):
    assert responses(show(talk(**fields))[1]) == ["I can patch it."]


@pytest.mark.parametrize(
    "persona", ["I mend kites.", "You are talking to Pell.", "You are Pell's friend.", "Pell is a customer of Wren."]
)
def test_where_nothing_says_whose_the_persona_is_the_speakers_are_listed(show, persona):
    code, rows, err = show(talk(system=persona))
    assert (code, rows) == (1, []) and "file:1: " in err and "'Wren', 'Pell'" in err and "--responder" in err
    assert responses(show(talk(system=persona), "--responder=pell")[1]) == ["It is torn.", "Good."]


def test_unnamed_speakers_are_first_and_second(show):
    row = lines({"persona": ["i mend."], "dialog": [text for _, text in TALK]})
    assert "'first', 'second'" in show(row)[2]
    assert responses(show(row, "--responder=first")[1]) == ["I can patch it."]


def test_a_scene_beside_personas_goes_to_every_speaker(show):
    rows = show(talk(system="A shop.", personas={"Wren": ["I mend."], "Pell": ["I row."]}))[1]
    assert [row["persona"] for row in rows[:2]] == [["A shop.", "I row."], ["A shop.", "I mend."]]


def test_without_a_persona_it_is_said_once_that_everybody_is_learned(show):
    _, rows, err = show(talk() * 2)
    assert len(rows) == 6 and err.count("every speaker is learned, such as 'Wren', 'Pell'") == 1
    assert show(talk(), "--responder=Wren")[2] == ""


def test_a_field_of_a_turn_that_is_not_used_is_named_whatever_its_type(show):
    err = show(lines(exchange("Yo.", good=False, score=0, weight=0.5, loss=True, turn_id=3, note=None)))[2]
    assert "what is in 'messages.good', 'messages.score', 'messages.weight' is not used" in err


def test_a_chosen_response_is_learned_once_and_shown_with_each_rejected_one(show):
    rows = [{"prompt": "Trade?", "chosen": "Kites.", "rejected": other} for other in ("Fish.", "Bread.")]
    rows.append(
        {"chosen": "\n\nHuman: Trade?\n\nAssistant: Kites.\n\nHuman: Why?\n\nAssistant: Wind.", "rejected": "x"}
    )
    whole = exchange("Yo.")["messages"]
    rows.append({"prompt": "Hi.", "chosen": whole, "messages": whole, "rejected": exchange("Go.")["messages"]})
    rows.append({"prompt": [{"role": "user", "content": "Sure?"}], "chosen": whole[1:], "rejected": whole[1:]})
    _, found, err = show(lines(*rows))
    assert [(row["history"][-1], row["response"], row.get("rejected")) for row in found] == [
        *(("Trade?", "Kites.", "Fish."), ("Trade?", "Kites.", "Bread."), ("Why?", "Wind.", "x")),
        *(("Hi.", "Yo.", "Go."), ("Sure?", "Yo.", None)),
    ]
    assert "1 response that an earlier row has" in err and "1 rejected response with no text, or with the same" in err


def test_placeholders_are_filled_from_the_file_or_the_flags(show):
    content = (SAMPLES / "placeholders.jsonl").read_bytes()
    code, _, err = show(content)
    assert code == 1 and "file:1: nothing says who {{char}} is. Add --char" in err
    (row,) = show(content, "--char=Wren", "--user=P\\1")[1]
    assert (row["persona"], row["response"]) == (["Wren mends kites for P\\1."], "I am Wren. Hello, P\\1.")
    named = lines({"turns": [["Pell", "Who?"], ["Wren", "{{Char}}, {{USER}}."], ["Pell", "Ah."]]})
    assert responses(show(named, "--responder=Wren", "--char=Odo")[1]) == ["Wren, Pell."]


@pytest.mark.parametrize("speakers", [("User", "Assistant"), ("Pell", "Wren")])
def test_a_heading_in_a_reply_is_no_speaker(show, speakers):
    reply = "Two things.\nFirst: a light frame.\nPaper: thin.\nSee https://a.example at 7:30."
    text = "{}: How?\n{}: {}\n{}: Thanks.\n{}:Any time.".format(*speakers, reply, *speakers)
    _, rows, err = show(lines({"dialogue": text}), f"--responder={speakers[1]}")
    assert responses(rows) == [reply, "Any time."] and "'First:' and the like are read as text" in err


def test_a_card_gives_its_greetings_and_examples_whole(show):
    example = "<START>\n<USER>: How?\nWren: Two things.\n\nFirst: a frame.\n<start>\nShe nods.\n{{char}}: Hm."
    data = {"name": "Wren", "description": "Kites.", "first_mes": "Hi.", "alternate_greetings": ["Yo, {{user}}."]}
    data |= {"mes_example": example, "creator_notes": "Never in a prompt.", "group_only_greetings": ["All!"]}
    data["character_book"] = {"entries": [{"keys": ["how"], "content": "Frames are ash."}]}
    _, rows, err = show(json.dumps({"spec": "chara_card_v3", "data": data}, indent=2), "--user=Pell")
    assert responses(rows) == ["Hi.", "Yo, Pell.", "Two things.\n\nFirst: a frame.", "Hm."]
    assert rows[2]["history"] == ["How?"] and rows[2]["persona"] == ["You are Wren.", "Kites.", "Frames are ash."]
    assert rows[0]["persona"] == ["You are Wren.", "Kites."]
    assert "'group_only_greetings' is not used" in err and "1 line above the first turn" in err


def test_every_persona_flag_takes_a_card(cli, llama, tmp_path, monkeypatch):
    data = write_records(tmp_path / "data.jsonl", DIALOGUES[:1])
    out = cli("generate", llama, "--data", data, "--max-new-tokens=1", "--persona", SAMPLES / "card-v2.png")[1]
    assert "Wren mends kites." in json.loads(out.splitlines()[0])["persona"][0]
    monkeypatch.setattr("sys.stdin", io.StringIO("/persona\n"))
    assert "Wren mends kites." in cli("chat", llama, "--persona", SAMPLES / "card-v2.json")[2]


def test_a_group_in_silly_tavern_has_a_speaker_for_each_character(show):
    said = [("Pell", "Who?"), ("Wren", "Me."), ("Odo", "No, me."), ("Note", "Hidden."), ("Wren", "Fine.")]
    log = [{"name": name, "is_user": name == "Pell", "is_system": name == "Note", "mes": text} for name, text in said]
    rows = show(lines({"chat_metadata": {}}, *log), "--responder=Wren")[1]
    assert responses(rows) == ["Me.", "Fine."] and rows[1]["history"] == ["Who?", "Me.", "No, me."]


def test_telegram_joins_a_run_of_messages_and_starts_anew_after_a_pause(show):
    said = [
        ("01T09", "Pell", "Open?"),
        ("01T09", "Wren", "Yes."),
        ("01T10", "Wren", "Till six."),
        ("01T10", "Pell", ""),
    ]
    said += [("02T09", "Pell", "And today?"), ("02T09", "Wren", "No.")]
    messages = [
        {"date": f"2024-01-{hour}:00:00", "from": name, "from_id": name, "text": text} for hour, name, text in said
    ]
    rows = show(json.dumps({"chats": {"list": [{"messages": messages}]}}, indent=1), "--responder=Wren")[1]
    assert [(row["history"], row["response"]) for row in rows] == [
        (["Open?"], "Yes.\nTill six."),
        (["And today?"], "No."),
    ]


def test_blended_skill_talk_in_both_forms(show):
    rows = show((SAMPLES / "bst.json").read_bytes())[1]
    assert [(row["persona"][0], row["response"]) for row in rows[:2]] == [
        *(("i bake bread.", "What is your trade?"), ("i mend kites.", "I mend kites."))
    ]
    hub = {"personas": ["i mend."], "previous_utterance": ["a", "b"], "free_messages": ["c"], "guided_messages": ["d"]}
    assert show(lines(hub))[1] == [{"persona": ["i mend."], "history": ["a", "b", "c"], "response": "d"}]


def test_indented_objects_are_rows_and_an_error_has_its_line(show):
    text = "\n".join(json.dumps(exchange(reply), indent=1) for reply in ("One.", "Two."))
    assert responses(show(text)[1]) == ["One.", "Two."]
    assert "file:21: not valid JSON" in show(text.replace('"Two."', "Two."))[2]


def test_what_is_not_read_is_named(show, tmp_path):
    Image.new("L", (1, 1)).save(tmp_path / "plain.png")
    cases = {
        "no character card in it": (tmp_path / "plain.png").read_bytes(),
        "WhatsApp's export is not read": "[31/01/2024, 18:00:05] Pell: Open?\n",
        "file:1: WhatsApp's": "1/31/24, 6:00\u202fPM - Pell: Open?\n",
        "ChatGPT's export is not read. Its fields are 'title', 'mapping'": '[{"title": "a", "mapping": {}}]',
        "unknown layout, with the fields 'guild', 'posts'": json.dumps({"guild": 1, "posts": []}, indent=1),
    }
    for message, content in cases.items():
        code, _, err = show(content)
        assert code == 1 and message in err


def test_a_published_table_is_known_with_its_header_in_words(show):
    header, rest = (SAMPLES / "empathetic.csv").read_text().split("\n", 1)
    assert show(f"{header.replace('_', ' ').title()}\n{rest}")[1] == show(f"{header}\n{rest}")[1] != []
