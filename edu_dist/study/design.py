"""A study file: what to train, how to score it, and which tables and figures to draw."""

import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path
from string import Template
from typing import Annotated, Any, NamedTuple

import yaml
from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeInt, PositiveInt, ValidationError

from edu_dist.common import yamlfile
from edu_dist.common.errors import UserError, suggest
from edu_dist.common.versioned import check_version
from edu_dist.config.schema import Section

FORMAT_VERSION = 1
SHIPPED = Path(__file__).with_name("shipped")

Name = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]  # it becomes a file's name
Words = Annotated[list[str], BeforeValidator(lambda value: shlex.split(value) if isinstance(value, str) else value)]
Seeds = Annotated[list[NonNegativeInt], Field(min_length=1), AfterValidator(lambda seeds: sorted(set(seeds)))]
_FIGURE = re.compile(r"-|-?\d+(\.\d+)?")
Place = tuple[str | int, ...]


def _short_for(key: str) -> BeforeValidator:
    return BeforeValidator(lambda value: {key: value} if isinstance(value, str) else value)


class Variant(Section):
    recipe: str
    shards: str
    settings: Words = Field(default_factory=list)
    seeds: Seeds | None = None
    label: str | None = None


class Row(Section):
    variant: str
    label: str | None = None
    scored: Words = Field(default_factory=list)
    paper: Words = Field(default_factory=list)  # a published figure for each column, in our units; `-` for none


class Column(Section):
    metric: str
    label: str | None = None
    scored: Words = Field(default_factory=list)


class Cell(NamedTuple):
    variant: str
    scored: tuple[str, ...]  # the evaluations whose arguments, joined, give it
    metric: str


class Table(Section):
    title: str
    scored: Words = Field(default_factory=list)
    rows: Annotated[list[Annotated[Row, _short_for("variant")]], Field(min_length=1)]
    columns: Annotated[list[Annotated[Column, _short_for("metric")]], Field(min_length=1)]
    against: Annotated[Row, _short_for("variant")] | None = None

    def cell(self, row: Row, column: Column) -> Cell:
        return Cell(row.variant, (*self.scored, *column.scored, *row.scored), column.metric)

    def cells(self) -> list[Cell]:
        return [self.cell(row, column) for row in filter(None, [*self.rows, self.against]) for column in self.columns]


class Figure(Section):
    title: str
    scored: Words
    metrics: Annotated[list[str], Field(min_length=1)]
    x_label: str
    lines: Annotated[dict[str, dict[str, str]], Field(min_length=1)]  # each line's variant at each x

    def cell(self, variant: str, metric: str) -> Cell:
        return Cell(variant, tuple(self.scored), metric)

    def cells(self) -> list[Cell]:
        variants = [variant for points in self.lines.values() for variant in points.values()]
        return [self.cell(variant, metric) for variant in variants for metric in self.metrics]


class Examples(Section):
    """Replies, to be read."""

    title: str
    data: str
    count: PositiveInt = 3
    variants: Annotated[list[str], Field(min_length=1)]

    def cells(self) -> list[Cell]:
        return []


class Caveat(Section):
    """Why some published figures cannot be compared with ours. Names may hold `*`."""

    variants: Words
    metrics: Words
    reason: str

    def applies_to(self, cell: Cell) -> bool:
        names = (cell.variant, self.variants), (cell.metric, self.metrics)
        return all(any(fnmatch(name, pattern) for pattern in patterns) for name, patterns in names)


class Study(Section):
    format_version: int
    seeds: Seeds
    inputs: dict[Name, str] = Field(default_factory=dict)
    shards: dict[Name, Words]
    referees: dict[Name, Words] = Field(default_factory=dict)
    settings: Words = Field(default_factory=list)
    variants: dict[Name, Variant]
    evaluations: dict[Name, Words]
    tables: dict[Name, Table] = Field(default_factory=dict)
    figures: dict[Name, Figure] = Field(default_factory=dict)
    examples: dict[Name, Examples] = Field(default_factory=dict)
    caveats: list[Caveat] = Field(default_factory=list)

    @property
    def tables_and_figures(self) -> dict[str, Table | Figure | Examples]:
        return {**self.tables, **self.figures, **self.examples}

    def cells(self) -> list[Cell]:
        return [cell for item in self.tables_and_figures.values() for cell in item.cells()]

    def seeds_of(self, variant: str) -> list[int]:
        return self.variants[variant].seeds or self.seeds

    def narrowed(self, only: Sequence[str], inputs: Sequence[str]) -> "Study":
        """With those tables and figures alone, if any are named, and with `name=value` in place of the file's."""
        given = dict(self.inputs)
        for name, equals, value in (each.partition("=") for each in inputs):
            if not equals or name not in given:
                raise UserError(f"{name} is no input of this study. Write name=value, with one of: {', '.join(given)}.")
            given[name] = value
        if unknown := [name for name in only if name not in self.tables_and_figures]:
            raise UserError(f"--only {unknown[0]}: this study has {', '.join(self.tables_and_figures)}.")
        kept = {
            kind: {name: item for name, item in getattr(self, kind).items() if not only or name in only}
            for kind in ("tables", "figures", "examples")
        }
        study = self.model_copy(update={"inputs": given, **kept})
        shown = {cell.variant for cell in study.cells()}
        shown.update(variant for each in study.examples.values() for variant in each.variants)
        return study.model_copy(update={"variants": {k: v for k, v in self.variants.items() if k in shown}})


def placeholders(words: Sequence[str]) -> list[str]:
    return [name for word in words for name in Template(word).get_identifiers()]


def locate(name: Path) -> Path:
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.yaml"))}
    if name.is_file():
        return name
    if str(name).lower() not in shipped:
        raise UserError(f"no study or file named {name}. Shipped studies: {', '.join(shipped)}.")
    return shipped[str(name).lower()]


def read(path: Path) -> Study:
    root = yamlfile.read_nodes(path, "a study")
    tree = yamlfile.as_texts(root, path)
    if not (version := str(tree.get("format_version"))).isdecimal():
        raise UserError(f"{path}:1: a study begins with `format_version: {FORMAT_VERSION}`.")
    check_version(path, int(version), FORMAT_VERSION)
    try:
        study = Study.model_validate(tree)
        problems = list(_dangling(study))
    except ValidationError as error:
        # A mistyped key is both unknown and missing, and the unknown one has a line.
        problems = [(each["loc"], f"{each['msg']}.") for each in sorted(error.errors(), key=lambda e: e["type"])]
    if problems:
        place, problem = problems[0]
        raise UserError(f"{path}:{_line(root, place)}: {'.'.join(map(str, place))}: {problem}")
    return study


def _dangling(study: Study) -> Iterator[tuple[Place, str]]:
    def known(place: Place, kind: str, names: Sequence[str], choices: Collection[str]) -> list[tuple[Place, str]]:
        return [(place, f"no {kind} is named {n}.{suggest(n, choices)}") for n in names if n not in choices]

    if not study.tables_and_figures:
        yield ("tables",), "a study needs a table or a figure."
    for name in study.tables.keys() & study.figures.keys():
        yield ("figures", name), "a table has this name too."
    for name, examples in study.examples.items():
        yield from known(("examples", name), "variant", examples.variants, study.variants)
        yield from known(("examples", name), "input", placeholders([examples.data]), study.inputs)
        if name in study.tables or name in study.figures:
            yield ("examples", name), "a table or a figure has this name too."
    for name, table in study.tables.items():
        for index, row in enumerate(table.rows):
            if row.paper and (len(row.paper) != len(table.columns) or not all(map(_FIGURE.fullmatch, row.paper))):
                yield (
                    ("tables", name, "rows", index),
                    f"paper needs a number or - for each of {len(table.columns)} columns.",
                )
    for name in study.inputs.keys() & study.referees.keys():
        yield ("referees", name), "an input has this name too."
    yield from known(("settings",), "input", placeholders(study.settings), study.inputs)
    for section, commands in (("shards", study.shards), ("referees", study.referees)):
        for name, words in commands.items():
            yield from known((section, name), "input", placeholders(words), study.inputs)
    for name, words in study.evaluations.items():
        yield from known(("evaluations", name), "input or referee", placeholders(words), study.inputs | study.referees)
    for name, variant in study.variants.items():
        yield from known(("variants", name), "shard set", [variant.shards], study.shards)
        yield from known(("variants", name), "input", placeholders(variant.settings), study.inputs)
    for name, item in study.tables_and_figures.items():
        place = "tables" if name in study.tables else "figures", name
        for cell in item.cells():
            yield from known(place, "variant", [cell.variant], study.variants)
            yield from known(place, "evaluation", cell.scored, study.evaluations)


def _line(node: Any, place: Place) -> int:
    """Of the deepest part of `place` that the file has."""
    line = 0
    for step in place:
        if isinstance(node, yaml.SequenceNode) and isinstance(step, int):
            marked = node = node.value[step]
        elif isinstance(node, yaml.MappingNode) and (found := [pair for pair in node.value if pair[0].value == step]):
            marked, node = found[0]
        else:
            break
        line = marked.start_mark.line
    return line + 1
