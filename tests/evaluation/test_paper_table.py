import re

import pytest

from edu_dist.corpora import LABELS, synthetic
from edu_dist.evaluation.measurement import Measurement
from edu_dist.evaluation.report import Report
from tests.support.builders import write_records, write_referee
from tests.support.harness import edit_json


@pytest.fixture
def files(tmp_path):
    """`new` is better on every row of `ppl`, and a little worse on one row of `f1`."""
    systems = {"base": (3.0, [0.5] * 12), "new_one": (2.0, [0.2] + [0.5] * 11)}
    for name, (loss, f1) in systems.items():
        report = Report(system=name)
        ppl = Measurement(kind="perplexity", definition="", rows=[[loss, 1]] * 12)
        report.add({"ppl": ppl, "f1": Measurement(kind="mean", definition="", rows=f1)}, "same")
        (tmp_path / f"{name}.json").write_text(report.model_dump_json())
    return [tmp_path / f"{name}.json" for name in systems]


@pytest.mark.parametrize(
    ("style", "rows"),
    [
        ("markdown", ["| base | 20.09 | **0.5** |", "| new_one | **7.389**† | 0.475 |"]),
        ("latex", [r"base & 20.09 & \textbf{0.5} \\", r"new\_one & \textbf{7.389}$^\dagger$ & 0.475 \\"]),
        ("terminal", ["base 20.09 [0.5]", "new_one [7.389]† 0.475"]),
        ("csv", ["system,ppl,ppl p,f1,f1 p", "base,20.09,,0.5,"]),
    ],
)
def test_systems_are_rows_with_the_best_and_the_significant_marked(cli, files, style, rows):
    code, out, _ = cli("compare", *files, "--metrics", "PPL,f1", "--format", style)
    assert code == 0 and set(rows) <= {" ".join(line.split()) for line in out.splitlines()}
    assert cli("compare", *files, "--format", style, "--metrics", "ppl", "f1")[1] == out


def test_a_metric_that_none_has_is_refused(cli, files):
    code, _, err = cli("compare", *files, "--metrics", "pppl")
    assert code == 1 and "Did you mean ppl?" in err


def test_no_perplexity_is_the_best_across_tokenizers(cli, files):
    for path in files:
        edit_json(path, instruments={"response_tokens": path.stem})
    out = cli("compare", *files, "--metrics=ppl,f1")[1]
    assert "[0.5]" in out and "7.389" in out and "[7.389]" not in out


def test_a_referees_rate_stands_beside_what_it_makes_of_the_references(cli, tmp_path):
    """This referee finds a contradiction in everything."""
    referee = write_referee(tmp_path / "referee", list(LABELS), favoured="contradiction")
    data = write_records(tmp_path / "data.jsonl", synthetic.dialogues(2, seed=0))
    (tmp_path / "said").write_text('{"reply": "hello"}\n' * len(data.read_text().splitlines()))
    files = [tmp_path / "a.json", tmp_path / "b.json"]
    for path in files:
        out = cli("evaluate", "--data", data, "--replies", tmp_path / "said", "--referee", referee, "--out", path)[1]
    assert re.search(r"contradiction_rate_references +1 ", out)
    assert "the references,1," in cli("compare", *files, "--metrics=contradiction_rate", "--format=csv")[1]
