"""The error that users can mend themselves."""

import difflib
import re
from collections.abc import Iterable

# As torch's allocators say it, and CUDA and its libraries when they allocate by themselves.
_OUT_OF_MEMORY = re.compile(r"out of memory|_STATUS_ALLOC_FAILED|DefaultCPUAllocator: can't allocate memory")
_ASKED = re.compile(r"Tried to allocate ([\d.]+ \w+)\. GPU (\d+) has a total capacity of ([\d.]+ \w+)")


class UserError(ValueError):
    """Bad input, a bad setting or a failing resource. Commands print the message alone, with no traceback."""


class DataError(UserError):
    """A rank could not read its shards. Every rank raises it, at the same point."""


class TooLongError(UserError):
    """A prompt does not fit the model, even without its earlier turns."""


class DivergedError(UserError):
    """A loss or a gradient is not finite."""

    def __init__(self, step: int, cause: str) -> None:
        super().__init__(
            f"training diverged at step {step}: {cause}. Nothing from this step was saved. "
            "Try a lower train.lr, or bf16 or fp32 in place of fp16."
        )


def is_out_of_memory(error: BaseException) -> bool:
    """On any device. It needs no import of torch."""
    if type(error).__name__ == "OutOfMemoryError":
        return True
    return isinstance(error, RuntimeError) and bool(_OUT_OF_MEMORY.search(str(error)))


def describe_out_of_memory(error: BaseException) -> str:
    """The start of a message. torch's own is a paragraph on its allocator."""
    if asked := _ASKED.search(str(error)):
        return f"GPU {asked[2]}, which has {asked[3]}, ran out of memory when asked for {asked[1]} more"
    return f"the {'machine' if 'DefaultCPUAllocator' in str(error) else 'GPU'} ran out of memory"


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence naming the choice nearest to a mistyped word, or nothing if none is near."""
    nearest = difflib.get_close_matches(word, list(choices), n=1)
    return f" Did you mean {nearest[0]}?" if nearest else ""


def first_line(error: BaseException) -> str:
    """A library's error, short enough to quote."""
    return (str(error).strip() or type(error).__name__).splitlines()[0][:300]
