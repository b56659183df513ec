"""`compare` tests only what was measured alike, and writes any name as text."""

import csv
import json
import shutil

import pytest

from edu_dist.corpora import synthetic
from edu_dist.evaluation import fingerprints
from edu_dist.evaluation.measurement import Measurement
from edu_dist.evaluation.pairing import mismatch
from edu_dist.evaluation.report import Report
from edu_dist.evaluation.tables import render
from edu_dist.export import bundle
from edu_dist.study.design import Cell
from edu_dist.study.tables_and_figures import _estimate
from tests.support.builders import put_in_hub_cache, write_records
from tests.support.harness import ROOT

STORED = ROOT / "tests/fixtures/format-1"
DATA = "--data", STORED / "dialogues.jsonl"


@pytest.fixture
def compare(cli):
    """Returns the metrics that have no test, and the warnings."""

    def run(first, second):
        code, out, err = cli("compare", first, second, "--format=csv")
        assert code == 0, err
        rows = [row for row in csv.DictReader(out.splitlines()) if row["system"] == second.stem]
        return {row["metric"] for row in rows if not row["p (bootstrap)"] and not row["p (t-test)"]}, err

    return run


def test_a_referee_is_known_by_its_weights_and_not_by_its_name(cli, compare, tmp_path):
    referee = shutil.copytree(STORED / "referee", tmp_path / "run/model")
    assert fingerprints.of_judge(str(tmp_path / "run")) == fingerprints.of_judge(str(STORED / "referee"))
    (tmp_path / "said").write_text('{"reply": "hello"}\n' * 9)
    words = "evaluate", *DATA, "--replies", tmp_path / "said", "--referee", referee, "--out"
    cli(*words, tmp_path / "before.json")
    weights = referee / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-4] + b"\x00\x00\x80\x3f")  # its last weight becomes 1
    cli(*words, tmp_path / "after.json")
    untested, warnings = compare(tmp_path / "before.json", tmp_path / "after.json")
    assert untested == {name + of for name in ("c_score", "contradiction_rate") for of in ("", "_references")}
    assert "after was judged by another referee than before, so these have no test" in warnings

    untested, warnings = compare(STORED / "evaluation.json", tmp_path / "after.json")
    assert not {"c_score", "contradiction_rate"} & untested and "a referee with another name" in warnings


@pytest.mark.slow
def test_token_perplexities_of_different_tokenizers_have_no_test(cli, compare, tmp_path):
    other = shutil.copytree(STORED / "models/edu", tmp_path / "other")
    tokenizer = json.loads((other / "tokenizer.json").read_text())
    tokenizer["model"]["max_input_chars_per_word"] = 2  # longer words become unknown
    (other / "tokenizer.json").write_text(json.dumps(tokenizer))
    nli = write_records(tmp_path / "nli", synthetic.inferences(2, seed=0))
    for model in (STORED / "models/edu", other):
        cli("evaluate", model, *DATA, "--nli", nli, "--skip=replies", "--out", tmp_path / f"{model.name}.json")
    untested, warnings = compare(tmp_path / "edu.json", tmp_path / "other.json")
    assert untested == {"ppl", "ppl_d", "ppl_u", "ppl_response_mean", "p_ent", "p_ctd", "delta_p"}
    assert "other has another tokenizer than edu" in warnings

    assert compare(tmp_path / "edu.json", STORED / "evaluation.json")[1] == ""


def test_a_models_own_special_tokens_make_no_other_tokenizer():
    edu, transformer = (bundle.read(STORED / "models" / kind).tokenizer.backend for kind in ("edu", "transformer"))
    assert edu.to_str() != transformer.to_str()
    assert fingerprints.of_tokens(edu, ["two goats."]) == fingerprints.of_tokens(transformer, ["two goats."])


def report(tokens, **instruments):
    made = Report(system="system", instruments=instruments)
    made.add({"ppl": Measurement(kind="perplexity", definition="", rows=[[9, 3], [8, tokens]])}, "examples")
    return made


def test_other_token_counts_are_a_warning_where_the_hashes_show_no_other_tokenizer():
    new = report(4, response_tokens="a")
    assert mismatch("ppl", new, report(4)) is None
    assert mismatch("ppl", new, report(5)) == ("may have another tokenizer", False)
    assert mismatch("ppl", new, report(5, response_tokens="a")) == ("cuts long responses at another length", False)


def test_a_studys_difference_between_tokenizers_has_a_warning(capsys):
    reports = {(name, ("test",)): {0: report(4, response_tokens=name)} for name in ("bert", "gpt2")}
    bert, gpt2 = (Cell(variant=name, scored=("test",), metric="ppl") for name in ("bert", "gpt2"))
    _estimate(reports, bert, bert)
    assert capsys.readouterr().err == ""
    _estimate(reports, gpt2, bert)
    assert "gpt2 has another tokenizer than bert" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("a|b<c>", r"a\textbar{}b\textless{}c\textgreater{}"),
        (r"\~^&%$#_{}", r"\textbackslash{}\textasciitilde{}\textasciicircum{}\&\%\$\#\_\{\}"),
        ("[ours]*", "{[}ours]{*}"),
        ("top-k\n\n--seed", "top-k -{}-seed"),
    ],
)
def test_a_name_is_plain_text_in_latex(name, written):
    table = render([["model", name], [name, "1"]], "latex", labels=1)
    lines = [" ".join(line.split()) for line in table.splitlines()]
    assert (lines[2], lines[4]) == (rf"model & {written} \\", rf"{written} & 1 \\")


def test_a_referee_on_the_hub_is_the_same_as_its_local_copy(tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    put_in_hub_cache(STORED / "referee", tmp_path / "models--someone--referee", "a" * 40)
    assert fingerprints.of_judge("someone/referee") == fingerprints.of_judge(str(STORED / "referee"))
