import csv
import json

import pytest

from edu_dist.corpora import synthetic
from tests.support.builders import write_jsonl, write_records

DIALOGUES = list(synthetic.dialogues(10, seed=0))


@pytest.fixture
def export(cli, tmp_path):
    def run(*flags):
        count = sum(len(dialogue.pairs) for dialogue in DIALOGUES)
        systems = [
            write_jsonl(tmp_path / name, [{"reply": text}] * count) for name, text in [("good", "好"), ("bad", "=1+1")]
        ]
        data = write_records(tmp_path / "data", DIALOGUES)
        assert (
            cli("ratings", "export", "--data", data, "--replies", *systems, "--out", tmp_path / "out", *flags)[0] == 0
        )
        text = (tmp_path / "out/sheet.csv").read_text(encoding="utf-8-sig")
        assert "bad" not in text
        return list(csv.DictReader(text.splitlines()))

    return run


@pytest.fixture
def report(cli, tmp_path):
    def run(*sheets):
        for index, rows in enumerate(sheets):  # as a spreadsheet in Europe saves them, sorted and with a title
            with (tmp_path / f"rater{index}.csv").open("w", encoding="utf-8-sig", newline="") as stream:
                lines = [["Ratings"], map(str.title, rows[0]), *(row.values() for row in rows[::-1]), [""] * 7]
                csv.writer(stream, delimiter=";").writerows(lines)
        code, out, err = cli("ratings", "report", tmp_path / "rater*.csv", "--key", tmp_path / "out/key.json", "--json")
        return err if code else json.loads(out)["systems"]

    return run


def test_scores_come_back_to_their_systems(export, report):
    rows = export("--cases", "4")
    assert sorted(row["reply"] for row in rows) == ["'=1+1"] * 4 + ["好"] * 4
    good = [row["id"] for row in rows if row["reply"] == "好"]

    def sheet(fluencies):
        fluency = dict(zip(good, fluencies, strict=True))
        rest = {"informativeness": "3,0", "relevance": " ２"}
        return [
            r | rest | {"fluency": fluency.get(r["id"], 1), "consistency": "+1" if r["id"] in good else "−1"}
            for r in rows
        ]

    found = report(sheet([5, 5, 4, 4]), sheet([5, 5, 4, 5]))
    assert found["good"]["fluency"]["mean"] == 37 / 8
    assert found["good"]["fluency"]["fleiss_kappa"] == pytest.approx((3 / 4 - 34 / 64) / (1 - 34 / 64))
    assert found["bad"]["consistency"] == {"mean": -1, "shares": {"1": 0, "0": 0, "-1": 1}, "fleiss_kappa": None}
    assert "fluency is '6', and must be one of 1, 2, 3, 4, 5" in report(sheet([5, 5, 4, 6]))
    assert "lacks 1 of its 8 rows" in report(sheet([5, 5, 4, 4])[1:])


def test_pairs_have_long_contexts_and_shuffled_sides(export, report):
    rows = export("--protocol", "cvae-t")
    assert all(row["context"].count(" / ") >= 2 for row in rows) and {row["a"] for row in rows} == {"好", "'=1+1"}
    found = report([row | {"coherence": "A" if row["a"] == "好" else "b", "informativeness": "Tie"} for row in rows])
    assert found["good"]["coherence"]["shares"] == {"win": 1, "tie": 0, "lose": 0}
    assert found["bad"]["coherence"]["shares"]["lose"] == found["bad"]["informativeness"]["shares"]["tie"] == 1


def test_max_examples_takes_replies_to_the_first_examples_alone(cli, tmp_path):
    replies = write_jsonl(tmp_path / "system.jsonl", [{"reply": "hi"}] * 3)
    flags = "--data", write_records(tmp_path / "data", DIALOGUES), "--replies", replies, "--out", tmp_path / "out"
    assert cli("ratings", "export", *flags)[0] == 1
    code, out, _ = cli("ratings", "export", *flags, "--max-examples=3")
    assert code == 0 and "3 cases" in out
