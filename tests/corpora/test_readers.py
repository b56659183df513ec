import json

import pytest

from edu_dist.corpora.source import MAX_LINE_CHARS

CONVAI2 = """1 your persona: i grow leeks.
2 partner's persona: i sail.
3 your persona: i am tall.
4 __SILENCE__\thello .
5 what do you grow ?\tleeks .\t\tturnips .|leeks .
1 your persona: i sing.
2 hi\tla la
"""
CONVAI2_ROWS = [
    {"persona": ["i grow leeks.", "i am tall."], "history": [""], "response": "hello ."},
    {
        "persona": ["i grow leeks.", "i am tall."],
        "history": ["", "hello .", "what do you grow ?"],
        "response": "leeks .",
    },
    {"persona": ["i sing."], "history": ["hi"], "response": "la la"},
]
HER = {"tag": ["旅行;猫"], "loc": "云南 昆明", "gender": "female"}
HIM = {"tag": "", "loc": "", "gender": "male"}
HER_PERSONA = ["性别：女", "地点：云南 昆明", "兴趣：旅行，猫"]
TURNS = {"dialog": [["你 在 哪"], ["我 在 New York 呢"]], "profile": [HER, HIM], "uid": [0, 1]}
NLI_ROWS = [
    {"premise": '"Go, now', "hypothesis": "None", "label": "entailment"},
    {"premise": "天很冷", "hypothesis": "天很热", "label": "contradiction"},
]


def jsonl(*rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def golden(persona_key):
    row = {"persona": HER_PERSONA, "history": ["你在哪", "我在New York呢"], "response": "好远"}
    return jsonl(TURNS | {"golden_response": ["好 远"], persona_key: HER}), [row]


LAYOUTS = {
    "convai2": (CONVAI2, CONVAI2_ROWS),
    "native": (jsonl(*CONVAI2_ROWS), CONVAI2_ROWS),
    "personaldialog": (jsonl(TURNS), [{"persona": ["性别：男"], "history": ["你在哪"], "response": "我在New York呢"}]),
    "personaldialog-biased": golden("responder_profile"),
    "personaldialog-random": golden("response_profile"),
    "native-nli": (jsonl(*NLI_ROWS), NLI_ROWS),
    "mnli": (
        jsonl(*({"sentence1": r["premise"], "sentence2": r["hypothesis"], "gold_label": r["label"]} for r in NLI_ROWS)),
        NLI_ROWS,
    ),
    "tsv": ('sentence1\tsentence2\tgold_label\n"Go, now\tNone\tentailment\n天很冷\t天很热\tcontradiction\n', NLI_ROWS),
    "csv": (
        'My set\nPremise;Hypothesis;Label\n"""Go, now";None;Entailment\n;;\n天很冷;天很热;contradiction\n',
        NLI_ROWS,
    ),
}


@pytest.fixture
def show(cli, tmp_path):
    def run(content, *flags):
        (tmp_path / "file").write_bytes(content if isinstance(content, bytes) else content.encode())
        code, out, err = cli("show", tmp_path / "file", *flags)
        return code, [json.loads(line) for line in out.splitlines()], err

    return run


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("windows", [False, True])
def test_each_layout_is_recognised_and_read(show, layout, windows):
    text, rows = LAYOUTS[layout]
    assert show("\ufeff" + text.replace("\n", "\r\n\r\n") if windows else text) == (0, rows, "")


def test_rows_without_a_label_are_skipped_and_counted(show):
    code, rows, err = show(jsonl(NLI_ROWS[0] | {"label": "-"}, *NLI_ROWS))
    assert (code, rows) == (0, NLI_ROWS)
    assert "skipped 1 row without a label" in err


def test_another_encoding_is_named_and_never_guessed(show):
    content = jsonl(*NLI_ROWS).encode("gb18030")
    code, _, err = show(content)
    assert code == 1 and "file:2:" in err and "--encoding" in err
    assert show(content, "--encoding", "gb18030") == (0, NLI_ROWS, "")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CONVAI2 + "3 no tab here\n", "file:8: expected a persona sentence"),
        (jsonl(TURNS, TURNS | {"uid": [0, 2]}), "file:2: 'uid' must count"),
        (jsonl(TURNS) + '{"dialog": [\n', "file:2: not one JSON object"),
        (jsonl(NLI_ROWS[0] | {"label": 0}), "file:1: the label '0' is ambiguous"),
        (jsonl(CONVAI2_ROWS[0], {"persona": [], "history": []}), "file:2: the row has no 'response'"),
        ("premise,hypothesis,label\na,b,c,neutral\n", "file:2: the row has 4 columns"),
        ("dear diary\n", "file:1: unknown layout"),
        ("\n\n", "is empty"),
        ("1 a\t" + "b" * MAX_LINE_CHARS, "file:1: the line is longer"),
        ('{"persona": ' + "[" * 100_000, "file:1: the JSON is nested too deeply"),
    ],
    ids=range(10),
)
def test_bad_input_gets_one_line_with_file_and_line(show, text, message):
    code, _, err = show(text)
    assert code == 1 and message in err and err.count("\n") == 1
