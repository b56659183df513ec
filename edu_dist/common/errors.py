"""The error that users can mend themselves."""

import difflib
from collections.abc import Iterable


class UserError(ValueError):
    """Bad input, a bad setting or a failing resource. Commands print the message alone, with no traceback."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence naming the choice nearest to a mistyped word, or nothing if none is near."""
    nearest = difflib.get_close_matches(word, list(choices), n=1)
    return f" Did you mean {nearest[0]}?" if nearest else ""


def first_line(error: BaseException) -> str:
    """A library's error, short enough to quote."""
    return (str(error).strip() or type(error).__name__).splitlines()[0][:300]


def check_version(what: object, found: object, newest: int) -> None:
    """Refuse a stored format that this release cannot read."""
    if not isinstance(found, int) or found < 1:
        raise UserError(f"{what} has no format version: it is damaged, or edu-dist did not write it.")
    if found > newest:
        raise NewerFormatError(f"{what} has format version {found}; this release reads up to {newest}. Upgrade it.")


class NewerFormatError(UserError):
    """Stored by a later release: sound, so never to be treated as damaged."""
