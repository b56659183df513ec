"""Learning from rejected replies."""

import json
import math
import shutil
from contextlib import nullcontext
from statistics import mean

import pytest

from edu_dist.common.errors import UserError
from edu_dist.config import load_config
from edu_dist.models import DIALOGUES as TRAIN
from edu_dist.processes.placement import STOPPED_EXIT_CODE
from edu_dist.training.plan import Plan
from tests.support.builders import make_shards, write_jsonl
from tests.support.chat import DIALOGUES, LORA, Reference, write_language_model
from tests.support.harness import assert_same_metrics, flip_byte, lines, rewind, steps, train_many, validations
from tests.support.preferences import pairs

PAIRS = pairs(8, seed=1)
# Seven rows, so that an epoch at batch 3 ends with a single one, and a second rank with none.
TRAIN_ROWS, VALID_ROWS = [*PAIRS[:5], *DIALOGUES[:2]], [*PAIRS[5:], DIALOGUES[2]]
DPO = "loss.preference=dpo"
TUNINGS = {"full": [DPO], "lora": [DPO, *LORA], "unlikelihood": ["loss.preference=unlikelihood"]}


@pytest.fixture(scope="module")
def settings(tmp_path_factory, llama):
    shards = make_shards(tmp_path_factory.mktemp("shards"), None, TRAIN_ROWS, VALID_ROWS)
    sizes = ["train.batch_size=3", "train.max_steps=5", "checkpoint.every_steps=1", "checkpoint.keep=9"]
    rates = ["train.lr=3e-3", "train.schedule=constant"]
    return [
        f"data.shards={shards}",
        f"model.backbone={llama}",
        "train.precision=fp32",
        "valid.samples=0",
        *rates,
        *sizes,
    ]


@pytest.fixture(scope="module")
def runs(chat, tmp_path_factory):
    return {name: chat(tmp_path_factory.mktemp(name), *more) for name, more in TUNINGS.items()}


def scores(model, pair):
    """The log-probabilities of the chosen reply's tokens, and of the rejected one's."""
    *_, last = pair.examples()
    return [model.score(last["persona"], last["history"], last[key]) for key in ("response", "rejected")]


def stored_margins(run):
    return json.loads((run / "reference.json").read_text())["reference"]["margins"]


def margins(model, reference, pairs):
    def margin(model, pair):
        chosen, rejected = scores(model, pair)
        return sum(chosen) - sum(rejected)

    return [margin(model, pair) - margin(reference, pair) for pair in pairs]


@pytest.mark.parametrize(("method", "family"), [("dpo", "llama"), ("dpo", "gemma2"), ("unlikelihood", "llama")])
def test_each_term_is_what_transformers_probabilities_give(chat, tmp_path, method, family):
    """The first run's model is the second run's at its second step."""
    backbone = write_language_model(tmp_path / "backbone", family)
    weights = ["loss.dpo_beta=0.3", "loss.chosen_weight=0.25", "loss.preference_weight=2"]
    more = [f"model.backbone={backbone}", f"loss.preference={method}", "train.batch_size=7", *weights]
    after_one = chat(tmp_path / "one", *more, "train.max_steps=1")
    first, second = steps(chat(tmp_path / "two", *more, "train.max_steps=2"))
    model, reference = Reference(after_one / "model"), Reference(backbone)

    def expected(pairs):
        found = margins(model, reference, pairs)
        rejected = [token for pair in pairs for token in scores(model, pair)[1]]
        losses = {
            "dpo": [math.log1p(math.exp(-0.3 * margin)) for margin in found],
            "unlikelihood": [-math.log1p(-math.exp(token)) for token in rejected],
        }
        return {"preference_loss": mean(losses[method]), "preference_accuracy": mean(each > 0 for each in found)}

    plain = [token for each in DIALOGUES[:2] for example in each.examples() for token in model.score(**example)]
    chosen = [token for pair in PAIRS[:5] for token in scores(model, pair)[0]]
    terms = expected(PAIRS[:5]) | {"nll": -mean(plain), "nll_chosen": -mean(chosen)}
    terms["loss"] = terms["nll"] + 0.25 * terms["nll_chosen"] + 2 * terms["preference_loss"]
    assert {name: second[name] for name in terms} == pytest.approx(terms, rel=1e-3)
    (validation,), on_valid = validations(after_one), expected(PAIRS[5:])
    assert {name: validation[name] for name in on_valid} == pytest.approx(on_valid, rel=1e-3)
    assert first["preference_accuracy"] == 0.5 < second["preference_accuracy"]


@pytest.mark.parametrize("method", ["dpo", "unlikelihood"])
def test_the_preference_term_alone_lowers_the_rejected_replies(chat, llama, tmp_path, method):
    shards = make_shards(tmp_path / "shards", None, PAIRS)
    run = chat(tmp_path / "run", f"data.shards={shards}", f"loss.preference={method}", "loss.chosen_weight=0")
    after, before = ([sum(scores(Reference(each), pair)[1]) for pair in PAIRS] for each in (run / "model", llama))
    assert sum(after) < sum(before) - 1


def test_a_pairs_prompt_is_computed_once(settings):
    plan = Plan.make(load_config("chat-small", [*settings, DPO]), 1)
    row = next(iter(plan.stream(TRAIN)))
    batch = plan.meta_model.collate({TRAIN: [row]}, ["D"])
    assert len(row.prompt) < len(batch.text) < len(row.prompt) + len(batch.targets)


def test_unset_it_trains_as_without_rejected_replies_and_says_so(chat, runs, tmp_path, capsys):
    run = chat(tmp_path / "run")
    assert "leaves out 5 rejected ones" in capsys.readouterr().err
    bare = [type(each)([message._replace(rejected="") for message in each.messages]) for each in TRAIN_ROWS]
    shards = make_shards(tmp_path / "shards", None, bare, DIALOGUES[2:3])
    assert steps(run) == steps(chat(tmp_path / "bare", f"data.shards={shards}"))
    assert lines(run)[0] == {key: value for key, value in lines(runs["full"])[0].items() if key != "preference_loss"}
    with pytest.raises(UserError, match="needs rejected replies, and"):
        chat(tmp_path / "refused", f"data.shards={shards}", DPO)
    with pytest.raises(UserError, match="needs rejected replies for validation"):
        chat(tmp_path / "refused", f"data.shards={shards}", "valid.metric=preference_accuracy")


@pytest.mark.parametrize("tuning", TUNINGS)
def test_accumulation_and_a_resume_change_no_figure(chat, runs, tmp_path, tuning):
    saving = ["train.micro_batch_size=1", "train.activation_checkpointing=true"]
    assert_same_metrics(chat(tmp_path / "small", *TUNINGS[tuning], *saving), runs[tuning])
    assert lines(chat(rewind(runs[tuning], tmp_path / "resumed", 2), *TUNINGS[tuning])) == lines(runs[tuning])


def test_the_reference_is_still_step_0_if_its_file_is_damaged_or_the_run_grows(chat, runs, tmp_path, capsys):
    damaged = rewind(runs["full"], tmp_path / "damaged", 2)
    flip_byte(damaged / "reference.json")
    assert lines(chat(damaged, DPO)) == lines(runs["full"])
    assert "It is computed again" in capsys.readouterr().err

    short = chat(tmp_path / "short", DPO, "train.max_steps=1")
    assert len(stored_margins(short)) < len(PAIRS)
    for found, expected in zip(steps(chat(short, DPO, "deepspeed=zero3")), steps(runs["full"]), strict=True):
        assert found == pytest.approx(expected, rel=1e-3)


def test_a_backbone_that_has_changed_is_never_the_reference(chat, llama, tmp_path):
    backbone = shutil.copytree(llama, tmp_path / "backbone")
    run = chat(tmp_path / "run", DPO, f"model.backbone={backbone}", "train.max_steps=1")
    (tmp_path / "new").mkdir()
    for name in ("run.json", "reference.json"):  # as a run leaves them that is stopped before its first step
        shutil.copy(run / name, tmp_path / "new")
    write_language_model(backbone, initializer_range=0.1)
    with pytest.raises(UserError, match="have changed since then"):
        chat(run, DPO, f"model.backbone={backbone}")
    (first,) = steps(chat(tmp_path / "new", DPO, f"model.backbone={backbone}", "train.max_steps=1"))
    assert first["preference_loss"] == pytest.approx(math.log(2), abs=1e-4)


def test_a_run_that_is_stopped_while_it_scores_the_reference_keeps_what_it_has(chat, runs, tmp_path, monkeypatch):
    answers = iter([False, True])
    with monkeypatch.context() as patch:
        patch.setattr("edu_dist.training.run.stop_requests", lambda _: nullcontext(lambda: next(answers)))
        chat(tmp_path, *TUNINGS["lora"], "train.micro_batch_size=1", exit_code=STOPPED_EXIT_CODE)
    assert 0 < len(stored_margins(tmp_path)) < len(PAIRS)
    assert_same_metrics(chat(tmp_path, *TUNINGS["lora"]), runs["lora"])


def test_under_nf4_and_bf16_the_reference_is_the_model_as_it_is_held(chat, tmp_path):
    by_accuracy = "valid.metric=preference_accuracy"
    run = chat(tmp_path, *TUNINGS["lora"], "model.quantize=nf4", "train.precision=bf16", by_accuracy)
    assert steps(run)[0]["preference_loss"] == pytest.approx(math.log(2), abs=0.02)
    best = max(validations(run), key=lambda line: line["preference_accuracy"])
    assert json.loads((run / "result.json").read_text())["best_step"] == best["step"]
    assert f"| `preference_accuracy` | {best['preference_accuracy']:.5g} |" in (run / "model/README.md").read_text()


def test_show_prints_both_replies_as_the_model_reads_them(cli, llama, tmp_path):
    file = write_jsonl(tmp_path / "pairs.jsonl", [{"prompt": "pets?", "chosen": "two dogs.", "rejected": "none."}])
    shown = [json.loads(line) for line in cli("show", file, DPO, "--model", llama)[1].splitlines()]
    found = [(each["label"], each["text"][slice(*each["learned"][0])]) for each in shown]
    assert found == [("chosen", "two dogs.<|im_end|>"), ("rejected", "none.<|im_end|>")]


@pytest.mark.slow
def test_two_ranks_under_every_stage_give_the_figures_of_one(settings, runs, tmp_path):
    stages = {"full": ["zero1", "zero3"], "lora": ["zero0", "zero2", "zero3"], "unlikelihood": ["zero2"]}
    cases = {tmp_path / f"{tuning}-{stage}": (tuning, stage) for tuning in stages for stage in stages[tuning]}
    (rewind(runs["full"], tmp_path / "full-zero3", 1) / "reference.json").unlink()
    two_rank_runs = [
        [*settings, *TUNINGS[tuning], f"deepspeed={stage}", f"run.dir={folder}"]
        for folder, (tuning, stage) in cases.items()
    ]
    train_many(2, two_rank_runs, tmp_path, recipe="chat-small")
    for folder, (tuning, _) in cases.items():
        assert_same_metrics(folder, runs[tuning])
