"""Reading another system's replies."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from edu_dist.common.errors import UserError
from edu_dist.corpora import Options, Source
from edu_dist.corpora.containers import jsontext
from edu_dist.corpora.examples import Example
from edu_dist.evaluation.personas import with_persona

_ADVICE = "Give the rows in the data's order, for the same data."


class _Row(NamedTuple):
    line: int
    reply: str
    # None where the row does not carry them.
    persona: tuple[str, ...] | None
    response: tuple[str, ...] | None


def read_replies(path: Path, options: Options, examples: Sequence[Example], cut_short: bool = False) -> list[str]:
    """JSON lines with `reply`, one for each example. With `cut_short`, the file may have more.

    A row may carry its example, as those of `generate` do. It must then be the example at that place in the data.
    """
    source = Source(path, options)
    values = jsontext.document_rows(source) if jsontext.is_document(source) else jsontext.line_rows(source)
    rows: list[_Row] = []
    for index, value in enumerate(values):
        fields = source.mapping(value, "a row")
        reply = source.text(source.field(fields, "reply"), "'reply'")
        if index < len(examples):
            _check_turns(source, fields, examples[index], index + 1)
        carried = (_carried(fields, name) for name in ("persona", "response"))
        persona, response = (None if texts is None else _plain(texts) for texts in carried)
        rows.append(_Row(source.line, reply, persona, response))
    if len(rows) < len(examples) or (len(rows) > len(examples) and not cut_short):
        raise UserError(f"{path} has {len(rows):,} replies, but the data has {len(examples):,} examples.")
    rows = rows[: len(examples)]
    _check_personas(path, rows, examples)
    return [row.reply for row in rows]


def _check_turns(source: Source, fields: dict[str, Any], example: Example, number: int) -> None:
    for name, expected in (("response", [example.response]), ("history", list(example.history))):
        found = _carried(fields, name)
        if found is None or found == expected:
            continue
        # Another system may have kept only the last turns.
        turns = _plain(found)
        if turns != _plain(expected)[-len(turns) :]:
            raise source.error(f"the row's {name!r} is not that of the data's example {number:,}. {_ADVICE}")


def _check_personas(path: Path, rows: Sequence[_Row], examples: Sequence[Example]) -> None:
    """Examples with the same turns differ only in their personas.

    A system may well have been given other personas than the data's. So rows are refused only if they hold exactly the
    data's personas, or exactly those of `--persona wrong`, in another order.
    """
    found = [row.persona for row in rows]
    controls = [examples]
    with suppress(UserError):  # data with a single persona has no wrong one
        controls.append(with_persona(examples, "wrong"))
    orders = [[_plain(each.persona) for each in control] for control in controls]
    if found in orders:
        return
    responses = [row.response for row in rows]
    for order in orders:
        if Counter(zip(responses, found, strict=True)) == Counter(zip(responses, order, strict=True)):
            index = next(index for index in range(len(rows)) if found[index] != order[index])
            place = f"{path}:{rows[index].line}"
            raise UserError(f"{place}: the row's 'persona' belongs to another example than {index + 1:,}. {_ADVICE}")


def _carried(fields: dict[str, Any], name: str) -> list[str] | None:
    """The field's texts. None if the row lacks it, or if another system keeps something else under that name."""
    value = fields.get(name)
    if isinstance(value, str):
        return [value]
    if isinstance(value, list) and all(isinstance(item, str) for item in value):
        return value
    return None


def _plain(texts: Sequence[str]) -> tuple[str, ...]:
    """Without case, spaces and empty texts, which a system's own tokenizer may have changed."""
    squeezed = ("".join(text.lower().split()) for text in texts)
    return tuple(filter(None, squeezed))


def system_names(paths: Sequence[Path]) -> dict[str, Path]:
    """Each file under its bare name, or under its path where bare names clash."""
    if len(set(paths)) < len(paths):
        raise UserError("a file is named twice.")
    short = {path.stem: path for path in paths}
    return short if len(short) == len(paths) else {str(path): path for path in paths}
