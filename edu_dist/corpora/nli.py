"""NLI rows (MNLI, CMNLI, OCNLI and our own), as JSON lines or as a table with a header."""

import csv
from collections.abc import Collection, Iterator
from typing import Any

from edu_dist.corpora.records import LABELS, Inference
from edu_dist.corpora.source import MAX_LINE_CHARS, Source

PREMISE, HYPOTHESIS, LABEL = ("premise", "sentence1"), ("hypothesis", "sentence2"), ("gold_label", "label")
# The official files mark rows without a majority label with "-"; their copies on the Hub, with -1.
_NO_LABEL = ("", "-", "-1")


def recognises(names: Collection[str]) -> bool:
    return any(name in names for name in (*PREMISE, *HYPOTHESIS))


def header_separator(line: str) -> str | None:
    """The separator, if this line is the header of an NLI table."""
    for separator in "\t,;":
        names = {name.strip(' "').lower() for name in line.split(separator)}
        if names.intersection(PREMISE) and names.intersection(HYPOTHESIS):
            return separator
    return None


def read(source: Source) -> Iterator[Inference]:
    return _inferences(source, source.objects())


def read_table(source: Source) -> Iterator[Inference]:
    return _inferences(source, _table_rows(source))


def _table_rows(source: Source) -> Iterator[dict[str, Any]]:
    lines = source.lines()
    header, separator = next((line, found) for line in lines if (found := header_separator(line)))
    names = [name.strip(' "').lower() for name in header.split(separator)]
    # MNLI's and GLUE's tab-separated files have no quoting: their quotation marks are text.
    quoting: Any = csv.QUOTE_NONE if separator == "\t" and not header.startswith('"') else csv.QUOTE_MINIMAL
    csv.field_size_limit(MAX_LINE_CHARS)
    try:
        for cells in csv.reader((f"{line}\n" for line in lines), delimiter=separator, quoting=quoting, strict=True):
            if not any(cell.strip() for cell in cells):
                continue
            if len(cells) < len(list(filter(None, names))) or any(cell.strip() for cell in cells[len(names) :]):
                raise source.error(f"the row has {len(cells)} columns, and the header {len(names)}.")
            yield dict(zip(names, cells, strict=False))
    except csv.Error as error:
        raise source.error(f"bad quoting ({error}).") from None


def _inferences(source: Source, rows: Iterator[dict[str, Any]]) -> Iterator[Inference]:
    for row in rows:
        premise = source.text(source.field(row, *PREMISE), "the premise")
        hypothesis = source.text(source.field(row, *HYPOTHESIS), "the hypothesis")
        written = next((row[name] for name in LABEL if row.get(name) is not None), "")
        label = str(written).strip().lower()
        if label in _NO_LABEL:
            source.skipped["without a label"] += 1
        elif label not in LABELS:
            problem = "is ambiguous, since data sets number them differently" if label.isdigit() else "is unknown"
            raise source.error(f"the label {label[:40]!r} {problem}. Use {', '.join(LABELS)}.")
        elif not premise or not hypothesis:
            source.skipped["with an empty premise or hypothesis"] += 1
        else:
            yield Inference(premise, hypothesis, label)
