"""A chat model's export as it lies on disk, for validation. Rounding may have taken part of what was learned."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import torch

from edu_dist.export.checksums import WEIGHTS
from edu_dist.models import Model
from edu_dist.models.base import Output
from edu_dist.models.chat import backbone, quantization
from edu_dist.models.chat.model import Chat
from edu_dist.nn.dropout import Dropouts
from edu_dist.nn.frozen import FrozenLinear, StreamedLinear
from edu_dist.tokens.batch import to_device
from edu_dist.training.plan import Plan

T = TypeVar("T")
_SHARE_FOR_WEIGHTS = 0.8  # of a GPU's free memory


class StoredModel:
    """It takes no more memory than training did: weights that would not fit are read for each product."""

    def __init__(self, folder: Path, plan: Plan, compute: torch.dtype, device: torch.device) -> None:
        spec = plan.meta_model.spec
        assert spec.chat
        self._compute, self._device = compute, device
        lm = backbone.load(str(folder), spec.chat.config, "auto")
        streams = bool(spec.chat.tuning.quantize) or not _fits((folder / WEIGHTS).stat().st_size, device)
        quantization.keep_narrow(lm, compute, device, StreamedLinear if streams else FrozenLinear)
        self._model = Chat(spec, Dropouts(), lm).eval()
        self.call(lambda model: model.choose_kernels(torch.clone))

    def evaluate(self, batch: Any) -> Output:
        output: Output = self.call(lambda model: model(to_device(batch, self._device), {}))
        return output

    @torch.no_grad()
    def call(self, action: Callable[[Model], T]) -> T:
        with torch.autocast(self._device.type, self._compute, enabled=self._compute != torch.float32):
            return action(self._model)


def _fits(size: int, device: torch.device) -> bool:
    """A CPU maps the file, and so always has room."""
    return device.type == "cpu" or size < _SHARE_FOR_WEIGHTS * torch.cuda.mem_get_info(device)[0]
