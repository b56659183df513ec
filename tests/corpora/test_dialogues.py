"""Dialogues as people keep them: each spelling, in each container."""

import csv
import gzip
import json
import tracemalloc

import pyarrow
import pytest
from pyarrow import parquet

from edu_dist.common.errors import UserError
from edu_dist.corpora import Options, Source, read
from edu_dist.corpora.containers import jsontext, source

BEES, KITES = ["i keep bees."], ["i fly kites.", 'i\'m "tall".']
Q, A, Q2, A2 = "any hobbies?", "beekeeping.", "and in winter?", "they sleep."


def example(persona, *turns):
    return {"persona": persona, "history": list(turns[:-1]), "response": turns[-1]}


def said(*turns, speaker="role", text="content"):
    return [{speaker: who, text: what} for who, what in turns]


def jsonl(*rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


CHAT = said(("user", Q), ("assistant", A))
LONG_CHAT = CHAT + said(("user", Q2), ("assistant", A2))
NAMED = said(("Ann", Q), ("Bo", A), ("Ann", Q2), speaker="speaker", text="utterance")
ONE, BARE = [example(BEES, Q, A)], [example([], Q, A)]
TWO = [*ONE, example(BEES, Q, A, Q2, A2)]
BOTH_SIDES = [*ONE, example(KITES, Q, A, Q2)]
LAYOUTS = {
    "system field": ([{"system": BEES[0], "messages": LONG_CHAT}], TWO),
    "persona twice": ([{"persona": BEES, "messages": said(("developer", BEES[0])) + CHAT}], ONE),
    "sharegpt": (
        [{"conversations": said(("system", BEES[0]), ("Human", Q), ("GPT", A), speaker="from", text="value")}],
        ONE,
    ),
    "parts": (
        [{"messages": said(("user", [{"type": "text", "text": Q}]), ("bot", [{"type": "text", "text": A}] * 2))}],
        [example([], Q, f"{A}\n{A}")],
    ),
    "object of lists": ([{"conversation": {"role": ["user", "assistant"], "content": [Q, A]}}], BARE),
    "pairs of turns": ([{"system": BEES[0], "turns": [[Q, A], [Q2, A2]]}], TWO),
    "objects of pairs": ([{"conversation": [{"human": Q, "assistant": A}]}], BARE),
    "one persona, no names": ([{"personas": BEES, "dialog": [Q, A]}], ONE),
    "a persona each": ([{"personas": [KITES, BEES], "dialog": [Q, A, Q2]}], BOTH_SIDES),
    "the second speaker opens": (
        [
            {
                "personas": [BEES, KITES],
                "dialog": said(("Speaker 2", Q), ("Speaker 1", A), ("Speaker 2", Q2), speaker="id"),
            }
        ],
        BOTH_SIDES,
    ),
    "personas by name": ([{"personas": {"Bo": BEES, "Ann": KITES}, "turns": NAMED}], BOTH_SIDES),
    "speakers beside": (
        [{"persona1": BEES, "persona2": KITES, "dialogue": [Q, A, Q2], "speaker": [1, 0, 1]}],
        BOTH_SIDES,
    ),
    "prefixes": ([{"persona_a": KITES, "persona_b": BEES, "dialogue": [f"A: {Q}", f"B: {A}", f"A: {Q2}"]}], BOTH_SIDES),
    "transcript": (
        [
            {
                "user 1 personas": "\n".join(KITES),
                "user 2 personas": BEES[0],
                "Best Generated Conversation": f"User 1: {Q}\nUser 2: {A}\nUser 1: {Q2}\nat 7:30",
            }
        ],
        [*ONE, example(KITES, Q, A, f"{Q2}\nat 7:30")],
    ),
    "numbered turns": (
        [{"turns": said((0, Q), (1, A), (2, Q2), speaker="id"), "personas": [KITES, BEES]}],
        BOTH_SIDES,
    ),
    "turns and a response": ([{"bot_persona": BEES, "dialog": [Q, A, Q2], "response": A2}], TWO[1:]),
    "alpaca": ([{"system": BEES[0], "history": [[Q, A]], "instruction": Q2, "input": "", "output": A2}], TWO),
    "alpaca's input": ([{"instruction": Q, "input": Q2, "output": A}], [example([], f"{Q}\n{Q2}", A)]),
    "growing pairs": (
        [
            {"system": BEES[0], "history": [], "query": Q, "response": A},
            {"system": BEES[0], "history": [[Q, A]], "query": Q2, "response": A2},
        ],
        TWO,
    ),
    "query beside history": ([{"persona": BEES, "history": [Q, A], "query": Q2, "response": A2}], TWO[1:]),
    "completion": ([{"prompt": Q, "completion": "[laughs] no [sighs]"}], [example([], Q, "[laughs] no [sighs]")]),
    "messages as prompt": (
        [{"prompt": said(("system", BEES[0])) + LONG_CHAT[:3], "completion": LONG_CHAT[3:]}],
        TWO[1:],
    ),
    "context": ([{"Persona": BEES[0], "Context": Q, "Response": A}], ONE),
    "context list": ([{"persona": KITES, "context": [Q, A, Q2], "response": A2}], [example(KITES, Q, A, Q2, A2)]),
    "pairs with an id": (
        [{"dialog_id": "a", "persona": BEES, "query": q, "answer": a} for q, a in [(Q, A), (Q2, A2)]],
        TWO,
    ),
    "hub personachat": (
        [{"personality": BEES, "history": ["__ SILENCE __"], "candidates": ["no", A], "conv_id": 0}],
        [example(BEES, "", A)],
    ),
    "turn rows": (
        [{"conversation_id": 1} | turn for turn in said(("system", BEES[0])) + LONG_CHAT]
        + [{"conversation_id": 2} | turn for turn in CHAT],
        TWO + BARE,
    ),
    "turn rows out of order": (
        [
            {"dialogue": "d1", "id": place, "turn": place, "persona": [KITES, BEES][place % 2]} | NAMED[place]
            for place in (2, 0, 1)
        ],
        BOTH_SIDES,
    ),
    "lccc": (
        [{"dialog": ["几 点 见 ？", "晚 上 1 1 点 K T V", "6 6 6"]}],
        [example([], "几点见？", "晚上11点KTV"), example([], "几点见？", "晚上11点KTV", "666")],
    ),
}


def as_table(rows, path, spell, **dialect):
    with path.open("w", newline="", encoding="utf-8-sig") as stream:
        cells = [[spell(cell) if isinstance(cell, list | dict) else cell for cell in row.values()] for row in rows]
        csv.writer(stream, **dialect).writerows([["Conversations"], [], list(rows[0]), *cells])


CONTAINERS = {
    "lines": lambda rows, path: path.write_text(jsonl(*rows)),
    "array": lambda rows, path: path.write_text(json.dumps(rows, indent=1)),
    "csv of json": lambda rows, path: as_table(rows, path, json.dumps),
    "csv of python": lambda rows, path: as_table(rows, path, repr, delimiter=";"),
    "parquet": lambda rows, path: parquet.write_table(pyarrow.Table.from_pylist(rows), path),
    "tsv": lambda rows, path: as_table(rows, path, json.dumps, delimiter="\t"),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("container", CONTAINERS)
def test_each_layout_in_each_container(tmp_path, layout, container):
    rows, expected = LAYOUTS[layout]
    CONTAINERS[container](rows, tmp_path / "file")
    file = Source(tmp_path / "file")
    dialogues = list(read(file))
    assert [each for dialogue in dialogues for each in dialogue.examples()] == expected
    assert len(dialogues) == (2 if layout == "turn rows" else 1)
    assert not file.tally.skipped and not file.tally.unused


def test_numpys_lists_have_no_commas(show):
    table = f"persona,history,response\n\"['i keep bees.']\",\"['{Q}' '{A}'\n '{Q2}']\",{A2}\n"
    assert show(table) == (0, TWO[1:], "")


def test_quotes_that_no_program_added_to_a_tsv_are_text(show):
    _, rows, _ = show('query\tresponse\n"hi"\t"go, now\nwhy\tstop"\n')
    assert rows == [example([], '"hi"', '"go, now'), example([], "why", 'stop"')]


@pytest.mark.parametrize(
    ("row", "responder", "speakers", "replies"),
    [
        ({"messages": said(("assistant", A), ("user", Q), ("human", Q2), ("gpt", A2))}, "", [1, 0, 0, 1], [0, 3]),
        ({"messages": said(("Ann", Q), ("Ann", Q2), ("Bo", A), ("Cy", A2))}, "", [0, 0, 1, 2], [1, 2, 3]),
        ({"messages": said(("Ann", Q), ("Bo", A), ("Ann", Q2), ("Bo", A2))}, "ann", [0, 1, 0, 1], [2]),
        ({"messages": said(("user", Q), ("Bo", A), ("user", Q2))}, "", [0, 1, 0], [1]),
        ({"turns": said(("USER", Q), ("SYSTEM", A))}, "system", [0, 1], [1]),
        ({"dialog": [Q, A, "", A2]}, "", [0, 1, 0, 1], [1, 3]),
        ({"history": said(("user", Q), ("user", Q2)), "response": A}, "", [0, 0, 1], [2]),
    ],
)
def test_who_speaks_and_who_responds(tmp_path, row, responder, speakers, replies):
    (tmp_path / "file").write_text(jsonl(row))
    (dialogue,) = read(Source(tmp_path / "file", Options(responder=responder)))
    assert ([each.speaker for each in dialogue.spoken], [pair.turn for pair in dialogue.pairs]) == (speakers, replies)


def test_one_persona_is_the_chosen_responders(show):
    assert show(jsonl({"persona": KITES, "turns": NAMED}), "--responder", "Ann") == (0, BOTH_SIDES[1:], "")


TOOLS = [
    {"role": "assistant", "content": None, "tool_calls": [{"function": {"name": "sky"}}]},
    {"role": "tool", "content": "dry"},
    {"role": "assistant", "content": [{"type": "tool_use", "name": "sky"}]},
    {"role": "user", "content": [{"type": "tool_result", "content": "dry"}]},
]
AFTER_TOOL = "1 response after a tool's result, except for a chat model that reads the result"
SECOND = [example([], Q, A, Q2, A2)]


@pytest.mark.parametrize(
    ("rows", "expected", "report"),
    [
        ([{"messages": [CHAT[0], CHAT[1] | {"weight": 0}, *LONG_CHAT[2:]]}], SECOND, "1 response with weight 0"),
        ([{"messages": LONG_CHAT, "label": False}], BARE, "1 response labelled false"),
        (
            [{"query": Q, "response": A, "label": "False"}, {"history": [[Q, A]], "query": Q2, "response": A2}],
            SECOND,
            "1 response labelled false",
        ),
        ([{"messages": [CHAT[0], *TOOLS, CHAT[1]]}], [], AFTER_TOOL),
        ([{"messages": [CHAT[0], *TOOLS, *LONG_CHAT[1:]]}], SECOND, AFTER_TOOL),
        (
            [{"messages": said(("user", Q), ("assistant", f"<think>\nbees?\n</think>\n\n{A}"))}],
            BARE,
            "1 block of reasoning",
        ),
        ([{"messages": CHAT + said(("user", Q), ("bot", "")) * 2}], BARE, "2 rows without a response"),
        (
            [{"prompt": Q}, {"prompt": Q, "completion": None}, {"prompt": Q, "completion": A}],
            BARE,
            "2 rows without a response",
        ),
        ([{"messages": None}, {"messages": CHAT}], BARE, "1 row without a response"),
    ],
)
def test_what_is_not_learned_is_counted(show, tmp_path, rows, expected, report):
    assert show(jsonl(*rows)) == (0, expected, f"{tmp_path / 'file'}: skipped {report}\n")


def test_an_empty_user_turn_is_an_empty_query(show):
    _, rows, _ = show(jsonl({"messages": CHAT + said(("user", ""), ("assistant", A2))}))
    assert rows == [*BARE, example([], Q, A, "", A2)]


def test_a_responder_who_never_speaks_is_reported(show):
    assert "the --responder, cy, does not speak" in show(jsonl({"turns": NAMED}), "--responder", "Cy")[2]


def test_unused_text_is_named_once(show):
    turns = [turn | {"mood": "calm"} for turn in CHAT]
    row = {
        "id": "a1",
        "score": "0.5",
        "card": "i sing.",
        "user_persona": KITES,
        "init_personas": [BEES],
        "turns": turns,
    }
    code, rows, err = show(jsonl(row, row))
    assert (code, rows, err.count("\n")) == (0, BARE * 2, 1)
    assert "'turns.mood', 'user_persona', 'card', 'init_personas' is not used" in err


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        (f"Card,Ask,Best Answer\n{BEES[0]},{Q},{A}\n", "persona=card,query=ask,response=Best Answer"),
        (
            jsonl({"bio": BEES, "log": said(("user", Q), ("bot", A), speaker="w", text="t")}),
            "persona=bio,turns=log,role=w,text=t",
        ),
        (f"n,w,t\n7,system,{BEES[0]}\n7,user,{Q}\n7,bot,{A}\n", "conversation_id=n,speaker=w,text=t"),
        (f"system,premise,hypothesis\n{BEES[0]},{Q},{A}\n", "query=premise,response=hypothesis"),
    ],
)
def test_columns_names_dialogue_fields(show, text, columns):
    assert show(text, "--columns", columns) == (0, ONE, "")


def test_columns_names_a_part_of_an_nli_table(show):
    _, rows, _ = show("premise,hypothesis,y\na,b,neutral\n", "--columns", "label=y")
    assert rows == [{"premise": "a", "hypothesis": "b", "label": "neutral"}]


@pytest.mark.parametrize("columns", ["answr=a", "response=", "response=a,b,c", "a,b"])
def test_columns_that_mean_nothing_are_refused(show, columns):
    code, _, err = show(jsonl({"messages": CHAT}), "--columns", columns)
    assert code == 1 and "argument --columns" in err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            jsonl({"问": "你好", "答": "好"}),
            "file:1: unknown layout, with the fields '问', '答'. Say what they hold with --columns",
        ),
        ("Notes\n问,答\n你好,好\n", "file:2: unknown layout, with the columns '问', '答'"),
        (jsonl({"prompt": Q, "best": A}), "file:1: unknown layout, with the fields 'prompt', 'best'"),
        (jsonl({"history": [Q], "response": ["你好", "好"]}), "file:1: 'response' holds 2 texts"),
        (jsonl({"messages": said(("user", {"文": "你好"}))}), 'must be text, not {"文": "你好"}'),
        (jsonl({"messages": CHAT}, {"chat": CHAT}), "file:2: the row has no turns"),
        (jsonl({"messages": [{"role": "user", "body": Q}]}), "--columns text=NAME"),
        (jsonl({"messages": [CHAT[0], A]}), "file:1: some turns name their speaker"),
        ("history,response\n\"['a', b, 'c']\",d\n", "file:2: 'history' looks like a list"),
        ("conv_id,role,text\n1,user,a\n2,user,b\n1,bot,c\n", "file:4: conversation '1' goes on after another"),
        ('query\tresponse\n"a"\tb\nc\nd\te\n', "file:3: the row has 1 columns"),
        ("premise,hypothesis\na,b\n", "no 'label' among 'premise', 'hypothesis'. Name the three with --columns"),
        ("query,response\na\0,b\n", "file:2: the line holds a NUL character. Remove it"),
    ],
    ids=range(13),
)
def test_a_refusal_names_the_line_and_the_cause(show, text, message):
    code, _, err = show(text)
    assert code == 1 and message in err and err.count("\n") == 1


@pytest.mark.parametrize("suffix", ["0.7", "banana", "train"])
def test_a_suffix_on_a_file_without_splits_is_refused(cli, tmp_path, suffix):
    (tmp_path / "train.txt").write_text("1 hi\tla la\n")
    code, out, err = cli("show", f"{tmp_path}/train.txt:{suffix}")
    assert (code, out) == (1, "") and f"':{suffix}' means nothing" in err


def test_a_document_with_splits_takes_a_suffix(cli, tmp_path):
    (tmp_path / "all.json").write_text(json.dumps({"train": [[Q2, A2]], "valid": [[Q, A]]}))
    assert cli("show", f"{tmp_path}/all.json:valid")[:2] == (0, jsonl(*BARE))


def test_an_oversized_document_is_refused_without_being_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(jsontext, "MAX_DOCUMENT_CHARS", 10_000_000)
    (tmp_path / "big.gz").write_bytes(gzip.compress(b"[" + b'["a", "b"],' * 1_000_000, 1))
    tracemalloc.start()
    try:
        with pytest.raises(UserError, match="may have 10,000,000 characters"):
            list(read(Source(tmp_path / "big.gz")))
        assert tracemalloc.get_traced_memory()[1] < 3_000_000
    finally:
        tracemalloc.stop()


def test_endless_blank_lines_are_refused(show, monkeypatch):
    monkeypatch.setattr(source, "MAX_BLANK_LINES", 100)
    assert "file:101: more than 100 blank lines" in show("\n" * 1000)[2]
