"""A run that has no more memory keeps its last whole step, and names keys with which it resumes."""

import re

import pytest

from edu_dist.common.errors import UserError
from edu_dist.models.papers.edu import EDU
from edu_dist.training.engine import Engine
from tests.support.builders import make_shards
from tests.support.chat import DIALOGUES
from tests.support.harness import assert_same_metrics, steps
from tests.support.out_of_memory import run_out_of_memory


@pytest.fixture
def failing(train, monkeypatch, tmp_path):
    """Trains until a method has ended after that many steps, and gives the error's message."""

    def run(owner, method, after_steps, *settings, **options):
        real = getattr(owner, method)

        def then_fails(*given):
            result = real(*given)
            return run_out_of_memory() if len(steps(tmp_path / "run")) == after_steps else result

        with monkeypatch.context() as patch, pytest.raises(UserError, match="ran out of memory") as caught:
            patch.setattr(owner, method, then_fails)
            train(tmp_path / "run", *settings, **options)
        return str(caught.value)

    return run


@pytest.mark.parametrize(
    ("stage", "owner", "method", "saved"),
    [
        ("zero3", EDU, "forward", 7),
        ("zero2", Engine, "backward", 7),
        ("zero0", Engine, "update_if_last_micro_batch", 5),  # the weights are no longer those of step 7
    ],
)
def test_it_resumes_with_the_keys_that_it_names(
    failing, train, small, reference, tmp_path, stage, owner, method, saved
):
    settings = [*small, f"deepspeed={stage}", "checkpoint.every_steps=5"]
    message = failing(owner, method, 7, *settings)
    advised = re.search("Add (.*), which", message)[1].split()
    assert advised == ["train.micro_batch_size=4", "train.activation_checkpointing=true"]
    assert f"saved at step {saved}," in message
    assert max(tmp_path.glob("run/checkpoints/step-*")).name == f"step-{saved:08d}"
    assert_same_metrics(train(tmp_path / "run", *settings, *advised), reference)


def test_a_chat_model_is_told_of_tokens_and_while_loading_only_of_its_weights(failing, llama, tmp_path):
    settings = [f"data.shards={make_shards(tmp_path / 'shards', llama, DIALOGUES)}", f"model.backbone={llama}"]
    settings += ["data.max_response_tokens=24", "train.micro_batch_tokens=500"]
    loading = failing(Engine, "fill", 0, *settings, recipe="chat-small")
    assert "Try model.lora_rank=16 with another run.dir, or more ranks under deepspeed=zero3, or" in loading
    training = failing(Engine, "backward", 0, *settings, recipe="chat-small")
    assert "Add train.micro_batch_tokens=250 " in training and "saved" not in training
