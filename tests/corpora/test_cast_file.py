"""A spreadsheet or a folder is a cast, however it was saved."""

import json

import pytest

from edu_dist.common.errors import UserError
from edu_dist.corpora.cast_file import MAX_CHARACTERS, chosen, read_cast, read_lore

CLEAN = 'name,bio\nBrann,"Brann, 58, is a smith."\nSela Reed,{{char}} keeps an inn.\n'
TEXTS = {"Brann": "You are Brann.\nBrann, 58, is a smith.", "Sela-Reed": "You are Sela Reed.\nSela Reed keeps an inn."}


def texts(*paths, **options):
    return {key: each.text for key, each in read_cast(list(map(str, paths)), **options).items()}


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN,
        "\ufeffOur people\r\n\r\nNAME;Bio\r\nBrann;Brann, 58, is a smith.\r\n;\r\nSela Reed;{{char}} keeps an inn.\r\n",
        "id\tDescription\tCharacter Name\n1\tBrann, 58, is a smith.\tBrann\n2\t{{char}} keeps an inn.\t Sela Reed \n",
    ],
)
def test_a_row_is_a_character(tmp_path, saved):
    (tmp_path / "npcs.CSV").write_bytes(saved.encode())
    assert texts(tmp_path / "npcs.CSV") == TEXTS


def test_other_columns_describe_the_character_too_but_for_the_authors_notes(tmp_path):
    (tmp_path / "npcs.csv").write_text("Name,Age,Home town,Personality,Notes\n../Brann,58,,gruff,ask the writers\n")
    assert texts(tmp_path / "npcs.csv") == {"Brann": "You are ../Brann.\nAge: 58\nPersonality: gruff"}


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (CLEAN + "brann,Another.\n", r"npcs.csv:4: brann is on line 2 too"),
        (CLEAN + ",Nobody.\n", r"npcs.csv:4: the character has no name"),
        (CLEAN + "Orrin,\n", r"npcs.csv:4: nothing describes Orrin"),
        (CLEAN + "Orrin,Orrin is 19, and a guard.\n", r"npcs.csv:4: the row has 3 columns"),
        ("name,bio\n", "a header, and no character"),
        ("Name,Mira\nAge,52\n", "is no cast"),
        ("scene,character,line\n1,Brann,Hrm.\n", "is no cast"),
        ("name,bio\n" + "".join(f"N{each},A smith.\n" for each in range(MAX_CHARACTERS + 1)), "the limit"),
    ],
    ids=range(8),
)
def test_a_bad_spreadsheet_is_refused_with_its_line(tmp_path, saved, message):
    (tmp_path / "npcs.csv").write_text(saved)
    with pytest.raises(UserError, match=message):
        texts(tmp_path / "npcs.csv")


def test_a_folder_is_a_cast_and_its_lore_is_no_character(tmp_path):
    (tmp_path / "npcs.csv").write_text(CLEAN)
    (tmp_path / "odo.json").write_text(json.dumps({"name": "Odo", "description": "Odo bakes."}))
    for name in ("README.md", "lore.md", ".odo.txt"):
        (tmp_path / name).write_text("Veyl has two moons.")
    with pytest.raises(UserError, match="Give it as --lore"):
        texts(tmp_path)
    with pytest.raises(UserError, match="Give it as --lore"):
        texts(tmp_path / "npcs.csv", tmp_path / "lore.md")
    assert list(texts(tmp_path, others=[tmp_path / "lore.md"])) == [*TEXTS, "odo"]


def test_one_is_chosen_by_any_word_of_its_name(tmp_path):
    (tmp_path / "npcs.csv").write_text(CLEAN + "Col Reed,Col is a boy.\n")
    cast = read_cast([str(tmp_path / "npcs.csv")])
    assert chosen(cast, "SELA") == chosen(cast, "sela reed") == "Sela-Reed"
    for name, message in [("Reed", "may be any of Sela Reed, Col Reed"), ("Odo", "the cast has Brann,")]:
        with pytest.raises(UserError, match=message):
            chosen(cast, name)


@pytest.mark.parametrize(
    ("saved", "message"), [("\n", "empty"), ("x " * 20_000, "the limit"), ("{}1", "plain text")], ids=range(3)
)
def test_bad_lore_is_refused(tmp_path, saved, message):
    (tmp_path / "lore.md").write_text(saved)
    with pytest.raises(UserError, match=message):
        read_lore(tmp_path / "lore.md")
