"""The error that users can mend themselves."""

import difflib
from collections.abc import Iterable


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


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence naming the choice nearest to a mistyped word, or nothing if none is near."""
    nearest = difflib.get_close_matches(word, list(choices), n=1)
    return f" Did you mean {nearest[0]}?" if nearest else ""


def first_line(error: BaseException) -> str:
    """A library's error, short enough to quote."""
    return (str(error).strip() or type(error).__name__).splitlines()[0][:300]
