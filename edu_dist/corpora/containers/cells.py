"""Lists and objects that were stored as text, as JSON, Python or NumPy write them."""

import ast
import json
import re
import warnings
from typing import Any

_LIST_OR_OBJECT = re.compile(r"""\[\s*\]|\{\s*\}|\[\s*['"\[{].*['"\]}][\s,]*\]|\{\s*['"].*\}""", re.DOTALL)
# A string or a closing bracket, and the gap after it if another item follows with no comma.
_ITEM_END = re.compile(r"""('(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+"|[\]}])(\s+(?=['"\[{]))?""", re.DOTALL)


class Cell(str):
    """Text from a table, where a list can only be written as text."""


def looks_structured(text: str) -> bool:
    """`[laughs]` does not."""
    return bool(_LIST_OR_OBJECT.fullmatch(text.strip()))


def parsed(text: str) -> Any:
    """None if it is neither a list nor an object."""
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        value = _python_literal(text)
    return value if isinstance(value, list | dict) else None


def _python_literal(text: str) -> Any:
    # NumPy writes no commas, and Python would glue its strings into one.
    with_commas = _ITEM_END.sub(lambda match: f"{match[1]}," if match[2] else match[1], text.strip())
    try:
        with warnings.catch_warnings(action="ignore"):  # of unknown escapes
            return ast.literal_eval(with_commas)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return None
