"""trl's `DPOTrainer`, given the same text, is the oracle for the loss and for every gradient."""

import pytest
import torch
import transformers
from safetensors.torch import load_file

from edu_dist.models.chat.model import PREFIX
from tests.support.builders import make_shards
from tests.support.chat import CHATML, LORA, messages, write_language_model
from tests.support.harness import steps
from tests.support.preferences import pairs

PAIRS = pairs(4)
# trl would also score the line break after a reply's end token.
TEMPLATE = CHATML.replace("<|im_end|>{{ '\\n' }}", "<|im_end|>")
ADAM_BETA = 0.9


def as_trl_takes_it(pair):
    *_, last = pair.examples()
    chosen, rejected = ([{"role": "assistant", "content": last[key]}] for key in ("response", "rejected"))
    return {"prompt": messages(last["persona"], last["history"]), "chosen": chosen, "rejected": rejected}


def stored(run, step, kind):
    return load_file(run / f"checkpoints/step-{step:08d}/{kind}.safetensors")


@pytest.mark.optin
@pytest.mark.parametrize(
    ("family", "tuning", "chosen_weight"),
    [("llama", [], 0), ("llama", LORA, 0), ("llama", LORA, 0.5), ("gemma2", [], 0.5)],
    ids=["all weights", "lora", "lora and the chosen replies", "padded"],
)
def test_the_loss_and_the_gradients_are_trls(train, tmp_path, family, tuning, chosen_weight):
    """At the second step, where the model is no longer its reference."""
    from datasets import Dataset
    from peft import LoraConfig
    from trl import DPOConfig, DPOTrainer

    options = {"attn_logit_softcapping": None} if family == "gemma2" else {}  # SDPA and eager attention differ on it
    backbone = write_language_model(tmp_path / "backbone", family, TEMPLATE, **options)
    settings = [f"data.shards={make_shards(tmp_path / 'shards', None, PAIRS)}", f"model.backbone={backbone}"]
    settings += ["loss.preference=dpo", "loss.dpo_beta=0.2", f"loss.chosen_weight={chosen_weight}", "train.lr=1e-3"]
    settings += ["train.batch_size=4", "train.micro_batch_size=2", "train.max_steps=2", "train.clip_norm=0"]
    settings += ["train.precision=fp32", "checkpoint.every_steps=1", "valid.samples=0"]
    run = train(tmp_path / "run", *settings, *tuning, recipe="chat-small")

    def load():
        return transformers.AutoModelForCausalLM.from_pretrained(backbone)

    losses = {"loss_type": ["sigmoid", "sft"], "loss_weights": [1, chosen_weight], "beta": 0.2}
    trainer = DPOTrainer(
        model=load(),
        ref_model=None if tuning else load(),
        args=DPOConfig(tmp_path / "trl", use_cpu=True, bf16=False, report_to="none", **losses),
        train_dataset=Dataset.from_list(list(map(as_trl_takes_it, PAIRS))),
        processing_class=transformers.AutoTokenizer.from_pretrained(backbone),
        peft_config=LoraConfig(task_type="CAUSAL_LM", r=4, lora_alpha=8, target_modules="all-linear")
        if tuning
        else None,
    )
    model = trainer.model.get_base_model() if tuning else trainer.model
    trained = {PREFIX + name: parameter for name, parameter in model.named_parameters() if parameter.requires_grad}
    weights = stored(run, 1, "weights")
    assert weights.keys() == trained.keys()
    for name, parameter in trained.items():
        parameter.data.copy_(weights[name])
    loss = trainer.compute_loss(trainer.model.train(), trainer.data_collator(list(trainer.train_dataset)))
    loss.backward()

    first, second = steps(run)
    assert second["loss"] == pytest.approx(loss.item(), abs=1e-4) and second["loss"] < first["loss"] - 0.05
    before, after = stored(run, 1, "exp_avg"), stored(run, 2, "exp_avg")
    for name, parameter in trained.items():
        gradient = (after[name] - ADAM_BETA * before[name]) / (1 - ADAM_BETA)  # from Adam's running mean
        assert torch.dist(gradient, parameter.grad) < 1e-3 * parameter.grad.norm(), name
