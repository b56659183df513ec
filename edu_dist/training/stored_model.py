"""A chat model's export as it lies on disk, for validation. Rounding may have taken part of what was learned."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import torch

from edu_dist.models import Model
from edu_dist.models.base import Output
from edu_dist.models.chat import backbone, quantization
from edu_dist.models.chat.model import Chat
from edu_dist.nn.device_memory import free_bytes
from edu_dist.nn.dropout import Dropouts
from edu_dist.nn.frozen import FrozenLinear, StreamedLinear
from edu_dist.tokens.batch import to_device
from edu_dist.training.fitting import FRUGAL
from edu_dist.training.plan import Plan

T = TypeVar("T")
# Of a GPU's free memory: the most for the weights, and then of what is left, for a batch's activations.
_SHARE_FOR_WEIGHTS = 0.75
_SHARE_FOR_BATCH = 0.5
_MOST_ROWS = 1024


class StoredModel:
    """A GPU holds as many of the matrices as fit. The others are streamed: copied from the host for each batch.

    A CPU streams them all from their file if the run was quantized, and so needs no more memory than training did.
    """

    def __init__(
        self, folder: Path, plan: Plan, compute: torch.dtype, device: torch.device, on_batch: Callable[[], None]
    ) -> None:
        spec = plan.meta_model.spec
        assert spec.chat
        self._plan, self._compute, self._device = plan, compute, device
        self._on_batch = on_batch
        lm = backbone.load(str(folder), spec.chat.config, "auto")
        is_mapped_whole = device.type == "cpu" and not spec.chat.tuning.quantize
        quantization.keep_narrow(lm, compute, device, FrozenLinear if is_mapped_whole else StreamedLinear)
        if device.type != "cpu":
            quantization.stop_streaming(lm, compute, device, _SHARE_FOR_WEIGHTS * free_bytes(device))
        self._streams = bool(quantization.streamed_layers(lm))
        self._model = Chat(spec, Dropouts(), lm).eval()
        self.call(lambda model: model.choose_kernels(torch.clone))

    def validation_plan(self) -> Plan:
        """Each batch reads all the streamed weights, so then the batches are as large as the memory allows.

        A `train.micro_batch_tokens` that the user has set still holds.
        """
        plan, sizes = self._plan, self._model.spec.backbone
        if not self._streams:
            return plan
        room = FRUGAL if self._device.type == "cpu" else _SHARE_FOR_BATCH * free_bytes(self._device)
        cost = self._model.token_cost(self._compute, self._device)
        # As under activation checkpointing, but without a backward pass no layer's input is kept.
        token_bytes = cost.recomputed - sizes.layers * sizes.width * torch.float32.itemsize
        train = plan.config.train.model_copy(update={"batch_size": _MOST_ROWS, "micro_batch_size": None})
        fit = plan.fit._replace(tokens=plan.config.train.micro_batch_tokens or max(int(room / token_bytes), 1))
        return replace(plan, config=plan.config.model_copy(update={"train": train}), ranks=1, fit=fit)

    def evaluate(self, batch: Any) -> Output:
        output: Output = self.call(lambda model: model(to_device(batch, self._device), {}))
        self._on_batch()
        return output

    @torch.no_grad()
    def call(self, action: Callable[[Model], T]) -> T:
        with torch.autocast(self._device.type, self._compute, enabled=self._compute != torch.float32):
            return action(self._model)
