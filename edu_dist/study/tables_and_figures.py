"""A study's tables and figures."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from string import ascii_lowercase
from typing import NamedTuple

import matplotlib.figure
import numpy as np
from scipy import stats

from edu_dist.common.console import warn
from edu_dist.common.errors import UserError, suggest
from edu_dist.common.files import replacing, write_text
from edu_dist.corpora import Options, locate
from edu_dist.corpora.examples import read_examples
from edu_dist.corpora.support import with_support
from edu_dist.evaluation.pairing import mismatch
from edu_dist.evaluation.paper_table import REFERENCES
from edu_dist.evaluation.report import Report
from edu_dist.evaluation.tables import escaped, render
from edu_dist.evaluation.verdicts import OF_REFERENCES
from edu_dist.export.bundle import load_dialogue_model
from edu_dist.inference.generation import Generator
from edu_dist.study.commands import filled
from edu_dist.study.design import Cell, Examples, Figure, Study, Table
from edu_dist.study.runner import Models, Reports

_STYLES = {"md": "markdown", "tex": "latex"}
_PLAIN_TEXT = {"parse_math": False}


class Estimate(NamedTuple):
    """A metric over several seeds, with an interval that covers both the seeds and the choice of test rows."""

    value: float
    margin: float  # half of a 95% interval
    seeds: int


def publish(study: Study, models: Models, reports: Reports, out: Path) -> str:
    """Writes each to its own files, and returns the tables as text."""
    _refuse_unknown_metrics(study, reports)
    shown = []
    for name, table in study.tables.items():
        cells, numbers = _tabulate(study, table, reports)
        notes = _notes(study, table)
        _write_table(out / "tables" / name, cells, 1, notes)
        write_text(out / "tables" / f"{name}.csv", render(numbers, "csv") + "\n")
        shown.append("\n".join([f"{name}: {table.title}", render(cells, "terminal", labels=1), *notes]))
    for name, examples in study.examples.items():
        cells = table_of(examples, study, models)
        _write_table(out / "tables" / name, cells, 3, [])
        shown.append(f"{name}: {examples.title}\n{render(cells, 'terminal', labels=3)}")
    for name, figure in study.figures.items():
        (out / "figures").mkdir(exist_ok=True)
        with replacing(out / "figures" / f"{name}.png") as stream:
            _draw(figure, reports).savefig(stream, format="png", dpi=150)
    return "\n\n".join(shown)


def _refuse_unknown_metrics(study: Study, reports: Reports) -> None:
    """One variant may lack a metric, as E + D lacks U's. If all do, it is a mistake."""
    for name, item in study.tables_and_figures.items():
        cells = item.cells()
        known = {key for cell in cells for each in reports[cell.variant, cell.scored].values() for key in each.metrics}
        if known and (unknown := [cell.metric for cell in cells if cell.metric not in known]):
            hint = suggest(unknown[0], known)
            raise UserError(f"{name}: no evaluation gave {unknown[0]}.{hint} The runs and their scores are kept.")


def _estimate(reports: Reports, cell: Cell, against: Cell | None = None) -> Estimate | None:
    base = reports[against.variant, against.scored] if against else None
    own = reports[cell.variant, cell.scored]
    if against and base:
        for cause in _mismatches(cell.metric, own, base):
            warn(f"{cell.variant} {cause} than {against.variant}, so their {cell.metric} may not be comparable.")
    return estimate(cell.metric, own, base)


def _mismatches(metric: str, own: Mapping[int, Report], base: Mapping[int, Report]) -> list[str]:
    pairs = [(base[seed], own[seed]) for seed in own if seed in base]
    found = [mismatch(metric, *pair) for pair in pairs if all(metric in report.metrics for report in pair)]
    return sorted({each.cause for each in found if each})


def _write_table(stem: Path, cells: list[list[str]], labels: int, notes: list[str]) -> None:
    stem.parent.mkdir(exist_ok=True)
    for suffix, style in _STYLES.items():
        paragraphs = [render(cells, style, labels), *(escaped(note, style) for note in notes)]
        write_text(stem.with_name(f"{stem.name}.{suffix}"), "\n\n".join(paragraphs) + "\n")


def _tabulate(study: Study, table: Table, reports: Reports) -> tuple[list[list[str]], list[list[str]]]:
    """For reading, and with one line of plain numbers for each cell."""
    headings = [column.label or column.metric for column in table.columns]
    has_paper = any(row.paper for row in table.rows)
    cells = [["model", "seeds", *headings]]
    numbers = [["model", "column", "value", "low", "high", "seeds", *["paper", "caveats"] * has_paper]]
    for label, own, published in _rows(study, table, reports):
        bases = [table.cell(table.against, column) if table.against else None for column in table.columns]
        found = [cell and _estimate(reports, cell, base) for cell, base in zip(own, bases, strict=True)]
        line = [label, str(max((each.seeds for each in found if each), default=0))]
        for heading, cell, each, figure in zip(headings, own, found, published, strict=True):
            marks = _marks(study, cell) if cell and figure else ""
            line.append(
                written(each, signed=bool(table.against))
                + (f" ({figure} {marks})".replace(" )", ")") if figure else "")
            )
            if each:
                bounds = (f"{bound:.6g}" for bound in (each.value, each.value - each.margin, each.value + each.margin))
                numbers.append([label, heading, *bounds, str(each.seeds), *[figure, marks] * has_paper])
        cells.append(line)
    return cells, numbers


def _rows(study: Study, table: Table, reports: Reports) -> Iterator[tuple[str, Sequence[Cell | None], list[str]]]:
    """Each with its label, and the paper's figures. Where a referee gave a column, the last is for the references."""
    nothing = [""] * len(table.columns)
    for row in table.rows:
        label = row.label or study.variants[row.variant].label or row.variant
        published = [figure * (figure != "-") for figure in row.paper] or nothing
        yield label, [table.cell(row, column) for column in table.columns], published
    first = (table.cell(table.rows[0], column) for column in table.columns)
    floors = [cell._replace(metric=cell.metric + OF_REFERENCES) for cell in first]
    known = [cell if _estimate(reports, cell) else None for cell in floors]
    if any(known) and not table.against:
        yield REFERENCES, known, nothing


def _marks(study: Study, cell: Cell) -> str:
    return "".join(mark for mark, each in zip(ascii_lowercase, study.caveats, strict=False) if each.applies_to(cell))


def _notes(study: Study, table: Table) -> list[str]:
    published = [table.cell(row, column) for row in table.rows if row.paper for column in table.columns]
    marks = sorted({mark for cell in published for mark in _marks(study, cell)})
    reasons = [f"{mark}: {study.caveats[ascii_lowercase.index(mark)].reason}" for mark in marks]
    return ["Brackets hold the paper's figures. Those with a letter cannot be compared with ours.", *reasons] * bool(
        published
    )


def written(found: Estimate | None, signed: bool = False) -> str:
    """To the margin's second digit."""
    if not found:
        return "–"
    decimals = min(max(1 - math.floor(math.log10(found.margin)), 0), 5) if 0 < found.margin < math.inf else 3
    return f"{found.value:{'+' if signed else ''}.{decimals}f} ± {found.margin:.{decimals}f}"


def _draw(figure: Figure, reports: Reports) -> matplotlib.figure.Figure:
    canvas = matplotlib.figure.Figure(figsize=(5 * len(figure.metrics), 3.8), layout="constrained")
    ticks = list(dict.fromkeys(x for points in figure.lines.values() for x in points))
    for axes, metric in zip(canvas.subplots(1, len(figure.metrics), squeeze=False)[0], figure.metrics, strict=True):
        for label, points in figure.lines.items():
            found = {ticks.index(x): _estimate(reports, figure.cell(variant, metric)) for x, variant in points.items()}
            if drawn := [(x, each.value, each.margin) for x, each in found.items() if each]:
                axes.errorbar(*zip(*drawn, strict=True), label=label, marker="o", capsize=3)
        axes.set_xticks(range(len(ticks)), ticks, **_PLAIN_TEXT)
        axes.set_xlabel(figure.x_label, **_PLAIN_TEXT)
        axes.set_ylabel(metric)
        for text in axes.legend().get_texts():
            text.set(**_PLAIN_TEXT)
    canvas.suptitle(figure.title, **_PLAIN_TEXT)
    return canvas


def estimate(
    metric: str, reports: Mapping[int, Report], against: Mapping[int, Report] | None = None
) -> Estimate | None:
    """The mean over seeds. With `against`, that of the differences, paired by seed and by row."""
    sides = [(1, reports)] if against is None else [(1, reports), (-1, against)]
    seeds = [seed for seed in reports if all(seed in side and metric in side[seed].metrics for _, side in sides)]
    if len({side[seed].fingerprints[metric] for seed in seeds for _, side in sides}) != 1:
        return None
    values = [sum(sign * side[seed].metrics[metric].value for sign, side in sides) for seed in seeds]
    resampled = [sum(sign * side[seed].metrics[metric].resampled for sign, side in sides) for seed in seeds]
    from_rows = stats.norm.ppf(0.975) * np.array(resampled).mean(0).std()
    from_seeds = stats.t.ppf(0.975, len(seeds) - 1) * stats.sem(values) if len(seeds) > 1 else 0.0
    return Estimate(float(np.mean(values)), float(np.hypot(from_rows, from_seeds)), len(seeds))


def table_of(examples: Examples, study: Study, models: Mapping[str, Mapping[int, Path]]) -> list[list[str]]:
    """Each variant's first seed answers the middle turn of the data's first dialogues, with each of its decoders."""
    data = read_examples(locate.sources(filled([examples.data], study.inputs), Options(), locate.TEST))
    dialogues = [list(own) for _, own in groupby(data, key=lambda each: each.dialogue)][: examples.count]
    asked = list(with_support((own[len(own) // 2] for own in dialogues), data))
    lines = {
        "persona": [" ".join(each.persona) for each in asked],
        "query": [" ".join(each.history[-1:]) for each in asked],
        "reference": [each.response for each in asked],
    }
    for name in (name for name in examples.variants if models[name]):
        loaded = load_dialogue_model(str(models[name][min(models[name])]))
        decoders = loaded.provenance.trained_decoders
        for decoder in decoders:
            label = (study.variants[name].label or name) + (f", {decoder}" if len(decoders) > 1 else "")
            lines[label] = [best for best, *_ in Generator(loaded, {}, decoder)(asked)]
    rows = [[str(index + 1), label, texts[index]] for index in range(len(asked)) for label, texts in lines.items()]
    return [["example", "from", "text"], *rows]
