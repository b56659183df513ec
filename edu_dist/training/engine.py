"""DeepSpeed. This is the only module that imports it, and the only one that touches its internals.

Every method here is collective: all ranks call it, in the same order.
"""

import logging
import math
import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext, redirect_stdout
from functools import partial
from typing import Any, TypeVar

import torch
from pydantic import BaseModel, ValidationError
from torch import Tensor

from edu_dist.common.errors import UserError
from edu_dist.models.base import Model, Output
from edu_dist.nn.frozen import as_held
from edu_dist.nn.precision import DTYPES
from edu_dist.nn.stack import Layer
from edu_dist.processes.hardware import release_freed_memory
from edu_dist.processes.ranks import PATIENCE, Ranks
from edu_dist.tokens.batch import to_device
from edu_dist.training.optimizer import make_optimizer
from edu_dist.training.plan import Plan

# DeepSpeed logs to standard output, which is for results, and on a CPU it warns as it is imported.
with open(os.devnull, "w") as _nowhere, redirect_stdout(_nowhere):
    import deepspeed
    from deepspeed import utils as fragments
    from deepspeed.accelerator import get_accelerator
    from deepspeed.runtime.zero import stage_1_and_2
    from deepspeed.runtime.zero.config import DeepSpeedZeroConfig
deepspeed.utils.logger.handlers = [logging.StreamHandler()]
deepspeed.utils.logger.setLevel(logging.ERROR)
# DeepSpeed calls collectives under names that torch has deprecated, which a user can do nothing about.
warnings.filterwarnings("ignore", r"`torch\.distributed\.\w+` is deprecated", FutureWarning)

T = TypeVar("T")
WEIGHTS = "weights"
_GROWTH_STEPS = 1000


class Counters(BaseModel):
    """The optimizer's state that is not a tensor."""

    group_steps: dict[str, int] = {}
    loss_scale: float = 2.0**16  # fp16 only
    steps_since_overflow: int = 0


class Engine:
    """A model under ZeRO. It starts with zero weights: `fill` comes next."""

    def __init__(self, plan: Plan, ranks: Ranks, precision: str, counters: Counters) -> None:
        self._ranks = ranks
        self._stage = plan.zero["stage"]
        self._fp16 = precision == "fp16"
        self._group_steps = Counter(counters.group_steps)
        self.is_updating = False  # then the weights may be those of no whole step
        config = _deepspeed_config(plan, precision)
        train = plan.config.train

        if ranks.device.type == "cpu":
            # This op takes a minute to compile, and leaves its files in /dev/shm. Gloo does the same job.
            deepspeed.ops.__compatible_ops__["deepspeed_shm_comm"] = False
            get_accelerator().is_fp16_supported = lambda: True  # torch computes it on any CPU, if slowly
            if self._stage in (1, 2):  # DeepSpeed all-reduces each bucket either way; this way it copies it twice less
                config["zero_optimization"].setdefault("reduce_scatter", False)
            stage_1_and_2.all_gather_dp_groups = _share_updated_weights
        deepspeed.init_distributed(torch.distributed.get_backend(), auto_mpi_discovery=False, verbose=False)
        # DeepSpeed reduces in a clone of the world group, which would get torch's default timeout and not ours.
        deepspeed.comm.comm.cdb.new_group = partial(torch.distributed.new_group, timeout=PATIENCE)

        model = _build(plan, config, DTYPES[precision])
        if self._stage == 0:
            model.to(ranks.device)
        if self._stage == 3 and train.compile:  # gather a layer whole: a hook inside it would break its graph
            deepspeed.utils.set_z3_leaf_modules(model, [Layer])
        self._optimizer = make_optimizer(model, plan.shapes, train, clips=self._stage == 0)
        self._engine = deepspeed.initialize(model=model, optimizer=self._optimizer, config=config)[0]
        self._engine.enable_backward_allreduce = self._stage > 0 or ranks.size > 1
        if self._stage == 0:  # DeepSpeed's own walks the tree of modules, and builds every name, at each step
            self._engine.zero_grad = self._optimizer.zero_grad
        self._parameters: list[Any] = list(model.trained_parameters().values())
        release_freed_memory()
        self._create_optimizer_state()
        if self._fp16:
            self._set_loss_scale(counters)

    def begin_step(self, lr: float, frozen_groups: frozenset[str]) -> None:
        for group in self._optimizer.param_groups:
            group.update(lr=lr, frozen=group["name"] in frozen_groups)
        if not self._engine.module.training:
            self._engine.train()

    def forward(self, batch: Any, weights: Mapping[str, float]) -> Output:
        output: Output = self._engine(to_device(batch, self._ranks.device), weights)
        return output

    def backward(self, loss: Tensor) -> None:
        self._engine.backward(loss)

    def begin_micro_batch(self, is_last: bool) -> None:
        """Steps may differ in their number of micro-batches."""
        self._engine.set_gradient_accumulation_boundary(is_last)

    def update_if_last_micro_batch(self) -> None:
        self.is_updating = self._engine.is_gradient_accumulation_boundary()
        self._engine.step()

    def finish_step(self) -> float:
        """The global gradient norm before clipping.

        If it is not finite, nothing was updated. Under fp16 the loss scale was lowered, and the step can be repeated.
        """
        self.is_updating = False
        if self._stage == 0:
            gradient_norm = float(self._optimizer.gradient_norm)
        elif self._engine.optimizer.overflow:
            return math.inf
        else:
            gradient_norm = float(self._engine.get_global_grad_norm())
        if not 0 <= gradient_norm < math.inf:  # DeepSpeed writes −1 for a norm that is not finite
            return math.inf
        self._group_steps.update({group["name"] for group in self._optimizer.param_groups if not group["frozen"]})
        return gradient_norm

    @torch.no_grad()
    def evaluate(self, batch: Any) -> Output:
        if self._engine.module.training:
            self._engine.eval()
        return self.forward(batch, weights={})

    @torch.no_grad()
    def call(self, action: Callable[[Model], T]) -> T:
        """Run `action` in the place of the model's forward pass: outside it, ZeRO-3 leaves the weights empty."""
        model, results = self._engine.module, []
        self._engine.eval()
        model.forward = lambda: results.append(action(model))
        try:
            self._engine()
        finally:
            del model.forward
        return results[0]

    def gather(self, kind: str) -> Iterator[Tensor]:
        """Each trained parameter's fp32 `WEIGHTS`, or one of its moments, whole, one at a time."""
        for parameter in self._parameters:
            if self._stage == 0:
                yield parameter.data if kind == WEIGHTS else self._optimizer.state[parameter][kind]
            elif kind == WEIGHTS:
                yield fragments.safe_get_full_fp32_param(parameter)
            else:
                yield fragments.safe_get_full_optimizer_state(parameter, kind)

    @torch.no_grad()
    def fill(self, kind: str, tensors: Iterable[Tensor]) -> None:
        """The reverse of `gather`, before the first step. A rank keeps only its own part of each tensor."""
        for parameter, tensor in zip(self._parameters, tensors, strict=True):
            if self._stage == 3:
                # DeepSpeed's setter for whole tensors fails on one that does not divide evenly among the ranks.
                part = self._own_part(parameter, tensor)
                if kind == WEIGHTS:
                    parameter.ds_tensor.copy_(part)
                    fragments.safe_set_local_fp32_param(parameter, part)
                else:
                    fragments.safe_set_local_optimizer_state(parameter, part, kind)
            elif kind == WEIGHTS:
                parameter.copy_(tensor)
                fragments.safe_set_full_fp32_param(parameter, tensor)  # does nothing at stage 0
            elif self._stage == 0:
                self._optimizer.state[parameter][kind].copy_(tensor)
            else:
                fragments.safe_set_full_optimizer_state(parameter, tensor, kind)

    def replace_weights(self, tensors: Iterable[Tensor]) -> None:
        """`fill` for a model that has been run: ZeRO-3 would go on using the small parameters that it has gathered."""
        self._engine.empty_partition_cache()
        self.fill(WEIGHTS, tensors)

    @torch.no_grad()
    def fill_fixed(self, tensors: Iterable[tuple[str, Tensor]]) -> None:
        """Set the frozen parameters and the buffers, which the optimizer knows nothing of."""
        model = self._engine.module
        places = dict(model.named_buffers()) | dict(model.named_parameters())
        for name, tensor in as_held(model, tensors):
            if hasattr(places[name], "ds_tensor"):
                places[name].ds_tensor.copy_(self._own_part(places[name], tensor))
            else:
                places[name].copy_(tensor)

    def release(self) -> None:
        """Frees the model's memory for good. Dropping the engine would not: DeepSpeed's hooks hold on to it."""
        model = self._engine.module
        for parameter in (*model.parameters(), *model.buffers()):
            for tensor in _storage(parameter):
                tensor.data = tensor.new_empty(0)
        self._optimizer.state.clear()
        release_freed_memory()
        torch.cuda.empty_cache()

    def _own_part(self, parameter: Any, tensor: Tensor) -> Tensor:
        """This rank's partition of a whole tensor, under ZeRO-3."""
        size = parameter.ds_tensor.numel()
        part = tensor.flatten()[self._ranks.rank * size :][:size]
        return torch.nn.functional.pad(part, (0, size - len(part)))

    @property
    def loss_scale(self) -> float | None:
        return self.counters().loss_scale if self._fp16 else None

    def counters(self) -> Counters:
        counters = Counters(group_steps=self._group_steps)
        if self._fp16 and self._stage == 0:
            state = self._engine.torch_autocast_z0_gradscaler.state_dict()
            counters.loss_scale = state["scale"]
            counters.steps_since_overflow = state["_growth_tracker"]
        elif self._fp16:
            scaler = self._engine.optimizer.loss_scaler
            counters.loss_scale = float(scaler.cur_scale)
            counters.steps_since_overflow = (scaler.cur_iter - scaler.last_overflow_iter - 1) % _GROWTH_STEPS
        return counters

    def _set_loss_scale(self, counters: Counters) -> None:
        if self._stage == 0:
            scaler = self._engine.torch_autocast_z0_gradscaler
            state = {"scale": counters.loss_scale, "_growth_tracker": counters.steps_since_overflow}
            scaler.load_state_dict(scaler.state_dict() | state | {"growth_interval": _GROWTH_STEPS})
        else:
            scaler = self._engine.optimizer.loss_scaler
            scaler.cur_scale, scaler.cur_iter = counters.loss_scale, counters.steps_since_overflow

    def _create_optimizer_state(self) -> None:
        """The optimizer would make its state in the first step, but a checkpoint needs somewhere to go before that."""
        zero, groups = self._engine.optimizer, self._optimizer.param_groups
        if self._stage == 3:
            flat = enumerate(zero.fp32_partitioned_groups_flat)
            owned = [(partition, groups[zero.sub_group_to_group_id[index]]) for index, partition in flat]
        else:
            owned = [(parameter, group) for group in groups for parameter in group["params"]]
        for parameter, group in owned:
            self._optimizer.create_state(parameter, self._group_steps[group["name"]])
        if self._stage in (1, 2):
            zero._lazy_init_hp_params_optimizer_state()


def _build(plan: Plan, config: dict[str, Any], compute: torch.dtype) -> Model:
    """With each parameter in the dtype that it is held in."""
    stage = plan.zero["stage"]
    # Under ZeRO in half precision, DeepSpeed holds every parameter in that.
    narrow = plan.meta_model.narrow_dtypes(compute) if stage == 0 or compute == torch.float32 else {}
    # Under ZeRO-3 each module is partitioned as it is built, so no rank ever holds the whole model.
    smallest = next(iter(narrow.values()), compute)
    with deepspeed.zero.Init(config_dict_or_path=config, dtype=smallest) if stage == 3 else nullcontext():
        model = plan.build_model()
    for name, parameter in model.named_parameters() if narrow else ():
        for tensor in _storage(parameter):
            tensor.data = torch.empty_like(tensor, dtype=narrow.get(name, torch.float32))
    return model


def _storage(parameter: Any) -> list[Tensor]:
    """Under ZeRO-3, a parameter is a placeholder beside its partition."""
    return [parameter, parameter.ds_tensor] if hasattr(parameter, "ds_tensor") else [parameter]


def _share_updated_weights(partitioned_param_groups: Sequence[Sequence[Tensor]], **_: object) -> None:
    """ZeRO-1 and -2's all-gather, in place. Gloo's own goes through a fresh copy of the model at every step."""
    for partitions in partitioned_param_groups:
        for owner, partition in enumerate(partitions):
            torch.distributed.broadcast(partition.detach(), owner)


def _deepspeed_config(plan: Plan, precision: str) -> dict[str, Any]:
    try:
        DeepSpeedZeroConfig(**plan.zero)
    except ValidationError as error:
        problem = error.errors()[0]
        raise UserError(f"{plan.config.deepspeed}: {'.'.join(map(str, problem['loc']))}: {problem['msg']}.") from None
    stage = plan.zero["stage"]
    # A bucket is allocated whole, so one larger than the model only costs time.
    bucket = min(plan.zero.get("reduce_bucket_size", plan.trained_parameters), plan.trained_parameters)
    config: dict[str, Any] = {
        "train_micro_batch_size_per_gpu": plan.micro_batch_size,
        "gradient_accumulation_steps": 1,  # `begin_micro_batch` says when to update; this only divides the loss
        "gradient_clipping": plan.config.train.clip_norm if stage else 0.0,
        "zero_optimization": plan.zero | {"reduce_bucket_size": bucket},
        "zero_allow_untested_optimizer": True,  # it derives from torch's, but DeepSpeed compares exact types
        "zero_force_ds_cpu_optimizer": False,
        "timers": {"throughput": {"enabled": False}},  # that timer waits for the device twice a step
    }
    if precision != "fp32" and stage == 0:  # without ZeRO, DeepSpeed's bf16 mode keeps no fp32 master weights
        config["torch_autocast"] = {
            "enabled": True,
            "dtype": str(DTYPES[precision]),
            "lower_precision_safe_modules": [],
        }
    elif precision == "bf16":
        config["bf16"] = {"enabled": True}
    elif precision == "fp16":
        config["fp16"] = {"enabled": True, "hysteresis": 1, "loss_scale_window": _GROWTH_STEPS}
    return config
