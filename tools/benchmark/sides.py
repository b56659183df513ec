"""What runs inside a benchmark's processes: the real trainer, or the padded baseline."""

import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from edu_dist.config import Config
from edu_dist.nn.precision import DTYPES, avoid_cudnn_attention
from edu_dist.processes import hardware
from edu_dist.processes.placement import Placement
from edu_dist.training.feed import Feed
from edu_dist.training.plan import Plan

# Neither side's process may hold the other's libraries, which would count towards its memory.
if TYPE_CHECKING:
    from benchmark.padded import Output
    from edu_dist.processes.ranks import Ranks
    from edu_dist.training.engine import Engine
    from edu_dist.training.step import Stepper

_MATMUL_SECONDS = {"cpu": 0.7, "cuda": 0.05}
# Each operator goes to the first group with a word that is part of its name.
_PROFILE_GROUPS = {
    "attention": ["bmm", "attention", "attn", "index_select"],
    "matrix products": ["aten::mm", "addmm", "linear"],
    "optimizer": ["adam"],
    "softmax, norms, activations": ["softmax", "layer_norm", "gelu", "exp_", "exp2", "amax"],
    "communication": ["gloo", "nccl", "c10d"],
    "copies and fills": ["copy_", "cat", "fill_", "zero_", "clone"],
    "other arithmetic": ["aten::"],
}


class Timing(NamedTuple):
    seconds: float
    tokens: float = 0
    flops: float = 0
    waiting_seconds: float = 0
    loss: float = 0


class Losses(NamedTuple):
    """Of the first step's rows, without dropout."""

    total: float
    tokens: list[float]  # every token's, term by term


class _OperatorCounter(TorchDispatchMode):
    """Counts what reaches a kernel, forward and backward. Views launch none, and are left out."""

    count = 0

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if not operator.is_view and operator is not torch.ops.aten._unsafe_view.default:
            self.count += 1
        return operator(*args, **kwargs or {})


class Side:
    def __init__(self, plan: Plan, device: torch.device) -> None:
        self.plan, self.device = plan, device
        self.precision = hardware.resolve_precision(plan.config.train.precision, device)
        self.feed = Feed(plan, 0, pin_memory=False)

    def step(self, step: int) -> Timing:
        raise NotImplementedError

    def describe(self) -> dict[str, object]:
        return {"precision": self.precision, "device": self.device.type, "threads": torch.get_num_threads()}

    def peak_memory(self) -> int:
        return hardware.peak_memory(self.device)

    def matmul_rate(self) -> float:
        """FLOP/s of large square products, in this side's precision and with its threads."""
        size = 2048 if self.device.type == "cpu" else 8192
        a, b, out = torch.randn(3, size, size, device=self.device).to(DTYPES[self.precision])
        float(torch.mm(a, b, out=out)[0, 0])
        started = time.perf_counter()
        products = 0
        while (seconds := time.perf_counter() - started) < _MATMUL_SECONDS[self.device.type]:
            float(torch.mm(a, b, out=out)[0, 0])  # reading a value waits for the device
            products += 1
        return 2 * size**3 * products / seconds

    def operators(self, step: int) -> int:
        with _OperatorCounter() as counter:
            self.step(step)
        return int(counter.count)

    def profile(self, step: int) -> dict[str, float]:
        """Each group of operators' share of one step."""
        with torch.profiler.profile(acc_events=True) as profiler:
            seconds = self.step(step).seconds
        shares: Counter[str] = Counter()
        for event in profiler.key_averages():
            groups = (name for name, words in _PROFILE_GROUPS.items() if any(word in event.key for word in words))
            if event.device_type.name == "CPU" and (group := next(groups, None)):
                own = event.self_cpu_time_total if self.device.type == "cpu" else event.self_device_time_total
                shares[group] += own / 1e6 / seconds
        return dict(shares.most_common()) | {"Python, random bits, waiting": 1 - shares.total()}


class Trainer(Side):
    """The steps of `launchers/train.py`: the same feed, engine and stepper."""

    _engine: "Engine"
    _stepper: "Stepper"
    _ranks: "Ranks"

    @classmethod
    @contextmanager
    def start(cls, config: Config, placement: Placement) -> Iterator["Trainer"]:
        from edu_dist.processes.ranks import joined
        from edu_dist.training.checkpoints import State
        from edu_dist.training.engine import Counters
        from edu_dist.training.run import fill, start_engine
        from edu_dist.training.step import Stepper

        hardware.share_cores(placement)
        side = cls(Plan.make(config, placement.size), hardware.device_for(placement))
        with joined(placement, side.device) as ranks:
            side._engine = start_engine(side.plan, ranks, Counters())
            fill(side._engine, side.plan, ranks, State())
            side._stepper = Stepper(side.plan, ranks, side._engine, lambda: False)
            side._ranks = ranks
            yield side

    def describe(self) -> dict[str, object]:
        return super().describe() | {"zero_stage": self.plan.zero["stage"]}

    def step(self, step: int) -> Timing:
        report = self._stepper(step)
        return Timing(report.seconds, report.tokens, report.flops, report.waiting_seconds, report.metrics["loss"])

    def score_reference(self) -> float:
        """As a run with preferences does before its first step. Returns the seconds that it took."""
        from edu_dist.training.checkpoints import Checkpoints, State
        from edu_dist.training.reference_pass import ReferencePass
        from edu_dist.training.step import Stepper

        run = Path(str(self.plan.config.run.dir))
        run.mkdir()
        started = time.perf_counter()
        scoring = ReferencePass(self.plan, self._ranks, self._engine, lambda: False)
        reference = scoring.complete(State(), Checkpoints(run, self.plan.shapes, (), keep=1))
        self._stepper = Stepper(self.plan, self._ranks, self._engine, lambda: False, reference)
        return time.perf_counter() - started

    def checkpoint_bytes(self) -> int:
        from edu_dist.training.checkpoints import Checkpoints, State
        from edu_dist.training.optimizer import MOMENTS

        with tempfile.TemporaryDirectory() as folder:
            checkpoints = Checkpoints(Path(folder), self.plan.shapes, MOMENTS[self.plan.config.train.optimizer], keep=1)
            checkpoints.save(State(), self._engine, self._ranks)
            return sum(path.stat().st_size for path in checkpoints.path(0).iterdir())

    def losses(self) -> Losses:
        phase = self.plan.phase(1)
        losses = self._engine.evaluate(self.plan.meta_model.collate(self.feed.global_batch(1), phase.decoders)).losses
        terms = {name: term for name, term in phase.terms.items() if len(losses[name])}
        total = sum(term.coefficient * float(losses[name].mean()) for name, term in terms.items())
        return Losses(total, torch.cat([losses[name] for name in terms]).tolist())


class Baseline(Side):
    @classmethod
    @contextmanager
    def start(cls, config: Config, placement: Placement, fixed: bool) -> Iterator["Baseline"]:
        yield cls(Plan.make(config, 1), hardware.device_for(placement), fixed)

    def __init__(self, plan: Plan, device: torch.device, fixed: bool) -> None:
        from benchmark.padded import PaddedEDU

        super().__init__(plan, device)
        with device:
            self._model = PaddedEDU(plan.meta_model.spec, fixed, *plan.dropouts)
        weights = plan.meta_model.initial_weights(plan.tokenizer, plan.config.train.seed, pretrained=False)
        self._model.load(zip(plan.shapes, weights, strict=True))
        self._adam = torch.optim.AdamW(self._model.parameters(), plan.config.train.lr, fused=True)
        # The trainer's process settings, which any script could have too, and which so must not count as its speed.
        avoid_cudnn_attention()
        hardware.release_freed_memory()
        hardware.tune_allocator(plan.parameters, device)

    def _forward(self, step: int) -> "Output":
        loss = self.plan.config.loss
        with torch.autocast(self.device.type, torch.bfloat16, enabled=self.precision == "bf16"):
            output: Output = self._model(self.feed.global_batch(step), loss.alpha, loss.beta)
        return output

    def step(self, step: int) -> Timing:
        started = time.perf_counter()
        self._model.train()
        loss = self._forward(step).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._model.parameters(), self.plan.config.train.clip_norm)
        self._adam.step()
        self._adam.zero_grad()
        loss.item()  # waits for the device
        return Timing(time.perf_counter() - started)

    @torch.no_grad()
    def losses(self) -> Losses:
        self._model.eval()
        output = self._forward(1)
        return Losses(float(output.loss), torch.cat([each[real] for each, real in output.tokens.values()]).tolist())
