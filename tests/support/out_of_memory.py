"""CUDA's out-of-memory error, for tests without a GPU. tests/gpu/test_out_of_memory.py provokes the real one."""

import torch


def run_out_of_memory(*_):
    raise torch.OutOfMemoryError(
        "CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total capacity of 14.56 GiB of which 1.03 GiB is "
        "free. Including non-PyTorch memory, this process has 13.52 GiB memory in use."
    )
