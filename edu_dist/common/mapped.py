"""Weights that are mapped from their file count as a process's memory from the moment that they are read."""

import ctypes
import mmap

from torch import Tensor

_MADV_PAGEOUT = 21  # Linux's. Unlike MADV_DONTNEED, it is harmless to a tensor that turns out not to be mapped.
_WORTH_IT = 8 << 20  # bytes


def page_out(tensor: Tensor) -> None:
    """Gives its pages back, if it is large. They are read again if they are needed."""
    if tensor.is_cpu and tensor.nbytes >= _WORTH_IT:
        offset = tensor.data_ptr() % mmap.PAGESIZE
        start, size = ctypes.c_void_p(tensor.data_ptr() - offset), ctypes.c_size_t(offset + tensor.nbytes)
        ctypes.CDLL(None).madvise(start, size, _MADV_PAGEOUT)
