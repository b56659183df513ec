"""What the GPU tests share. In a rehearsal they run on the CPU, with tiny models in place of the large ones."""

import os
from contextlib import contextmanager

import pytest
import torch
import transformers

from edu_dist.common import tensorfile
from tests.support.chat import GROUPED, write_shapes
from tests.support.harness import EDU_DIST, arguments, started, steps

IS_REHEARSAL = bool(os.environ.get("EDU_DIST_GPU_REHEARSAL"))
DEVICE = torch.device("cpu" if IS_REHEARSAL else "cuda")
ON_GPU = [] if IS_REHEARSAL else [pytest.mark.gpu]
GIB = 2**30


@contextmanager
def on_waiting(action):
    """With "error", anything that makes the host wait for the GPU raises."""
    if IS_REHEARSAL:
        yield
        return
    torch.cuda.set_sync_debug_mode(action)
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode("default")


def write_random_model(folder, recipe):
    """A large recipe's backbone, in bf16. Its weights are drawn on the GPU, which is much faster."""
    config = transformers.AutoConfig.from_pretrained(write_shapes(folder, recipe))
    words = len(transformers.AutoTokenizer.from_pretrained(folder))
    if IS_REHEARSAL:
        sizes = GROUPED | {"max_position_embeddings": 8192, "vocab_size": words + 4}
        tokens = {"pad_token_id": 0, "bos_token_id": 1, "eos_token_id": 3}
        config = transformers.AutoConfig.for_model(config.model_type, dtype="bfloat16", **sizes, **tokens)
    with torch.device("meta"):
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    config.architectures = [type(model).__name__]
    config.save_pretrained(folder)

    def drawn(form):
        weight = torch.empty_like(form, device=DEVICE)
        if weight.dim() == 1:
            return weight.fill_(1)
        weight.normal_(0, 0.02)
        if len(weight) == config.vocab_size:
            weight[words:] = 0  # so that it says only what the small tokenizer can decode
        return weight

    forms = dict(model.named_parameters())
    tensorfile.write_sealed(folder / "model.safetensors", forms, map(drawn, forms.values()), {"format": "pt"})
    return folder


def train_on_cpu(folder, settings, recipe="bob-tiny"):
    """DeepSpeed picks its device once for a process, so this takes another."""
    command = [*EDU_DIST, "train", *arguments(settings, recipe), f"run.dir={folder / 'cpu'}"]
    with started(command, folder / "log", DS_ACCELERATOR="cpu", CUDA_VISIBLE_DEVICES="") as job:
        job.succeeds()
    return folder / "cpu"


def assert_follows(run, expected_run):
    """As far as half precision can."""
    for line, expected in zip(steps(run), steps(expected_run), strict=True):
        assert line["loss"] == pytest.approx(expected["loss"], rel=0.03)
        assert line["grad_norm"] == pytest.approx(expected["grad_norm"], rel=0.15)
