import json

import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator
from tensorboard.plugin_util import markdown_to_safe_html

import edu_dist
from edu_dist.training.reporting import summaries
from tests.support.builders import make_shards, nli_rows, pair
from tests.support.harness import lines


@pytest.fixture(scope="module")
def run(train, small, bert, tmp_path_factory):
    folder = tmp_path_factory.mktemp("board")
    shards = make_shards(folder / "shards", bert, [pair(["i sail."], "any pets?", "two dogs.")], extra=nli_rows(2))
    settings = [f"data.shards={shards}", "deepspeed=zero3", "valid.samples=2", "valid.every_steps=4", "train.lr=2e-2"]
    return train(folder / "run", *small, *settings, "train.max_steps=8", "run.profile_steps=2-3")


def test_scalars_config_hyperparameters_and_replies_under_zero3(run):
    events = EventAccumulator(str(run / "tensorboard"), {"tensors": 0}).Reload()
    scalars = {"train/nll_u", "train/lr", "train/grad_norm", "valid/ppl_d", "valid/ppl_u", "speed/flops_per_second"}
    assert scalars < set(events.PluginTagToContent("scalars")) and events.PluginTagToContent("hparams")
    assert b"lr: 0.02" in events.Tensors("config")[0].tensor_proto.string_val[0]
    assert [event.step for event in events.Tensors("samples")] == [4, 8]
    model, shown = edu_dist.load(run / "model"), events.Tensors("samples")[-1].tensor_proto.string_val[0].decode()
    for name in "DU":
        assert f" {name}: {model.reply(['i sail.'], ['any pets?'], decoder=name)}" in shown.split("reference")[1]


def test_chosen_steps_are_traced(run):
    traces = sorted((run / "tensorboard").glob("*.trace.json"))
    assert [path.name.split(".")[1] for path in traces] == ["step2", "step3"]
    assert any("addmm" in event.get("name", "") for event in json.loads(traces[0].read_text())["traceEvents"])


def test_the_model_card_has_the_best_score_and_no_path(run):
    card, best = (run / "model/README.md").read_text(), min(line.get("valid_ppl", 1e9) for line in lines(run))
    assert f"| `valid_ppl` | {best:.5g} |" in card and "train.lr: 0.02" in card and str(run.parent) not in card


def test_users_text_stays_text():
    summary = summaries.text("samples", "<b>x</b>\r# y\n\n![z](http://example.invalid/z) *w*")
    html = markdown_to_safe_html(summary.value[0].tensor.string_val[0])
    assert html.startswith("<pre>") and not any(tag in html for tag in ("<b>", "<h1", "<img", "<em"))
