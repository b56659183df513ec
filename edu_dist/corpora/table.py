"""Rows of a CSV or TSV file, as spreadsheets save them."""

import csv
import re
from collections.abc import Callable, Collection, Iterator
from typing import Any

from edu_dist.common.errors import UserError
from edu_dist.corpora.source import MAX_LINE_CHARS, Source

# Whether a line's lower-case cells are the header that a reader is looking for.
Wanted = Callable[[Collection[str]], bool]


def header(line: str, wanted: Wanted) -> tuple[list[str], str] | None:
    """The column names and the separator, if this line is such a header."""
    for separator in "\t,;|":
        names = [name.strip(' "').lower() for name in line.split(separator)]
        if wanted(names):
            return names, separator
    return None


def unquoted(line: str) -> str:
    """A tab-separated line of a file without a header, as it was before a spreadsheet quoted its cells."""
    csv.field_size_limit(MAX_LINE_CHARS)
    return "\t".join(next(csv.reader([line], delimiter="\t"))) if re.match(r'"\S', line) else line


def rows(source: Source, wanted: Wanted) -> Iterator[dict[str, Any]]:
    """Whatever stands above the header is a title."""
    lines = source.lines()
    for line in lines:
        if found := header(line, wanted):
            break
    else:
        raise UserError(f"{source.path}: no line has the expected column names.")
    names, separator = found
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise source.error(f"two columns are named {twice[0]!r}.")
    # MNLI's and GLUE's tab-separated files have no quoting: their quotation marks are text.
    quoting: Any = csv.QUOTE_NONE if separator == "\t" and not line.startswith('"') else csv.QUOTE_MINIMAL
    needed = max(index for index, name in enumerate(names) if name) + 1
    csv.field_size_limit(MAX_LINE_CHARS)
    ended = (f"{line}\n" for line in lines)
    try:
        for cells in csv.reader(ended, delimiter=separator, quoting=quoting, skipinitialspace=True, strict=True):
            if not any(cell.strip() for cell in cells):
                continue
            if len(cells) < needed or any(cell.strip() for cell in cells[len(names) :]):
                raise source.error(f"the row has {len(cells)} columns, and the header {len(names)}.")
            yield dict(zip(names, cells, strict=False))
    except csv.Error as error:
        raise source.error(f"bad quoting ({error}).") from None
