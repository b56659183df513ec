"""The host's cost of a step: with next to no arithmetic, what is left is the time to issue the operators."""

from functools import partial
from statistics import median

from benchmark.comparisons import Report, spread, timed
from benchmark.processes import running
from benchmark.sides import Trainer
from edu_dist.config import Config

_WARM_UP_STEPS = 5  # the first one compiles


def compiled_against_eager(eager_config: Config, compiled_config: Config, steps: int, profile: bool) -> Report:
    with (
        running(partial(Trainer.start, eager_config)) as eager,
        running(partial(Trainer.start, compiled_config)) as compiled,
    ):
        sides = {"eager": eager, "compiled": compiled}
        numbers = range(1, _WARM_UP_STEPS + steps + 1)
        pairs = [[timed(name, side, number).seconds for name, side in sides.items()] for number in numbers]
        measured = pairs[_WARM_UP_STEPS:]
        report: Report = eager("describe") | {
            "host_ms": 1000 * median(seconds for seconds, _ in measured),
            "host_ms_compiled": 1000 * median(seconds for _, seconds in measured),
            "compiled_over_eager": spread(with_compile / without for without, with_compile in measured),
            "first_compiled_step_seconds": pairs[0][1],
            "operators": eager("operators", numbers.stop),
        }
        if profile:
            report["profile"] = {name: side("profile", numbers.stop + 1) for name, side in sides.items()}
    return report
