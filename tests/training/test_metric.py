"""`valid.metric` picks the model, stops a run early, and ranks a sweep."""

import json
import shutil
from types import SimpleNamespace

import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

from edu_dist.common.errors import UserError
from edu_dist.config import load_config
from edu_dist.corpora import synthetic
from edu_dist.export import bundle
from edu_dist.sweep.folder import SweepFolder
from edu_dist.sweep.grid import Base, points
from edu_dist.sweep.results import publish
from edu_dist.training.plan import Plan
from tests.support.builders import make_shards, write_jsonl, write_records
from tests.support.harness import assert_same_metrics, rewind, validations

BY_AUC = "valid.metric=consistency_auc"


@pytest.fixture(scope="module")
def settings(small):
    return [*small, BY_AUC, "train.warmup_epochs=0", "valid.every_steps=1", "train.patience=3", "train.max_steps=40"]


@pytest.fixture(scope="module")
def run(train, settings, tmp_path_factory):
    return train(tmp_path_factory.mktemp("by-auc"), *settings)


def best_of(run):
    return max(validations(run), key=lambda line: line["consistency_auc"])


def test_the_highest_auc_picks_the_model_and_starts_the_patience(run):
    result, best = json.loads((run / "result.json").read_text()), best_of(run)
    assert best["step"] != min(validations(run), key=lambda line: line["valid_ppl"])["step"]
    assert (result["best_step"], result["steps"], result["stopped_early"]) == (best["step"], best["step"] + 3, True)


def test_it_is_the_auc_that_evaluate_gives(run, shards, cli, tmp_path):
    nli = write_records(tmp_path / "nli.jsonl", synthetic.inferences(5, seed=len("valid_")))
    _, out, err = cli("evaluate", run / "model", "--data", shards, "--nli", nli, "--json")
    assert json.loads(out)["consistency_auc"] == pytest.approx(best_of(run)["consistency_auc"]), err


def test_a_resume_goes_by_it_even_if_the_model_was_lost_and_refuses_another(run, train, settings, tmp_path):
    copy = rewind(run, tmp_path / "run", best_of(run)["step"] + 2)
    shutil.rmtree(copy / "model")
    with pytest.raises(UserError, match=r"valid\.metric was consistency_auc"):
        train(copy, *settings, "valid.metric=valid_ppl")
    assert_same_metrics(train(copy, *settings), run)
    assert bundle.read_provenance(copy / "model").step == best_of(run)["step"]


def test_it_is_a_curve_and_the_models_own_is_among_the_first_columns_of_hparams(run, reference):
    for each in (reference, run):
        events = EventAccumulator(str(each / "tensorboard"), {"tensors": 0}).Reload()
        tags = sorted(events.PluginTagToContent("scalars"))
        assert "valid/consistency_auc" in tags and tags[:2] == ["best/consistency_auc", "best/valid_ppl"]
    assert events.Tensors("best/consistency_auc")[-1].step == best_of(run)["step"]


def test_a_metric_without_its_data_or_on_a_grid_is_refused(small, bert, tmp_path):
    shards = make_shards(tmp_path, bert, synthetic.dialogues(2, seed=0))
    with pytest.raises(UserError, match="--nli-valid"):
        Plan.make(load_config("bob-tiny", [*small, BY_AUC, f"data.shards={shards}", "loss.nli=false"]), 1)
    with pytest.raises(UserError, match="outside --grid"):
        points(Base("bob-tiny", []), ["valid.metric=valid_ppl,consistency_auc"])


@pytest.mark.parametrize(("metric", "winner", "score"), [("valid_ppl", 0, 10), ("consistency_auc", 1, 0.8)])
def test_it_ranks_a_sweep_and_its_rungs(small, tmp_path, capsys, metric, winner, score):
    from edu_dist.sweep.tuning import Asha

    folder = SweepFolder(tmp_path, Base("bob-tiny", [*small, f"valid.metric={metric}"]))
    folder.add([{"train.seed": seed} for seed in range(3)], 1)
    for trial, (perplexity, auc) in zip(folder.trials, [(10, 0.0), (20, 0.8)], strict=False):
        (folder.run_dir(trial) / "checkpoints").mkdir(parents=True)
        warm_up = {"step": 5, "valid_ppl": 1, "consistency_auc": 1}
        joint = {"step": 10, "valid_ppl": perplexity, "consistency_auc": auc}
        write_jsonl(folder.run_dir(trial) / "metrics.jsonl", [warm_up, joint])
        folder.mark(trial, "finished")

    best = publish(folder)
    assert (best["overrides"], best["metric"]) == ({"train.seed": winner}, score)
    assert capsys.readouterr().out.split()[0] == json.loads((tmp_path / "results.json").read_text())["metric"] == metric
    folder.tidy()
    assert [str(path.parent) for path in tmp_path.glob("trials/*/checkpoints")] == [best["run_dir"]]

    asha = Asha(folder)
    third = SimpleNamespace(trial_id="third", config={"job": SimpleNamespace(name=folder.trials[2].name)})
    asha.on_trial_add(None, third)
    decision = asha.on_trial_result(None, third, {"step": 10, "valid_ppl": 30, "consistency_auc": 0.9})
    assert decision == (asha.STOP if metric == "valid_ppl" else asha.CONTINUE)
