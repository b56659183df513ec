"""The memory that a device has left."""

import gc
from contextlib import suppress
from pathlib import Path

import psutil
import torch


def free_bytes(device: torch.device) -> int:
    """What this process could still allocate now."""
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return int(torch.cuda.mem_get_info(device)[0] + cached)
    free = int(psutil.virtual_memory().available)
    with suppress(OSError, ValueError):  # a container may have less
        limit = int(Path("/sys/fs/cgroup/memory.max").read_text())
        free = min(free, max(limit - psutil.Process().memory_info().rss, 0))
    return free


def release_unused() -> None:
    """Frees the tensors that nothing refers to any more, such as those of a pass that ran out of memory."""
    gc.collect()
    torch.cuda.empty_cache()
