import csv
import json
import math
import re
import signal
import statistics
import subprocess

import numpy as np
import psutil
import pytest

from edu_dist.cli import verb_parser
from edu_dist.common.errors import UserError
from edu_dist.corpora import synthetic
from edu_dist.evaluation.measurement import Measurement
from edu_dist.evaluation.report import Report
from edu_dist.study import design
from edu_dist.study.commands import Command
from edu_dist.study.runner import Runner
from edu_dist.study.tables_and_figures import estimate
from edu_dist.sweep.launch import ResourceRequest
from tests.support.builders import write_records
from tests.support.harness import EDU_DIST, environment

STUDY = [*EDU_DIST, "study"]
FILE = """\
format_version: 1
seeds: [0, 1]
inputs: {data: dialogues.jsonl, nli: nli.jsonl, backbone: bert}
shards:
  all: --train $data --valid $data --nli $nli --tokenizer $backbone
settings: model.backbone=$backbone train.max_steps=4 train.warmup_epochs=0 valid.samples=0
variants:
  edu: {recipe: bob-tiny, shards: all, label: =EDU_1}
  ed: {recipe: bob-tiny, shards: all, settings: model.stacks=ED, seeds: [1]}
evaluations:
  test: --data $data --skip replies
tables:
  plain: {title: Both, scored: test, rows: [edu, ed], columns: [ppl, ppl_u]}
  paired: {title: Against E + D, scored: test, rows: [edu], columns: [ppl], against: ed}
figures:
  curve: {title: $x_, scored: test, metrics: [ppl], x_label: stacks, lines: {all: {2: ed, 3: edu}}}
examples:
  said: {title: Replies, data: $data, count: 1, variants: [edu]}
caveats:
  - {variants: edu, metrics: ppl*, reason: another U.}
"""
WITH_PAPER = FILE.replace("[edu, ed]", "[{variant: edu, paper: 7.8 -}, {variant: ed, paper: 31.7 -}]")


@pytest.fixture
def study(tmp_path):
    (tmp_path / "study.yaml").write_text(FILE)
    return tmp_path / "study.yaml"


@pytest.mark.slow
def test_a_stopped_study_goes_on_to_its_tables_and_then_repeats_no_work(isolated, study, bert, tmp_path):
    write_records(tmp_path / "my dialogues.jsonl", synthetic.dialogues(4, seed=0))
    write_records(tmp_path / "nli.jsonl", synthetic.inferences(6, seed=0))
    study.write_text(WITH_PAPER)
    command, out = [*STUDY, study, f"backbone={bert}", "data=my dialogues.jsonl", "--out=out"], tmp_path / "out"
    with isolated(*command) as job:
        job.until(lambda: any(out.glob("variants/*/trials/*/run.json")))
        psutil.Process(job.process.pid).children()[0].send_signal(signal.SIGINT)
        assert job.wait() == 75 and not (out / "tables").exists(), job.output
    with isolated(*command) as job:
        job.succeeds()
    assert json.loads((tmp_path / "network.json").read_text())["unroutable"] == 0

    def validated(variant):  # the test data is the validation data
        return [json.loads(path.read_text())["valid_ppl"] for path in sorted(out.glob(f"*/{variant}/*/*/result.json"))]

    def table(name):
        rows = csv.DictReader((out / f"tables/{name}.csv").read_text().splitlines())
        return {(row["model"], row["column"], int(row["seeds"])): float(row["value"]) for row in rows}

    edu, (ed,) = validated("edu"), validated("ed")
    mean = statistics.mean(edu)
    expected = {("'=EDU_1", "ppl", 2): mean, ("'=EDU_1", "ppl_u", 2): mean, ("ed", "ppl", 1): ed}
    assert edu[0] != edu[1] and table("plain") == pytest.approx(expected, rel=5e-3)
    assert table("paired") == {("'=EDU_1", "ppl", 1): pytest.approx(edu[1] - ed, abs=5e-3 * ed)}
    assert re.search(r"=EDU\\_1 +& +2 &", (out / "tables/plain.tex").read_text())
    page = (out / "tables/plain.md").read_text()
    assert re.search(r"\(7.8 a\) \|.*\n.*\(31.7\) \| +– \|", page) and "a: another U." in page
    assert "reference" in (out / "tables/said.md").read_text()
    assert (out / "figures/curve.png").read_bytes().startswith(b"\x89PNG")

    work = [path for name in ("shards/**/*", "variants/*/trials/**/*", "evaluations/**/*") for path in out.glob(name)]
    before = [path.stat().st_mtime_ns for path in work]
    with isolated(*command) as job:
        job.succeeds()
    assert [path.stat().st_mtime_ns for path in work] == before and "Against E + D" in job.output
    study.write_text(FILE.replace("max_steps=4", "max_steps=5"))
    with isolated(*command) as job:
        assert job.wait() == 1 and "train.max_steps was 4 and is now 5" in job.output


@pytest.mark.parametrize(
    ("name", "tables"),
    [("convai2", [7, 9, 11, 12, 13, 14, 15, 16, 17, 21]), ("personaldialog", [18, 19, 20]), ("small", [])],
)
@pytest.mark.slow
def test_a_shipped_study_passes_its_dry_run_without_its_data(name, tables, tmp_path):
    command = [*STUDY, name, "--dry-run"]
    command += ["bart=facebook/bart-base"] * (name == "convai2")  # the tests' BART
    run = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=environment())
    assert run.returncode == 0 and "no such file: " in run.stderr, run.stderr
    assert re.search(r"seeds 0, 1, 2; [\d,]+ parameters, .* GiB a rank, .* GiB of disk", run.stdout)
    assert "cannot be planned" not in run.stdout and all(f"table-{number}" in run.stdout for number in tables)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("format_version: 1", "format_version: 2", "format version 2"),
        ("rows: [edu, ed]", "rows: [edu, edd]", r"study.yaml:13: .*no variant is named edd. Did you mean ed\?"),
        ("  ed: {recipe", "  edu: {recipe", "study.yaml:9: edu is set twice"),
        ("seeds: [1]", "seed: [1]", "study.yaml:9: variants.ed.seed"),
        ("--nli $nli", "--nli $mnli", "study.yaml:5: .*no input is named mnli"),
        ("  plain:", "  ../plain:", "study.yaml:13"),
        ("[ppl, ppl_u]}", "[ppl, ppl_u}", "study.yaml:13: not valid YAML"),
        ("stacks=ED", "stack=ED", "variant ed: unknown key model.stack"),
        ("valid.samples=0", "train.seed=3", "the study chooses train.seed"),
        (
            "evaluations:\n  test:",
            "referees: {j: train.lr=x --train a --holdout 1}\nevaluations:\n  test: --referee $j",
            "j: train.lr=x",
        ),
        ("--skip replies", "--skip reply", "invalid choice"),
        ("rows: [edu, ed]", "rows: [{variant: edu, paper: 1}]", "study.yaml:13: .*each of 2 columns"),
    ],
)
def test_a_mistake_is_named_before_any_work(study, old, new, message):
    study.write_text(FILE.replace(old, new))
    with pytest.raises(UserError, match=message):
        Runner(design.read(study), study.parent / "out", ResourceRequest(1, 1, None, None), verb_parser)
    assert not (study.parent / "out").exists()


def test_a_file_with_a_bom_and_crlf_is_the_same_study_and_only_narrows_it(study):
    clean = design.read(study)
    study.write_bytes(FILE.replace("\n", "\r\n\r\n").encode("utf-8-sig"))
    assert design.read(study) == clean
    study.write_text(FILE.replace(", against: ed", ""))
    assert list(design.read(study).narrowed(["paired"], []).variants) == ["edu"]


def test_an_output_follows_what_its_inputs_hold_and_not_where_they_lie(tmp_path):
    def out(name, text):
        (tmp_path / name).write_text(text)
        return Command("evaluate", "test", [f"--data={tmp_path / name}"], tmp_path, verb_parser).out

    assert out("a", "one") == out("b", "one") != out("c", "two")


def report(rows, examples="same"):
    made = Report(system="system")
    made.add({"f1": Measurement(kind="mean", definition="", rows=list(rows))}, examples)
    return made


def test_an_interval_covers_the_rows_and_the_seeds_and_pairing_removes_what_is_shared():
    rows = np.random.RandomState(0).normal(size=400)
    seeds = {seed: report(rows + seed) for seed in range(3)}
    from_rows, from_seeds = 1.96 * rows.std() / 20, 4.303 / math.sqrt(3)
    assert estimate("f1", {0: seeds[0]}) == pytest.approx((rows.mean(), from_rows, 1), rel=0.05)
    assert estimate("f1", seeds) == pytest.approx((rows.mean() + 1, math.hypot(from_rows, from_seeds), 3), rel=1e-3)
    assert estimate("f1", seeds, {seed: report(rows + seed - 2) for seed in (1, 2)}) == pytest.approx((2, 0, 2))
    assert estimate("f1", seeds, {0: report(rows, "other")}) is None and estimate("ppl", seeds) is None


def test_a_dry_run_counts_the_steps_and_plans_the_rest_without_one_backbone(cli, study, bert, tmp_path):
    write_records(tmp_path / "data", synthetic.dialogues(8, seed=0))  # of three pairs each
    text = FILE.replace("train.max_steps=4", "train.epochs=2 train.batch_size=5")
    study.write_text(text.replace("model.stacks=ED", f"model.backbone={tmp_path}/nothing"))
    code, out, err = cli("study", study, f"backbone={bert}", f"data={tmp_path / 'data'}", "--dry-run")
    assert code == 0 and "ed could not be planned" in err
    assert re.search(r"edu: .* about 10 steps", out) and re.search(r"\ned: .*cannot be planned: .*nothing", out)
