import json

import pytest

from edu_dist.corpora.containers.source import MAX_LINE_CHARS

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
UTTERANCE = {"history": ["hi"], "candidates": ["no", "la la"]}
MESSAGES = {"system": "i sing.", "user": "hi", "assistant": "la la"}
DECODE = [{"agent_id": index % 2, "text": text} for index, text in enumerate("abcde")]
DNLI_ROWS = [
    {"premise": "i sail", "hypothesis": "hi", "label": "neutral"},
    {"premise": "i sail", "hypothesis": "i swim", "label": "contradiction"},
]
NLI_ROWS = [
    {"premise": '"Go, now', "hypothesis": "None", "label": "entailment"},
    {"premise": "天很冷", "hypothesis": "天很热", "label": "contradiction"},
]


def jsonl(*rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def plain(*turns):
    return [{"persona": [], "history": list(turns[:n]), "response": turns[n]} for n in range(1, len(turns))]


def golden(persona_key):
    row = {"persona": HER_PERSONA, "history": ["你在哪", "我在New York呢"], "response": "好远"}
    return jsonl(TURNS | {"golden_response": ["好 远"], persona_key: HER}), [row]


LAYOUTS = {
    "convai2": (CONVAI2, CONVAI2_ROWS),
    "native": (jsonl(*CONVAI2_ROWS), CONVAI2_ROWS),
    "personaldialog": (jsonl(TURNS), [{"persona": ["性别：男"], "history": ["你在哪"], "response": "我在New York呢"}]),
    "personaldialog-biased": golden("responder_profile"),
    "personaldialog-random": golden("response_profile"),
    "transfertransfo": (
        json.dumps({"train": [{"personality": ["i sing."], "utterances": [UTTERANCE]}], "valid": []}, indent=1),
        CONVAI2_ROWS[2:],
    ),
    "convai2-other": ("1 partner's persona: i sail.\n2 hi\tla la\n", [CONVAI2_ROWS[2] | {"persona": []}]),
    "convai2-none": ("1 hi\tla la\n", [CONVAI2_ROWS[2] | {"persona": []}]),
    "messages": (
        jsonl({"messages": [{"role": role, "content": text} for role, text in MESSAGES.items()]}),
        CONVAI2_ROWS[2:],
    ),
    "dailydialog": ("Hi . __eou__ Yes ? __eou__ Bye . __eou__\n", plain("Hi .", "Yes ?", "Bye .")),
    "dailydialog-parlai": (jsonl({"dialogue": [{"text": "Hi ."}, {"text": "Yes ?"}]}), plain("Hi .", "Yes ?")),
    "lccc": ("1 点 到 吗\t到 了\t好\n", plain("1点到吗", "到了", "好")),
    "lccc-json": (json.dumps([["你 好", "好 的"]], indent=1), plain("你好", "好的")),
    "dnli-text": ("hi</s>i sail</s>neutral\ni swim</s>i sail</s>negative\n", DNLI_ROWS),
    "dnli-json": (
        json.dumps(
            [
                {"sentence1": h, "sentence2": "i sail", "label": x}
                for h, x in [("hi", "neutral"), ("i swim", "negative")]
            ]
        ),
        DNLI_ROWS,
    ),
    "kvpi": (
        "{'constellation': 水瓶座, 'loc': '云南 昆明', 'gender': female} <SEP> 我在北京\t2\t1\ta\t0\tb\t0\n",
        [{"premise": "性别：女 地点：云南 昆明 星座：水瓶座", "hypothesis": "我在北京", "label": "contradiction"}],
    ),
    "decode": (
        jsonl(
            *(
                {"turns": DECODE, "is_contradiction": x, "aggregated_contradiction_indices": [2, 4]}
                for x in (True, False)
            )
        ),
        [
            {"premise": "c", "hypothesis": "e", "label": "contradiction"},
            {"premise": "a c", "hypothesis": "e", "label": "neutral"},
        ],
    ),
    "xnli": ('premise\thypo\tlabel\n"Go, now\tNone\tentailment\n天很冷\t天很热\tcontradictory\n', NLI_ROWS),
    "chinese-labels": ('Text_A,Text_B,Label\n"""Go, now",None,蕴含\n天很冷,天很热,矛盾\n', NLI_ROWS),
    "json-array": (json.dumps(NLI_ROWS, indent=2), NLI_ROWS),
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


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("windows", [False, True])
def test_each_layout_is_recognised_and_read(show, layout, windows):
    text, rows = LAYOUTS[layout]
    code, found, err = show("\ufeff" + text.replace("\n", "\r\n\r\n") if windows else text)
    assert (code, found) == (0, rows)
    assert "every speaker is learned" in err if layout.startswith(("dailydialog", "lccc")) else err == ""


@pytest.mark.parametrize("layout", ["lccc", "kvpi"])
def test_a_spreadsheets_quotes_around_cells_are_not_text(show, layout):
    text, rows = LAYOUTS[layout]
    assert show("".join('"' + line.replace("\t", '"\t"') + '"\n' for line in text.splitlines()))[:2] == (0, rows)


@pytest.mark.parametrize("layout", ["convai2", "tsv"])
def test_a_no_break_space_is_a_space(show, layout):
    text, rows = LAYOUTS[layout]
    assert show(text.replace(" ", "\xa0")) == (0, rows, "")


def test_rows_without_a_label_are_skipped_and_counted(show):
    code, rows, err = show(jsonl(NLI_ROWS[0] | {"label": "-"}, *NLI_ROWS))
    assert (code, rows) == (0, NLI_ROWS)
    assert "skipped 1 row without a label" in err


def test_flags_name_columns_and_labels(show):
    flags = "--columns", "Seg1,seg2,y", "--labels", "1=entailment,0=contradiction"
    assert show('seg1\tseg2\ty\n"Go, now\tNone\t1\n天很冷\t天很热\t0.0\n', *flags) == (0, NLI_ROWS, "")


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
        (jsonl(TURNS) + '{"dialog": [\n', "file:2: not one JSON value"),
        (jsonl(NLI_ROWS[0] | {"label": 0}), "file:1: the label '0' is ambiguous"),
        (jsonl(CONVAI2_ROWS[0], {"history": [], "response": 3}), "file:2: 'response' must be text"),
        ("premise,hypothesis,label\na,b,c,neutral\n", "file:2: the row has 4 columns"),
        ("dear diary\n", "file:1: unknown layout"),
        ("\n\n", "is empty"),
        ("1 a\t" + "b" * MAX_LINE_CHARS, "file:1: the line is longer"),
        ('{"persona": ' + "[" * 100_000, "file:1: the JSON is nested too deeply"),
        (json.dumps([NLI_ROWS[0], {"premise": "a"}], indent=1), "file:7: the row has no 'hypothesis'"),
        ('[{"premise": "a",\n"hypothesis"}]', "file:2: not valid JSON"),
        ("a</s>b</s>positive\na</s>b</s>maybe\n", "file:2: the label 'maybe'"),
        ("seg1\tseg2\tlabel\na\tb\t0\n", "--columns"),
    ],
    ids=range(14),
)
def test_bad_input_gets_one_line_with_file_and_line(show, text, message):
    code, _, err = show(text)
    assert code == 1 and message in err and err.count("\n") == 1
