"""Reading the JSON files that carry a `format_version`."""

import json
from collections.abc import Callable
from typing import Any, TypeVar

from edu_dist.common.errors import UserError, first_line

T = TypeVar("T")


class DamagedFileError(UserError):
    """Not what edu-dist wrote."""


class NewerFormatError(UserError):
    """Stored by a later release: sound, so never to be treated as damaged."""


def parse_versioned(content: bytes, path: object, newest: int, build: Callable[[dict[str, Any]], T]) -> T:
    """Checks the version, and hands the JSON object to `build`, such as a pydantic model's `model_validate`."""
    try:
        stored = json.loads(content)
        check_version(path, stored.get("format_version") if isinstance(stored, dict) else None, newest)
        return build(stored)
    except UserError:
        raise
    except (KeyError, TypeError, ValueError) as error:  # json's and pydantic's errors are ValueErrors
        raise DamagedFileError(f"{path} is damaged: {first_line(error)}") from None


def check_version(path: object, found: object, newest: int) -> None:
    """Refuse a stored format that this release cannot read."""
    if not isinstance(found, int) or found < 1:
        raise DamagedFileError(f"{path} has no format version: it is damaged, or edu-dist did not write it.")
    if found > newest:
        raise NewerFormatError(f"{path} has format version {found}; this release reads up to {newest}. Upgrade it.")
