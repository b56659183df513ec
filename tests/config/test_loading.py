import json

import pytest

from edu_dist.common.errors import UserError
from edu_dist.config import dump, load_config, recipe_names, zero_settings
from edu_dist.config.loading import RECIPES
from tests.support.harness import ROOT, STAGES


@pytest.mark.parametrize("name", recipe_names())
def test_a_dumped_recipe_loads_as_the_same_settings(name, tmp_path):
    config = load_config(name)
    (tmp_path / "copy.yaml").write_text(dump(config))
    assert load_config(str(tmp_path / "copy.yaml")) == config
    assert config.run.dir == f"runs/{name}"


def test_overrides_win_and_are_typed():
    config = load_config("bob-base", ["train.lr=1e-5", "Loss.NLI=False", "model.stacks=ed", "train.patience=null"])
    assert (config.train.lr, config.loss.nli, config.model.stacks, config.train.patience) == (1e-5, False, "ED", None)


def test_a_recipe_as_windows_saves_it(tmp_path):
    (tmp_path / "r.yaml").write_bytes("\ufeff# mine\r\n\r\nTrain:\r\n  LR: 1e-5\r\nloss.nli: no\r\nvalid:\r\n".encode())
    config = load_config(str(tmp_path / "r.yaml"))
    assert (config.train.lr, config.loss.nli) == (1e-5, False)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.batchsize=3", "Did you mean train.batch_size"),
        ("lr=3", "Did you mean train.lr"),
        ("train.lr=fast", "train.lr=fast"),
        ("train.lr=nan", "finite"),
        ("train.batch_size=0", "greater than 0"),
        ("train.precision=fp8", "'bf16'"),
        ("train.lr", "key=value"),
    ],
)
def test_a_bad_override_is_named(override, message):
    with pytest.raises(UserError, match=message):
        load_config("bob-tiny", [override])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("train:\n  lr: 1\n  epoch: 3\n", r"r.yaml:3: unknown key train.epoch. Did you mean train.epochs"),
        ("train:\n  lr: 1\n  lr: 2\n", "r.yaml:3: lr is set twice"),
        ("train:\n\tlr: 1\n", "r.yaml:2: not valid YAML"),
        ("train:\n  lr: [1, 2]\n", "r.yaml:2: train.lr takes a single value"),
        ("#" * (2 << 20), "limit"),
    ],
    ids=["key", "twice", "tab", "list", "size"],
)
def test_a_bad_recipe_is_refused_with_its_line(text, message, tmp_path):
    (tmp_path / "r.yaml").write_text(text)
    with pytest.raises(UserError, match=message):
        load_config(str(tmp_path / "r.yaml"))


@pytest.mark.parametrize("name", STAGES)
def test_shipped_zero_settings_are_what_their_names_say(name):
    zero = zero_settings(name)
    assert (zero["stage"], "offload_optimizer" in zero) == (int(name[4]), "offload" in name)


def test_a_deepspeed_file_may_not_repeat_a_key(tmp_path):
    (tmp_path / "ds.json").write_text(json.dumps({"zero_optimization": {"stage": 2}, "bf16": {"enabled": True}}))
    with pytest.raises(UserError, match=r"train\.precision"):
        zero_settings(str(tmp_path / "ds.json"))


def test_the_manual_lists_every_recipe():
    manual = (ROOT / "docs" / "configuration.md").read_text()
    assert [name for name in recipe_names() if f"`{name}`" not in manual] == []


def test_a_users_own_chat_recipe_gets_a_chat_models_defaults(tmp_path):
    (tmp_path / "mine.yaml").write_text("model:\n  kind: Chat\n  template_args:\n    enable_thinking: true\n")
    config = load_config(str(tmp_path / "mine.yaml"))
    assert (config.data.max_response_tokens, config.train.epochs, config.model.dropout) == (None, 1, 0)
    assert json.loads(config.model.template_args) == {"enable_thinking": True}
    (tmp_path / "copy.yaml").write_text(dump(config))
    assert load_config(str(tmp_path / "copy.yaml")) == config and "warmup_epochs" not in dump(config)


@pytest.mark.parametrize(
    ("recipe", "setting"),
    [
        ("chat-small", "train.warmup_epochs=1"),
        ("chat-small", "data.max_query_tokens=9"),
        ("chat-small", "loss.beta=0.5"),
        ("bob-tiny", "loss.nli_until=0.5"),
        ("bob-tiny", "model.template_args={a: 1}"),
        ("transformer", "model.latent_size=4"),
        ("cvae-t", "model.backbone=gpt2"),
        ("gpt2", "loss.alpha=1"),
    ],
)
def test_a_key_that_does_nothing_is_refused(recipe, setting):
    with pytest.raises(UserError, match=f"{setting.partition('=')[0]} has no effect on model.kind="):
        load_config(recipe, [setting])


@pytest.mark.parametrize("name", recipe_names())
def test_a_shipped_recipe_sets_only_keys_that_its_kind_takes(name):
    assert load_config(str(RECIPES / f"{name}.yaml")) == load_config(name)
