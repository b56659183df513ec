"""From the names on a command line to sources: files, folders, globs and data sets."""

import glob
from collections.abc import Iterator, Sequence
from pathlib import Path

from edu_dist.common.errors import UserError
from edu_dist.corpora.containers import arrow, jsontext
from edu_dist.corpora.containers.source import Options, Source

# The splits to take from a data set when the user names none, by what the rows are for.
TRAIN = ("train",)
VALID = ("valid", "validation", "dev", "validation_matched")
TEST = ("test", *VALID)
_NOT_DATA = ("readme", "license", "licence")


def sources(names: Sequence[str], options: Options, splits: Sequence[str] = ()) -> list[Source]:
    return [source for name in names for source in _expand(name, options, splits)]


def _expand(name: str, options: Options, splits: Sequence[str]) -> Iterator[Source]:
    path = Path(name).expanduser()
    if not path.exists() and ":" in path.name:
        base, _, split = str(path).rpartition(":")
        if Path(base).exists() or arrow.HUB_NAME.fullmatch(base):
            source = Source(Path(base), options, [split])
            if not _may_have_splits(source):
                raise UserError(f"{name}: {base} has no splits, so ':{split}' means nothing. Leave it out.")
            yield source
            return
    if path.is_file() or arrow.is_saved(path):
        yield Source(path, options, splits)
        return
    if path.is_dir():
        found = [path / inner for inner in glob.glob("**", root_dir=path, recursive=True)]
        found = [file for file in found if not file.name.lower().startswith(_NOT_DATA)]
    else:
        found = list(map(Path, glob.glob(str(path), recursive=True)))
    if not (files := sorted(filter(Path.is_file, found))):
        hint = " For a data set on the Hub, add its split: NAME:train." if not path.suffix else ""
        cause = "holds no files" if path.is_dir() else "not a regular file" if path.exists() else "no such file"
        raise UserError(f"{name}: {cause}.{'' if path.exists() else hint}")
    yield from (Source(file, options, splits) for file in files)


def _may_have_splits(source: Source) -> bool:
    if source.path.is_file():
        return not arrow.recognises(source) and jsontext.has_splits(source)
    return not (source.path / "state.json").is_file()  # which marks a single saved split
