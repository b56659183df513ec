"""Reading another system's replies."""

from collections.abc import Sequence
from pathlib import Path

from edu_dist.common.errors import UserError
from edu_dist.corpora import Options, Source, jsontext


def read_replies(path: Path, options: Options, expected: int, cut_short: bool = False) -> list[str]:
    """JSON lines with `reply`, one for each example. With `cut_short`, the file may have more."""
    source = Source(path, options)
    values = jsontext.document_rows(source) if jsontext.is_document(source) else jsontext.line_rows(source)
    replies = [source.text(source.field(source.mapping(row, "a row"), "reply"), "'reply'") for row in values]
    if len(replies) < expected or (len(replies) > expected and not cut_short):
        raise UserError(f"{path} has {len(replies):,} replies, but the data has {expected:,} examples.")
    return replies[:expected]


def system_names(paths: Sequence[Path]) -> dict[str, Path]:
    """Each file under its bare name, or under its path where bare names clash."""
    if len(set(paths)) < len(paths):
        raise UserError("a file is named twice.")
    short = {path.stem: path for path in paths}
    return short if len(short) == len(paths) else {str(path): path for path in paths}
