"""A table for a terminal, a page, a paper or a spreadsheet. Users' text in it stays text."""

import csv
import io
import re
from collections.abc import Callable
from functools import partial

from tabulate import tabulate

Table = list[list[str]]
_FORMATS = {"terminal": "plain", "markdown": "pipe", "latex": "latex_raw"}
_LATEX = {
    **{character: "\\" + character for character in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    # In the default font encoding, these would print as a dash and as Spanish marks.
    "|": r"\textbar{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    # At the start of a row, the line break before them would take these for its options.
    "[": "{[}",
    "*": "{*}",
}


def render(table: Table, style: str, labels: int = 2) -> str:
    """The headings and the first `labels` columns may hold users' text; the rest are figures, with their marks."""
    escape = partial(escaped, style=style)
    headings = list(map(escape, table[0]))
    rows = [[*map(escape, row[:labels]), *row[labels:]] for row in table[1:]]
    if style == "csv":
        stream = io.StringIO()
        csv.writer(stream, lineterminator="\n").writerows([headings, *rows])
        return stream.getvalue().rstrip("\n")
    alignment = ["left"] * labels + ["right"] * (len(headings) - labels)
    return tabulate(rows, headings, _FORMATS[style], disable_numparse=True, colalign=alignment if rows else None)


def escaped(text: str, style: str) -> str:
    escapes: dict[str, Callable[[str], str]] = {"csv": as_text, "markdown": _markdown, "latex": _latex}
    return escapes.get(style, str)(text)


def _markdown(text: str) -> str:
    return re.sub(
        r"[\\`*\[\]<>|&]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split())
    )  # `_` within a word is text


def _latex(text: str) -> str:
    escaped = " ".join(text.split()).translate(str.maketrans(_LATEX))
    return re.sub("-(?=-)", "-{}", escaped)  # two hyphens would be joined into a dash


def as_text(cell: str) -> str:
    """On one line, and behind an apostrophe if it would be read as a formula."""
    cell = " ".join(cell.split())
    return f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell
