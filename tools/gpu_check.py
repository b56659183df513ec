"""Check edu-dist on a GPU node, with the active Python. It installs and downloads nothing; all weights are random.

Each stage is stopped at its time limit, and the check goes on past any failure. docs/gpu-check.md says more.

example: python tools/gpu_check.py chat serve --results build/gpu-check
"""

import argparse
import json
import os
import shlex
import signal
import sys
import time
from collections.abc import Mapping
from pathlib import Path

from gpu import running, wheels
from gpu.running import FIGURES, LOG, PASSED
from gpu.stages import STAGES

STAGE_SECONDS = 450  # with the start, under eight minutes
_BUILD = wheels.ROOT / "build" / "gpu-check"


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("stages", nargs="*", metavar="STAGE", help=f"default: all, in this order: {', '.join(STAGES)}")
    add(
        "--results",
        type=Path,
        default=_BUILD,
        metavar="DIR",
        help="for the figures and log (default: build/gpu-check)",
    )
    add("--seconds", type=float, default=STAGE_SECONDS, metavar="N", help=f"a stage's limit (default: {STAGE_SECONDS})")
    add("--rehearse", action="store_true", help="on the CPU, with tiny models: it checks the check, and not a GPU")
    args = parser.parse_intermixed_args()
    if unknown := [name for name in args.stages if name not in STAGES]:
        parser.error(f"there is no stage {unknown[0]}. The stages are {', '.join(STAGES)}")
    return args


def environment(rehearses: bool) -> dict[str, str]:
    path = [str(wheels.ROOT)]
    target, active = wheels.target_python(), f"{sys.version_info.major}.{sys.version_info.minor}"
    if target == active:
        path.append(str(wheels.unpacked(_BUILD)))
    elif target:
        print(f"{wheels.FOLDER} is for Python {target}, and this is {active}, so it is not used.", file=sys.stderr)
    path += filter(None, [os.environ.get("PYTHONPATH")])
    variables = {"PYTHONPATH": os.pathsep.join(path), "PYTHONUNBUFFERED": "1", "HF_HUB_OFFLINE": "1"}
    variables["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"  # the node may have any
    if rehearses:
        variables |= {"EDU_DIST_GPU_REHEARSAL": "1", "CUDA_VISIBLE_DEVICES": "", "DS_ACCELERATOR": "cpu"}
    return variables


def why_unfit(results: Path, variables: Mapping[str, str], rehearses: bool) -> str | None:
    """Records what the node has."""
    node = running.run(["tools/gpu/node.py"], "node", STAGE_SECONDS, results, variables)
    if node.outcome != PASSED:
        cause = (results / LOG).read_text(errors="replace").splitlines()[-1]
        return f"{cause}. The node needs torch, transformers, peft and pytest; `make gpu-wheels` gathers the rest."
    running.record(results, "node", rehearsal=rehearses, date=time.strftime("%F %T %Z"), figures=node.figures)
    print(json.dumps(node.figures), flush=True)
    if not (node.figures["gpus"] or rehearses):
        return "gpu-check needs a CUDA device. `make gpu-rehearsal` runs it on the CPU."
    return None


def run_stage(stage: str, args: argparse.Namespace, variables: Mapping[str, str]) -> bool:
    """Returns whether all its commands passed."""
    deadline = time.monotonic() + args.seconds
    outcomes = []
    for command in filter(None, (each.rehearsal if args.rehearse else each.on_gpu for each in STAGES[stage])):
        found = running.run(shlex.split(command), stage, deadline - time.monotonic(), args.results, variables)
        running.record(args.results, stage, command=command, **found._asdict())
        print(f"{stage}: {found.outcome} in {found.seconds:.0f} s: python {command}", flush=True)
        outcomes.append(found.outcome)
    if not outcomes:
        print(f"{stage}: skipped, since it has no rehearsal", flush=True)
    return all(outcome == PASSED for outcome in outcomes)


def main() -> int:
    args = parse()
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))  # so that the running command is ended
    args.results = args.results.resolve()
    args.results.mkdir(parents=True, exist_ok=True)
    variables = environment(args.rehearse)
    if cause := why_unfit(args.results, variables, args.rehearse):
        print(f"error: {cause}", file=sys.stderr)
        return 1
    failed = [stage for stage in args.stages or STAGES if not run_stage(stage, args, variables)]
    print(f"failed: {', '.join(failed)}" if failed else "All passed.")
    print(f"figures: {args.results / FIGURES}", f"output: {args.results / LOG}", sep="\n")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
