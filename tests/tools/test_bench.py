import json
import subprocess
import sys
import time
from contextlib import nullcontext

import pytest
from benchmark import comparisons, preferences
from benchmark.comparisons import check_same_loss
from benchmark.processes import Remote
from benchmark.sides import Losses, Timing
from benchmark.trl_trainers import MemorySaving

from edu_dist.common.errors import UserError
from edu_dist.config import Config, load_config
from edu_dist.corpora import synthetic
from tests.support.builders import write_records
from tests.support.harness import ROOT, environment


def bench(*words, **options):
    command = [sys.executable, ROOT / "tools/bench.py", *words, "--steps=1", "--json"]
    return json.loads(subprocess.check_output(command, env=environment(HF_HUB_OFFLINE=1, **options)))


def side(seconds, losses=(0, 0, 0, 0), **answers):
    """Stands for a side's process, with a warm-up step and three more that take these times."""
    answers |= {"describe": {"precision": "fp32", "device": "cpu"}, "losses": Losses(1.0, []), "peak_memory": 2**30}

    class Scripted(Remote):
        def each(self, method, *arguments):
            if method != "step":
                return [answers[method]]
            index = arguments[0] - 1
            return [Timing(seconds[index], tokens=100, flops=8e9, loss=losses[index])]

    return nullcontext(Scripted([]))


def test_a_ratio_is_the_median_over_pairs_of_steps_after_the_warm_up(monkeypatch):
    """The steps' ratios are 3, 1 and 5. The ratio of the median times would be 1.5."""
    sides = iter([side([99, 1, 2, 4], matmul_rate=16e9), side([1, 3, 2, 20])])
    monkeypatch.setattr(comparisons, "running", lambda start: next(sides))
    report = comparisons.against_padding(Config(), {"batch_padding": Config()}, 3, sequential=False, profile=False)
    assert report["batch_padding"]["speedup"] == {"median": 3, "min": 1, "max": 5}
    assert (report["speedup_vs_batch_padding"], report["share_of_matmul_peak"]) == (3, 0.25)
    assert (report["model_gflops"], report["real_tokens_per_second"]) == (4, 50)


def test_dpos_steps_bear_the_reference_pass_and_must_have_trls_losses(monkeypatch):
    def measure(their_losses):
        sides = iter([side([9, 2, 2, 2], score_reference=4), side([9, 12, 12, 12], their_losses)])
        monkeypatch.setattr(preferences, "running", lambda start: next(sides))
        return preferences.against_trl(load_config("chat-small", ["train.max_steps=4"]), 3, MemorySaving())

    assert measure([0, 0, 0, 0])["trl"]["speedup"]["median"] == 4
    with pytest.raises(UserError, match="different losses"):
        measure([0, 0, 0, 0.01])


@pytest.mark.slow
def test_the_benchmark_runs_offline_and_times_what_it_runs(tmp_path):
    started = time.monotonic()
    report = bench("--recipe=bob-tiny", "--batch=2", "--sequential", "--profile", HF_HOME=tmp_path)
    seconds = [report[name]["step_seconds"]["median"] for name in ("edu_dist", "fixed_padding", "batch_padding")]
    assert 0 < min(seconds) < sum(seconds) < time.monotonic() - started
    assert {"matrix products", "optimizer"} < report["profile"].keys()


def test_decoding_is_timed_against_transformers_which_gives_the_same_replies():
    report = bench("--recipe=bob-tiny", "--batch=3", "--decoding")
    assert report["greedy"]["same_replies"] == report["beam_5"]["same_replies"] == 1


@pytest.mark.optin
def test_the_hosts_operators_are_counted():
    with_u, without_u = (bench("--host", "--recipe=bob-tiny", f"model.stacks={stacks}") for stacks in ("EDU", "ED"))
    assert 0 < without_u["operators"] < with_u["operators"]


@pytest.mark.optin
def test_dpo_is_timed_against_trl_and_one_persona_is_computed_once():
    report = bench("--preferences", "--shrink=30", "--batch=2")
    different, one = (report[name]["edu_dist"]["tokens"] for name in ("different_personas", "one_persona"))
    assert 2 * 680 <= different < 2 * 700 and 400 <= different - one < 410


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
