"""`show --model`: from a file to the text that a model reads."""

import json
import os
import pty
import subprocess

import pytest

from edu_dist.export import bundle
from edu_dist.serving.requests import ChatRequest
from tests.support.builders import write_jsonl
from tests.support.harness import EDU_DIST, environment

CARD = "Name: Wren\n\nLikes:\n  - wind\n  - tea"


def said(*turns):
    return [{"role": role, "content": text} for role, text in turns]


def chatml(*turns):
    return "\n".join(f"<|im_start|>{role}\n{text}<|im_end|>" for role, text in turns)


@pytest.fixture
def shown(cli, llama, tmp_path):
    """Each sequence and its learned parts. They are the same from the file and from its shards."""

    def run(*rows, settings=()):
        data = write_jsonl(tmp_path / "data.jsonl", rows)
        code, out, err = cli("show", data, "--model", llama, *settings)
        assert code == 0, err
        assert cli("prepare", "--train", data, "--valid", data, "--out", tmp_path / "shards")[0] == 0
        assert cli("show", f"{tmp_path / 'shards'}:train", "--model", llama, *settings)[1] == out
        lines = map(json.loads, out.splitlines())
        return [
            (each["text"], [each["text"][slice(*span)].removesuffix("<|im_end|>") for span in each["learned"]])
            for each in lines
        ]

    return run


HELLO = ("user", "Hello."), ("assistant", "Hm.")


@pytest.mark.parametrize(
    "row",
    [
        {"messages": said(("system", CARD), *HELLO)},
        {"system": CARD, "messages": said(*HELLO)},
        {"persona": CARD, "messages": said(("developer", CARD), *HELLO)},
        {"bot_persona": CARD, "messages": said(*HELLO)},
        {"system": CARD, "prompt": "Hello.", "completion": "Hm."},
        {"persona": CARD, "history": ["Hello."], "response": "Hm."},
    ],
)
def test_a_persona_keeps_its_blank_lines_and_indents(shown, row):
    assert shown(row) == [(chatml(("system", CARD), *HELLO), ["Hm."])]


def test_a_later_system_message_stays_where_it_is(shown):
    turns = [("system", "I mend kites."), ("system", "It is morning."), *HELLO, ("system", "It is night."), *HELLO]
    assert shown({"messages": said(*turns)}) == [(chatml(*turns), ["Hm.", "Hm."])]


def test_rows_that_continue_one_another_are_one_sequence(shown):
    rows = [{"system": CARD, "history": [["Hello.", "Hm."]] * n, "query": "Hello.", "response": "Hm."} for n in (0, 1)]
    assert shown(*rows) == [(chatml(("system", CARD), *HELLO, *HELLO), ["Hm.", "Hm."])]


def test_in_a_group_each_responder_is_told_who_else_speaks(shown):
    turns = [{"speaker": name, "text": text} for name, text in [("Pell", "My oar?"), ("Odo", "Me."), ("Wren", "Odo!")]]
    odos, wrens = shown({"personas": {"Wren": ["I mend."], "Odo": ["I bake."]}, "messages": turns})
    assert odos == (chatml(("system", "I bake."), ("user", "Pell: My oar?"), ("assistant", "Me.")), ["Me."])
    assert wrens[0] == chatml(
        ("system", "I mend."), ("user", "Pell: My oar?"), ("user", "Odo: Me."), ("assistant", "Odo!")
    )


def test_an_assistant_that_plays_several_characters_is_told_which_is_to_speak(shown):
    turns = said(("user", "You two?"), ("assistant", "Kites."), ("assistant", "Bread."))
    named = [turn | {"name": name} for turn, name in zip(turns, ["Pell", "Wren", "Odo"], strict=True)]
    expected = chatml(("user", "Pell: You two?"), ("assistant", "Wren: Kites."), ("assistant", "Odo: Bread."))
    assert shown({"messages": named}) == [(expected, [" Kites.", " Bread."])]


def test_a_tools_result_stands_before_the_reply_that_rests_on_it(shown):
    call = {
        "role": "assistant",
        "content": None,
        "tool_calls": [{"id": "a", "function": {"name": "sky", "arguments": "{}"}}],
    }
    turns = [("user", "Rain?"), ("tool", "dry"), ("assistant", "No.")]
    assert shown({"messages": [*said(turns[0]), call, *said(*turns[1:])]}) == [(chatml(*turns), ["No."])]


def test_settings_apply(shown):
    template = "model.chat_template={{ mood }}{% for each in messages %}{{ each.content }}<|im_end|>{% endfor %}"
    settings = [template, "model.template_args={mood: calm}"]
    assert shown({"messages": said(*HELLO)}, settings=settings) == [("calmHello.<|im_end|>Hm.<|im_end|>", ["Hm."])]


@pytest.mark.slow
def test_a_terminal_gets_colour_and_none_of_the_texts_own_escapes(llama, tmp_path):
    data = write_jsonl(tmp_path / "data.jsonl", [{"prompt": "[red]\x1b[2JHello.", "completion": "Hm."}])
    ours, theirs = pty.openpty()
    variables = {name: value for name, value in environment(TERM="xterm").items() if name != "NO_COLOR"}
    subprocess.run([*EDU_DIST, "show", data, "--model", llama], stdout=theirs, env=variables, check=True)
    os.close(theirs)
    out = os.read(ours, 9999).decode()
    os.close(ours)
    assert "\x1b[1;32mHm.<|im_end|>\x1b[0m" in out and "[red]\ufffd[2JHello." in out


def test_the_endpoint_gives_a_template_the_prompt_that_training_does(shown, llama):
    turns = said(("system", CARD), *HELLO, ("system", "It is night."), *HELLO)
    turns[-2]["name"] = "Pell"
    ((text, _),) = shown({"messages": turns})
    loaded = bundle.load(str(llama))
    (row,) = loaded.rows([ChatRequest.parse(json.dumps({"model": "m", "messages": turns[:-1]}).encode()).example()])
    assert loaded.model.truncation.template.source.decode(row.prompt) + "Hm.<|im_end|>" == text and "Pell: " in text
