import json

import pytest

from edu_dist.common.errors import UserError
from edu_dist.corpora.characters import additions as module
from edu_dist.corpora.examples import Example
from edu_dist.corpora.persona_file import Additions, read_persona
from edu_dist.corpora.records import ASSISTANT, SYSTEM, USER, Message
from edu_dist.export import own_personas
from tests.support.harness import ROOT

PERSONA = "You are Wren.\nKites."
SILLY_TAVERN = {"use_regex": True, "selective": True}  # it writes these on every entry


@pytest.fixture
def card(tmp_path):
    def read(*entries, book=(), **fields):
        data = {"name": "Wren", "description": "Kites.", "character_book": {"entries": entries, **dict(book)}} | fields
        (tmp_path / "card.json").write_text(json.dumps({"spec": "chara_card_v3", "data": data}))
        return read_persona(str(tmp_path / "card.json"))

    return read


def prompt(persona, *turns):
    said = [Message(ASSISTANT if place % 2 else USER, text) for place, text in enumerate(turns)]
    messages = persona.additions.applied([Message(SYSTEM, persona.text), *said])
    assert persona.additions.applied(messages) == messages
    return [message.text for message in messages]


def test_constant_entries_belong_to_the_persona(card):
    persona = read_persona(str(ROOT / "tests/corpora/characters/lorebook-card.json"))
    assert persona.text == persona.own_text and persona.text.endswith("Solveig is 47 years old and lives in Tromso.")
    assert not persona.additions and persona.additions == Additions()
    persona = card(
        {"content": "Second.", "constant": True, "insertion_order": 2, **SILLY_TAVERN},
        {"content": "@@activate\nFirst.", "insertion_order": 1},
        {"content": "Above.", "constant": True, "position": "before_char"},
        {"content": "Off.", "constant": True, "enabled": False},
        {"content": "No key."},
    )
    assert persona.text == "You are Wren.\nAbove.\nKites.\nFirst.\nSecond." and not persona.additions


def with_logic(number):
    return {"secondary_keys": ["red", "old"], "extensions": {"position": 1, "selectiveLogic": number}} | SILLY_TAVERN


@pytest.mark.parametrize(
    ("entry", "brings_it_up", "does_not"),
    [
        ({}, ["Your BOAT?", "Yes.", "Why?"], ["Your car?"]),
        ({"case_sensitive": True}, ["boat"], ["Boat"]),
        ({"keys": "ship, boat"}, ["boat"], ["car"]),
        ({"keys": ["{{char}}"]}, ["Wren!"], ["Odo!"]),
        ({"keys": ["b.at"]}, ["b.at"], ["boat"]),
        ({"keys": ["b.at", "("], "use_regex": True}, ["boat"], ["("]),
        ({"keys": ["/bo+at/i"]}, ["BOOAT"], ["bat"]),
        ({"keys": ["c++"], "extensions": {"position": 1}} | SILLY_TAVERN, ["c++"], ["c"]),
        ({"extensions": {"match_whole_words": True}}, ["a boat."], ["boathouse"]),
        ({"extensions": {"scan_depth": 1}}, ["car", "car", "boat"], ["boat", "boat", "car"]),
        ({"selective": True, "secondary_keys": ["red", "old"]}, ["old boat"], ["boat"]),
        (with_logic(1), ["red boat"], ["old red boat"]),
        (with_logic(2), ["boat"], ["red boat"]),
        (with_logic(3), ["old red boat"], ["red boat"]),
        ({"content": "@@exclude_keys toy,model\nLore."}, ["boat"], ["model boat"]),
        ({"content": "@@additional_keys red,old\nLore."}, ["red boat"], ["boat"]),
        ({"content": "@@unknown 3\n@@@activate_only_after 1\n\nLore."}, ["boat", "Hm.", "So?"], ["boat"]),
        ({"content": "@@scan_depth 1\n@@@dont_activate\nLore."}, ["boat"], ["boat", "Hm.", "So?"]),
        ({"content": "@@activate_only_every 2\nLore.", "constant": True}, ["a"], ["a", "b", "c"]),
    ],
)
def test_an_entry_is_added_when_its_keys_come_up(card, entry, brings_it_up, does_not):
    persona = card({"keys": ["boat"], "content": "Lore."} | entry)
    assert prompt(persona, *brings_it_up) == [f"{PERSONA}\nLore.", *brings_it_up]
    assert prompt(persona, *does_not) == [PERSONA, *does_not]


def test_where_each_addition_stands(card):
    persona = card(
        {"keys": ["a"], "content": "Before {{user}}.", "position": "before_char"},
        {"keys": ["a"], "content": "@@depth 1\nDeep."},
        {"keys": ["a"], "content": "Deeper.", "extensions": {"position": 4, "depth": 9}},
        extensions={"depth_prompt": {"prompt": "{{char}} is tired.", "depth": 2, "role": "system"}},
        post_history_instructions="{{Original}} Be brief.",
    )
    assert persona.text == PERSONA
    expected = [f"Before the user.\n{PERSONA}", "Deeper.", "a", "Wren is tired.", "b", "Deep.", "c", "Be brief."]
    assert prompt(persona, "a", "b", "c") == expected
    assert prompt(persona) == [PERSONA, "Wren is tired.", "Be brief."]


def test_the_books_own_settings(card):
    entries = [{"keys": ["boat"], "content": "It is the Tern."}, {"keys": ["tern"], "content": "It leaks."}]
    assert prompt(card(*entries), "boat")[0] == f"{PERSONA}\nIt is the Tern."
    assert prompt(card(*entries, book={"recursive_scanning": True}), "boat")[0].endswith("Tern.\nIt leaks.")
    assert prompt(card(*entries, book={"scan_depth": 2}), "boat", "Hm.", "So?")[0] == PERSONA
    # Over the budget, priority decides, and then what came up last.
    assert prompt(card(*entries, book={"token_budget": 4}), "tern", "Hm.", "boat")[0] == f"{PERSONA}\nIt is the Tern."
    entries[1]["priority"] = 1
    assert prompt(card(*entries, book={"token_budget": 4}), "tern", "Hm.", "boat")[0] == f"{PERSONA}\nIt leaks."


def test_a_bad_lorebook_is_refused(card, monkeypatch):
    with pytest.raises(UserError, match="'insertion_order' must be a number"):
        card({"content": "Lore.", "insertion_order": "first"})
    monkeypatch.setattr(module, "_SECONDS_TO_SEARCH", 0.05)
    with pytest.raises(UserError, match="takes too long to search for"):
        prompt(card({"keys": ["/(a|aa)+$/"], "content": "Lore."}), "a" * 80 + "!")


def test_a_model_keeps_its_characters_additions(card, tmp_path):
    wren = card({"keys": ["boat"], "content": "Lore."}, post_history_instructions="Be brief.")
    personas = {"wren": wren.text, "odo": "You are Odo."}
    own_personas.write(tmp_path, personas, {"wren": wren.additions, "odo": Additions()})
    additions = own_personas.read_additions(tmp_path)
    assert own_personas.read(tmp_path) == personas and additions == {"wren": wren.additions}

    def asked(persona, personas):
        example = own_personas.in_character(Example(persona, ["boat"]), personas, additions)
        assert "Be brief." not in "".join(example.persona)
        return [message.text for message in example.conversation()[:-1]]

    expected = [f"{PERSONA}\nLore.", "boat", "Be brief."]
    assert asked([], {"wren": wren.text}) == asked(PERSONA.splitlines(), personas) == expected
    assert asked(["You are Odo."], personas) == ["You are Odo.", "boat"]


def test_both_stored_versions_open():
    first, second = ROOT / "tests/fixtures/teach-1", ROOT / "tests/fixtures/personas-2"
    assert list(own_personas.read(first)) == ["character"] and own_personas.read_additions(first) == {}
    messages = [Message(SYSTEM, own_personas.read(second)["wren"]), Message(USER, "Your boat?")]
    texts = [message.text for message in own_personas.read_additions(second)["wren"].applied(messages)]
    assert texts == [f"{PERSONA}\nHer boat is the Tern.", "Wren is tired.", "Your boat?", "Be brief."]
