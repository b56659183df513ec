import json
import subprocess
import sys
import time

import pytest
from benchmark.comparisons import check_same_loss
from benchmark.sides import Losses

from edu_dist.common.errors import UserError
from edu_dist.corpora import synthetic
from tests.support.builders import write_records
from tests.support.harness import ROOT, environment


@pytest.mark.slow
def test_the_benchmark_runs_offline_and_its_ratios_are_those_of_its_timings(tmp_path):
    command = [sys.executable, ROOT / "tools/bench.py", "--recipe=bob-tiny", "--batch=2", "--steps=1", "--sequential"]
    offline = environment(HF_HUB_OFFLINE=1, HF_HOME=tmp_path)
    report = json.loads(subprocess.check_output([*command, "--json", "--profile"], env=offline, cwd=tmp_path))
    for name in ("fixed_padding", "batch_padding"):
        ratio = report[name]["step_seconds"]["median"] / report["edu_dist"]["step_seconds"]["median"]
        assert report[f"speedup_vs_{name}"] == pytest.approx(ratio, rel=1e-2)
    rate = report["matmul_gflops"]["median"]
    assert report["share_of_matmul_peak"] == pytest.approx(report["model_gflops"] / rate, rel=1e-2)
    assert {"matrix products", "optimizer"} < report["profile"].keys()


def test_decoding_is_timed_against_transformers_which_gives_the_same_replies():
    command = [sys.executable, ROOT / "tools/bench.py", "--recipe=bob-tiny", "--batch=3", "--steps=1", "--decoding"]
    report = json.loads(subprocess.check_output([*command, "--json"], env=environment(HF_HUB_OFFLINE=1)))
    for search in (report["greedy"], report["beam_5"]):
        rates = search["replies_per_second"]
        assert search["speedup"]["median"] == pytest.approx(rates["edu_dist"] / rates["transformers"], rel=1e-2)
        assert search["same_replies"] == 1


@pytest.mark.optin
def test_the_hosts_time_is_measured_eager_and_compiled():
    def measure(*settings):
        command = [sys.executable, ROOT / "tools/bench.py", "--host", "--recipe=bob-tiny", "--steps=1", "--json"]
        return json.loads(subprocess.check_output([*command, *settings], env=environment(HF_HUB_OFFLINE=1)))

    report = measure()
    ratio = report["host_ms_compiled"] / report["host_ms"]
    assert report["compiled_over_eager"]["median"] == pytest.approx(ratio, rel=1e-2)
    assert 0 < measure("model.stacks=ED")["operators"] < report["operators"]


@pytest.mark.parametrize("tokens", [[2.0, 1.0], [1.0, float("nan")]])
def test_sides_that_differ_in_any_token_are_refused(tokens):
    with pytest.raises(UserError, match="different losses"):
        check_same_loss(Losses(1.5, [1.0, 2.0]), Losses(1.5, tokens), tolerance=1e-3)


@pytest.mark.slow
@pytest.mark.parametrize("mode", [["--trl-accumulation=2"], ["--lora"]], ids=["trl", "lora"])
def test_a_chat_recipe_is_timed_against_a_side_that_has_the_same_loss(llama, tmp_path, mode):
    """The benchmark refuses sides whose losses differ, so trl's own trainer is the oracle."""
    data = write_records(tmp_path / "data.jsonl", synthetic.dialogues(30, seed=0))
    command = [sys.executable, ROOT / "tools/bench.py", "--recipe=chat-small", f"model.backbone={llama}", "--steps=1"]
    started = time.monotonic()
    report = json.loads(subprocess.check_output([*command, *mode, "--json", "--data", data], env=environment()))
    sides = ("lora", "full") if "--lora" in mode else ("edu_dist", "trl")
    assert all(0 < report[side]["step_seconds"]["median"] < time.monotonic() - started for side in sides)
