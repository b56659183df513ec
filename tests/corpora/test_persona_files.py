import base64
import json
import textwrap
import zipfile
from pathlib import Path

import pytest
from PIL import Image, PngImagePlugin

from edu_dist.common.errors import UserError
from edu_dist.corpora.persona_file import read_persona, read_persona_text
from edu_dist.text import prose

SAMPLES = Path(__file__).parent / "characters"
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
        ("package.json", '{"name": "kites", "description": "A shop.", "main": "a.js"}', "'main' would not be read"),
        ("wren", '[{"role": "user", "content": "Hi."}]', "no character card, and no list of sentences"),
        ("wren.txt", "[1, 2]", "no character card, and no list of sentences"),
        ("wren.txt", "{}", "no character card"),
        ("wren.jsonl", '{"a": 1}\n{"a": 2}', "several JSON values"),
        ("wren.txt", r"{\rtf1\ansi You mend kites.}", "is an RTF document. Save it as plain text"),
        ("wren.pdf", "%PDF-1.7", "is a PDF document"),
        ("wren.charx", "text", "is no character card"),
        ("wren.yaml", "train:\n  lr: 1", "no character card"),
        ("wren.yaml", "name: Wren\ncontext: a: b", "wren.yaml:2: not valid YAML"),
        ("wren.yaml", "name: &a Wren\ncontext: *a", "aliases"),
        ("Modelfile", "FROM llama3.2", "has no SYSTEM text"),
        ("Modelfile", 'FROM a\nSYSTEM """You mend\nkites.', "Modelfile:2: the quotes after SYSTEM are never closed"),
        ("Modelfile", "FROM a\nSYSTEM You mend\nkites.", "Modelfile:3: this is no instruction"),
    ],
    ids=lambda value: str(value)[:16],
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


def sample(name):
    return read_persona(str(SAMPLES / name))


def of_card(tmp_path, **fields):
    (tmp_path / "card.json").write_text(json.dumps({"spec": "chara_card_v3", "data": {"name": "Wren"} | fields}))
    return read_persona(str(tmp_path / "card.json"))


@pytest.mark.parametrize(
    "given",
    [
        *("mira.tx", "mira", "Mira.", "mira.yaml", "mira,txt", "my mira.jsno", "mira stone", "cards", "cards/"),
        *("cards/old mira", "crads/mira", "~/no such mira", "C:\\My cards\\mira", "米拉", "米拉的人设.tx", "a" * 300),
    ],
    ids=lambda given: given[:20],
)
def test_a_mistyped_name_never_becomes_the_persona(tmp_path, monkeypatch, given):
    monkeypatch.chdir(tmp_path)
    Path("cards").mkdir()
    Path("mira stone.txt").write_text("I bake.")
    with pytest.raises(UserError, match=r"no such file|is a folder"):
        read_persona(given)


def test_the_file_that_was_meant_is_named(tmp_path):
    (tmp_path / "mira.txt").write_text("I bake.")
    for typed in ("mira", "mira.tx", "mria.txt"):
        with pytest.raises(UserError, match=r"Did you mean .*/mira\.txt\?"):
            read_persona(str(tmp_path / typed))


@pytest.mark.parametrize(
    "text",
    [
        *(
            "i sail",
            "I sail.",
            "我喜欢猫",
            "性别：女",
            "私は猫が好き",
            "She/her, a baker.",
            "I sell kites at kites.example",
        ),
        *("From Tromso\nShe pilots a ferry.", "You are Mira.\nMira bakes.\n\nScenario: You are in your shop."),
    ],
)
def test_a_sentence_is_the_persona_and_all_of_it_is_the_characters(tmp_path, text):
    (tmp_path / "file").write_text(text)
    for persona in (read_persona(text), read_persona(str(tmp_path / "file"))):
        assert (persona.text, persona.own_text, persona.name) == (text, text, "") and not persona.additions


def test_the_users_lines_and_the_scenarios_you_are_not_the_characters():
    persona = sample("interview-card.json")
    assert persona.own_text == 'You are Solveig.\n[Solveig\'s job= "ferry pilot"]\nI live in Tromso.'
    assert "the user: I am a dentist." in persona.text and "overboard" in persona.text
    assert read_persona(persona.text).own_text == persona.own_text  # as a log's system message has it


@pytest.mark.parametrize(
    ("description", "scenario", "own"),
    [
        ("A pilot.", "You fell in. She has a boat.", "A pilot.\nShe has a boat."),
        ("You mend kites.", "You are in your shop.", "You mend kites.\nScenario: You are in your shop."),
        ("Wren sails. You are a dentist. She never lies to you.", "", "Wren sails.\nShe never lies to you."),
        ("{{user}} is a dentist. He is 30. {{user}} is Wren's son.", "", "the user is Wren's son."),
        ("You: I drill.\nAll day.\n{{char}}: I sail.\nYou: Oh.\n\nShe is 47.", "", "I sail.\nShe is 47."),
    ],
)
def test_whose_a_cards_sentences_are(tmp_path, description, scenario, own):
    assert of_card(tmp_path, description=description, scenario=scenario).own_text == f"You are Wren.\n{own}"


def test_a_card_in_w_plus_plus_keeps_its_lines():
    persona = sample("wpp-card.json")
    assert persona.own_text == persona.text and prose.sentences(persona.text) == persona.text.splitlines()


def test_macros_are_filled_in_the_same_way_on_every_read(tmp_path):
    persona = sample("macro-card.json")
    assert persona.text == "You are Solveig.\nSolveig is a ferry pilot." and persona == sample("macro-card.json")
    assert persona.greeting in ("Morning, User. Mind the gangway.", "Evening, User. Mind the gangway.")
    written = r"{{Original}}{{// {{char}} drilled}}{{COMMENT: a}}{{hidden_key:b}}{{roll:d1}} {{roll:3d1+2}} "
    written += r"{{random:a\,b}} {{pick::{{char}}::{{char}}}} {{reverse:ab}} {{unknown}} {{open"
    assert of_card(tmp_path, description=written).text == "You are Wren.\n1 5 a,b Wren ba {{unknown}} {{open"
    rolled = read_persona(" ".join(f"{{{{roll:{count}d6}}}}" for count in range(1, 7)) + ".").text
    assert rolled.startswith("5 5 12 14 22 ")  # in any process: a stored audit knows its persona by its text


def test_a_cards_examples_and_greetings(tmp_path):
    example = "<START>\n{{user}}: Open?\n{{char}}: Yes, {{user}}.\n<START>\n{{user}}: Alone."
    persona = of_card(tmp_path, description="Kites.", mes_example=example, first_mes="Hi.", alternate_greetings=["Yo."])
    (messages,) = persona.examples
    assert [(each.role, each.text, each.learned) for each in messages] == [
        ("user", "Open?", False),
        ("assistant", "Yes, User.", True),
    ]
    assert (persona.name, persona.greeting, persona.other_greetings) == ("Wren", "Hi.", ("Yo.",))


def test_a_modelfile_gives_its_system_text_and_its_messages(tmp_path):
    assert sample("Modelfile").text == "You are Solveig, a 47-year-old ferry pilot who lives in Tromso."
    lines = ["from ./a.gguf", 'template """{{ .System }}', 'SYSTEM no"""', 'system """', "# Wren", 'Says "hi"."""']
    (tmp_path / "upload").write_text("\r\n".join([*lines, "MESSAGE user Open?", 'MESSAGE assistant "Yes."']))
    persona = read_persona(str(tmp_path / "upload"))
    assert persona.text == '# Wren\nSays "hi".' and [each.text for each in persona.examples[0]] == ["Open?", "Yes."]


def test_text_generation_webuis_yaml_is_known_with_or_without_its_name(tmp_path):
    persona = sample("solveig.yaml")
    assert persona.text.endswith("ferry pilot.\nthe user: Where do you live?\nSolveig: In Tromso.")
    assert (persona.name, persona.greeting) == ("Solveig", "Mind the gangway.") and "Where" not in persona.own_text
    (tmp_path / "upload").write_bytes((SAMPLES / "solveig.yaml").read_bytes())
    assert read_persona(str(tmp_path / "upload")) == persona


@pytest.mark.parametrize(("name", "picture"), [("a.charx", b""), ("upload", b""), ("a.jpg", b"\xff\xd8\xff\xe0")])
def test_charx(tmp_path, name, picture):
    (tmp_path / name).write_bytes(picture)
    with zipfile.ZipFile(tmp_path / name, "a") as archive:
        archive.write(SAMPLES / "lorebook-card.json", "card.json")
    assert read_persona(str(tmp_path / name)) == sample("lorebook-card.json")


@pytest.mark.parametrize("name", ["wren.docx", "upload"])
def test_a_word_document_is_told_what_it_is(cli, tmp_path, name):
    with zipfile.ZipFile(tmp_path / name, "w") as archive:
        archive.writestr("word/document.xml", "<w:t>You mend kites.</w:t>")
    with pytest.raises(UserError, match=r"is a Word document. Save it as plain text \(.txt\).$"):
        read_persona(str(tmp_path / name))
    assert "is a Word document" in cli("show", tmp_path / name)[2]


def test_wrapped_prose_has_the_sentences_of_the_same_prose_on_one_line():
    assert prose.sentences(sample("wrapped.txt").own_text) == [
        *("You live in a small town by the sea.", "Your dog is brown.", "Your car is red.", "Your house is white.")
    ]
    text = "You are Odile Vasseur, who keeps bees above Grenoble. Your son Luc, who is 30, lives in Montreal with "
    text += "Dr. Anna Roy. You were born in 1970. I think that you cannot stand Verdi or Wagner."
    for written in (text, text.lower().replace("dr. ", "")):
        for margin in range(40, 100):
            assert prose.sentences(textwrap.fill(written, margin)) == prose.sentences(written), margin
    chinese = "我住在海边的一个小镇上。我的狗是棕色的，我的车是红色的。我的房子是白色的。"
    assert prose.sentences(textwrap.fill(chinese, 16)) == prose.sentences(chinese)


@pytest.mark.parametrize(
    "text",
    [
        "i like cats\ni have a dog",
        "my favourite band is one that nobody in this town has ever heard of\ni have a dog.",
        "Likes cod\nDislikes fog.",
        "Personality: patient, dry and rather fond of very long silences at sea\nScenario: A shop.",
        "Things that she likes\n- cod\n- chess.",
        "# Solveig the pilot\nshe is 47.",
    ],
)
def test_a_list_is_not_taken_for_wrapped_prose(text):
    assert prose.sentences(text) == text.splitlines()
