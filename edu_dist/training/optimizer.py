"""Adam with decoupled weight decay, as DeepSpeed's client optimizer."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

import torch
from torch import Tensor

from edu_dist.models import Model

MOMENTS = ("exp_avg", "exp_avg_sq")
_DOT_CHUNK = 1 << 18


class Adam(torch.optim.AdamW):
    """Fused AdamW whose groups can be frozen.

    DeepSpeed gives unused parameters zero gradients, on which plain AdamW would decay them and count its steps.
    """

    def __init__(self, model: Model, shapes: Mapping[str, torch.Size], weight_decay: float, clip_norm: float | None):
        """With `clip_norm`, this optimizer also measures and clips the gradients; under ZeRO, DeepSpeed does."""
        members = defaultdict(list)
        for name, parameter in model.named_parameters():
            members[model.group(name), len(shapes[name]) > 1].append(parameter)
        groups = [
            {"params": parameters, "name": group, "weight_decay": weight_decay if decays else 0.0, "frozen": False}
            for (group, decays), parameters in members.items()
        ]
        super().__init__(groups, lr=0.0, betas=(0.9, 0.999), eps=1e-8, fused=True)
        self.clip_norm = clip_norm
        self.gradient_norm = torch.tensor(0.0)

    def create_state(self, parameter: Tensor, steps: int) -> None:
        self.state[parameter] = {moment: torch.zeros_like(parameter) for moment in MOMENTS}
        self.state[parameter]["step"] = torch.tensor(float(steps), device=parameter.device)

    def step(self, closure: Any = None) -> Any:
        groups = self.param_groups
        self.param_groups = [group for group in groups if not group["frozen"]]
        loss_scale = getattr(self, "grad_scale", None)  # fp16's GradScaler sets it for this call, and then deletes it
        try:
            if self.clip_norm is not None:
                self._clip(self.clip_norm, 1.0 if loss_scale is None else loss_scale)
            super().step()
        finally:
            self.param_groups = groups
            if loss_scale is None:
                vars(self).pop("grad_scale", None)

    def _clip(self, limit: float, loss_scale: Tensor | float) -> None:
        """Clipping is folded into the kernel's scale, so it costs no pass over the gradients, and no host sync."""
        gradients = [p.grad for group in self.param_groups for p in group["params"] if p.grad is not None]
        self.gradient_norm = norm(gradients) / loss_scale
        excess = (self.gradient_norm + 1e-6) / limit if limit else torch.ones_like(self.gradient_norm)
        # The fused kernel divides gradients by the first, and does nothing if the second is 1.
        self.grad_scale = excess.clamp(min=1) * loss_scale
        self.found_inf = (~self.gradient_norm.isfinite()).float()


def norm(tensors: Iterable[Tensor]) -> Tensor:
    """The Euclidean norm of all elements together, in fp32."""
    tensors = list(tensors)
    if not tensors or tensors[0].device.type != "cpu":
        return torch.nn.utils.get_total_norm(tensors)
    # On a CPU, torch's own fp32 norm is a percent off for a large tensor. Short dot products are exact, and fast.
    chunks = (chunk.float() for tensor in tensors for chunk in tensor.reshape(-1).split(_DOT_CHUNK))
    return torch.stack([chunk @ chunk for chunk in chunks]).double().sum().sqrt().float()
