import base64
import json

import pytest
from PIL import Image, PngImagePlugin

from edu_dist.common.errors import UserError
from edu_dist.corpora.persona_file import read_persona_text
from edu_dist.text import prose

FIELDS = {
    "name": "Wren",
    "description": "{{Char}} mends kites\\1.",
    "scenario": "{{user}} is lost.",
    "first_mes": "Hi.",
}
TEXT = "You are Wren.\nWren mends kites\\1.\nScenario: the user is lost."


def write_png(path, **chunks):
    info = PngImagePlugin.PngInfo()
    for name, card in chunks.items():
        info.add_text(name, base64.b64encode(json.dumps(card).encode()).decode())
    Image.new("L", (1, 1)).save(path, pnginfo=info)
    return str(path)


@pytest.mark.parametrize("card", [FIELDS, {"spec": "chara_card_v2", "data": FIELDS | {"creator_notes": "Mine."}}])
def test_a_card_gives_the_fields_that_go_in_a_prompt(tmp_path, card):
    (tmp_path / "card.json").write_text(json.dumps(card, indent=1), encoding="utf-8-sig")
    assert read_persona_text(str(tmp_path / "card.json")) == TEXT
    assert read_persona_text(write_png(tmp_path / "card.png", chara=card)) == TEXT
    assert read_persona_text(write_png(tmp_path / "v3.png", chara={"description": "Old."}, ccv3=card)) == TEXT


def test_a_text_is_itself_and_a_file_as_windows_saves_it_is_its_text(tmp_path):
    (tmp_path / "wren").write_bytes("\ufeffI mend kites.\r\n\r\n  And sails.\r\n".encode())
    assert read_persona_text(str(tmp_path / "wren")) == read_persona_text("I mend kites.\n\n  And sails.")
    assert read_persona_text("I mend kites and/or sails. " * 50).startswith("I mend")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("wren.txt", None, "wren.txt: no such file"),
        ("wren.txt", " \n", "the persona is empty"),
        ("wren.txt", "{{char}} sails.", "nothing says who {{char}} is"),
        ("wren.txt", "a " * 20_000, "more than 20,000 characters"),
        ("wren.json", '{\n"name": }', "wren.json:2: not valid JSON"),
        ("wren.json", '{"name": "Wren"}', "no character card"),
        ("wren.png", "text", "is no character card"),
    ],
    ids=range(7),
)
def test_a_refusal_names_the_cause(tmp_path, name, content, message):
    if content:
        (tmp_path / name).write_text(content)
    with pytest.raises(UserError) as refusal:
        read_persona_text(str(tmp_path / name))
    assert message in str(refusal.value)


def test_a_picture_without_a_card_is_told_so(tmp_path):
    with pytest.raises(UserError, match="picture with no character card"):
        read_persona_text(write_png(tmp_path / "plain.png"))


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("i sail.", "en"),
        ("Vex. Ceres Station.", "en"),
        ("", "en"),
        ("性别：女 地点：福建", "zh"),
        ("Ich bin Bäcker.", "de"),
        ("私は猫が好きです。", "ja"),
    ],
)
def test_languages(text, language):
    assert prose.language_of(text) == language
