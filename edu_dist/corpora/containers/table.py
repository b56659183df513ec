"""Rows of a CSV or TSV file, as spreadsheets save them."""

import csv
import io
import re
from collections import deque
from collections.abc import Callable, Collection, Iterator
from itertools import chain, islice
from typing import Any

from edu_dist.common.errors import UserError
from edu_dist.corpora.containers.source import MAX_LINE_CHARS, Source

# Whether a line's lower-case cells are the header that a reader is looking for.
Wanted = Callable[[Collection[str]], bool]
_MOST_LINES_IN_ROW = 1000
_NO_SEPARATOR = "\0"  # for a single column: no line that is read holds it


def header(line: str, wanted: Wanted) -> tuple[list[str], str] | None:
    """The column names and the separator, if this line is such a header."""
    for separator in [each for each in "\t,;|" if each in line] or [_NO_SEPARATOR]:
        names = [name.strip(' "').lower() for name in line.split(separator)]
        if wanted(names):
            return names, separator
    return None


def unquoted(line: str) -> str:
    """A tab-separated line of a file without a header, as it was before a spreadsheet quoted its cells."""
    csv.field_size_limit(MAX_LINE_CHARS)
    return "\t".join(next(csv.reader([line], delimiter="\t"))) if re.match(r'"\S', line) else line


def rows(
    source: Source, wanted: Wanted, first_line: int = 1, tabs_may_be_quoted: bool = False
) -> Iterator[dict[str, Any]]:
    """Whatever stands above the header is a title."""
    lines = source.lines()
    for line in lines:
        if source.line >= first_line and (found := header(line, wanted)):
            break
    else:
        raise UserError(f"{source.path}: no line has the expected column names.")
    names, separator = found
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise source.error(f"two columns are named {twice[0]!r}.")
    needed = max(index for index, name in enumerate(names) if name) + 1
    csv.field_size_limit(MAX_LINE_CHARS)
    ended = (f"{line}\n" for line in lines)
    records: Iterator[list[str]]
    if separator != "\t" or line.startswith('"'):
        records = csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=True)
    elif tabs_may_be_quoted:
        records = _tab_separated(source, ended, len(names))
    else:  # MNLI's and GLUE's files have no quoting: their quotation marks are text
        records = csv.reader(ended, delimiter=separator, quoting=csv.QUOTE_NONE, skipinitialspace=True)
    try:
        for cells in records:
            if not any(cell.strip() for cell in cells):
                continue
            if len(cells) < needed or any(cell.strip() for cell in cells[len(names) :]):
                raise source.error(f"the row has {len(cells)} columns, and the header {len(names)}.")
            yield dict(zip(names, cells, strict=False))
    except csv.Error as error:
        raise source.error(f"bad quoting ({error}).") from None


def _tab_separated(source: Source, lines: Iterator[str], columns: int) -> Iterator[list[str]]:
    """Quotes are text, unless the row is just what pandas or a spreadsheet writes for a cell that needs quoting."""
    ahead: deque[str] = deque()
    while line := ahead.popleft() if ahead else next(lines, ""):
        cells = line.removesuffix("\n").split("\t")
        if any(cell.startswith('"') for cell in cells):
            ahead.extend(islice(lines, _MOST_LINES_IN_ROW - len(ahead)))
            cells, further_lines = _quoted_row(line, ahead, columns) or (cells, 0)
            for _ in range(further_lines):
                ahead.popleft()
        unread = len(ahead)
        source.line -= unread  # so that an error names this row's line
        yield cells
        source.line += unread


def _quoted_row(line: str, ahead: deque[str], columns: int) -> tuple[list[str], int] | None:
    """The cells, and how many of the lines ahead they take."""
    reader = csv.reader(chain([line], ahead), delimiter="\t", strict=True)
    try:
        cells = next(reader)
    except csv.Error:
        return None
    taken = [line, *islice(ahead, reader.line_num - 1)]
    rewritten = io.StringIO()
    csv.writer(rewritten, delimiter="\t", lineterminator="\n").writerow(cells)
    are_whole_rows = len(taken) > 1 and all(each.count("\t") == columns - 1 for each in taken)
    if len(cells) != columns or rewritten.getvalue() != "".join(taken) or are_whole_rows:
        return None
    return cells, len(taken) - 1
