"""Fitting a rank to the machine that it runs on."""

import ctypes
import os
import resource
from contextlib import suppress
from pathlib import Path

import psutil
import torch

from edu_dist.common.errors import UserError
from edu_dist.nn import int8
from edu_dist.nn.precision import DTYPES, FASTEST, INT8, computes_well
from edu_dist.processes.placement import Placement

# Above this many parameters, memory matters more than page faults.
LARGE_MODEL = 600_000_000
_TIGHT = 0.7  # of a rank's memory
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4  # from glibc's malloc.h


def device_for(placement: Placement) -> torch.device:
    if not torch.cuda.is_available() or os.environ.get("DS_ACCELERATOR") == "cpu":
        return torch.device("cpu")
    gpus = torch.cuda.device_count()
    if placement.by_srun and gpus == 1:  # under `--gpus-per-task=1`, each task sees its own GPU alone
        return torch.device("cuda", 0)
    if placement.local_rank >= gpus:
        raise UserError(f"{placement.local_size} ranks on this node, but it shows {gpus} GPUs. Start one for each GPU.")
    return torch.device("cuda", placement.local_rank)


def resolve_precision(setting: str, device: torch.device) -> str:
    if setting != "auto":
        return setting
    return next(name for name in ("bf16", "fp16", "fp32") if computes_well(DTYPES[name], device))


def memory_for_rank(device: torch.device, ranks_on_node: int) -> int:
    """Bytes. It is the whole, and not what is free now, so that a command plans alike every time."""
    if device.type == "cuda":
        return int(torch.cuda.get_device_properties(device).total_memory)
    memory = int(psutil.virtual_memory().total)
    with suppress(OSError, ValueError):  # a container may have less
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return memory // ranks_on_node


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def share_cores(placement: Placement) -> None:
    """Left alone, every rank would take every core."""
    if "OMP_NUM_THREADS" not in os.environ:
        torch.set_num_threads(max(1, min(torch.get_num_threads(), cores() // placement.local_size)))
    # When every core is busy, gloo's network thread wakes, pre-empts a thread that holds its lock, and spins for a
    # whole time slice. Under the batch policy, which new threads inherit, a waking thread pre-empts nobody.
    on_cpus = placement.size > 1 and device_for(placement).type == "cpu"
    if on_cpus and hasattr(os, "SCHED_BATCH") and os.sched_getscheduler(0) == os.SCHED_OTHER:
        with suppress(OSError):  # some sandboxes forbid it
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))


def tune_allocator(parameters: int, device: torch.device, is_after_speed: bool = False) -> None:
    """A small model keeps freed memory, which saves faulting it in again. A large one gives it back at once."""
    if device.type != "cpu":
        return
    if parameters <= LARGE_MODEL or is_after_speed:
        _keep_freed_memory()
    else:  # by itself glibc takes up to 32 MiB from its heap, where freed tensors leave holes between those kept
        _set_malloc_option(_M_MMAP_THRESHOLD, 1 << 20)


def tune_allocator_for_replies(precision: str) -> None:
    """In int8, faulting fresh memory in would take as long as reading a prompt."""
    if precision in (INT8, FASTEST) and int8.pays(device_for(Placement())):
        _keep_freed_memory()


def _keep_freed_memory() -> None:
    _set_malloc_option(_M_MMAP_MAX, 0)
    _set_malloc_option(_M_TRIM_THRESHOLD, -1)


def _set_malloc_option(option: int, value: int) -> None:
    users_choice = any(name.startswith("MALLOC_") for name in os.environ) or "malloc" in os.getenv("GLIBC_TUNABLES", "")
    mallopt = getattr(ctypes.CDLL(None), "mallopt", None)
    if mallopt and not users_choice:
        mallopt(option, value)


def is_memory_tight(ranks_on_node: int) -> bool:
    """On the host, and with the freed memory that the allocator keeps."""
    return bool(psutil.Process().memory_info().rss > _TIGHT * memory_for_rank(torch.device("cpu"), ranks_on_node))


def release_freed_memory() -> None:
    """Hand the allocator's free pages back to the system."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def peak_memory(device: torch.device) -> int:
    """Bytes: allocated on a GPU, resident on a CPU."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
