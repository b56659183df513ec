"""Rows of Parquet and Arrow files, and of Hugging Face data sets, saved or on the Hub."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from edu_dist.common.errors import UserError, first_line
from edu_dist.corpora.containers.source import Source

HUB_NAME = re.compile(r"[\w-]+(/[\w.-]+)?(:[\w.-]+)?")  # with an optional configuration
_PARQUET, _ARROW_FILE, _ARROW_STREAM = b"PAR1", b"ARRO", b"\xff\xff\xff\xff"
_BATCH_ROWS = 1024


def is_saved(path: Path) -> bool:
    """Whether `save_to_disk` wrote this folder."""
    return (path / "dataset_dict.json").is_file() or (path / "state.json").is_file()


def recognises(source: Source) -> bool:
    if source.path.is_file():
        return _magic(source.path) in (_PARQUET, _ARROW_FILE, _ARROW_STREAM)
    return source.path.is_dir() or bool(source.splits and HUB_NAME.fullmatch(str(source.path)))


def rows(source: Source) -> Iterator[dict[str, Any]]:
    """Class labels come out as the names that the data set's own features give them."""
    source.line = 0
    try:
        for features, part in _file(source.path) if source.path.is_file() else _data_set(source):
            names = {column: kind.names for column, kind in (features or {}).items() if hasattr(kind, "names")}
            for row in part:
                source.line += 1
                for column, labels in names.items():
                    # Some data sets name their classes "0", "1" and "2"; those stay ambiguous.
                    row[column] = labels[row[column]] if row[column] is not None and row[column] >= 0 else None
                yield row
    except UserError:
        raise
    except Exception as error:  # datasets, pyarrow and the HTTP client share no base class
        raise UserError(f"cannot read {source.path} as a data set: {first_line(error)}") from error


def _magic(path: Path) -> bytes:
    with path.open("rb") as stream:
        return stream.read(4)


def _file(path: Path) -> Iterator[tuple[Any, Iterator[dict[str, Any]]]]:
    from datasets import Features
    from pyarrow import ipc, memory_map, parquet

    with memory_map(str(path)) as stream:
        if _magic(path) == _PARQUET:
            file = parquet.ParquetFile(stream)
            schema = file.schema_arrow
            batches = file.iter_batches(_BATCH_ROWS)
        else:
            table = (ipc.open_file if _magic(path) == _ARROW_FILE else ipc.open_stream)(stream).read_all()
            schema = table.schema
            batches = table.to_batches(_BATCH_ROWS)
        yield Features.from_arrow_schema(schema), (row for batch in batches for row in batch.to_pylist())


def _data_set(source: Source) -> Iterator[tuple[Any, Iterator[dict[str, Any]]]]:
    import datasets

    datasets.disable_progress_bars()
    datasets.logging.set_verbosity_error()
    if is_saved(source.path):
        loaded = datasets.load_from_disk(str(source.path.absolute()))
    else:
        name, configuration = (str(source.path), "") if source.path.is_dir() else str(source.path).partition(":")[::2]
        loaded = datasets.load_dataset(name, configuration or None, streaming=True)
    parts = [loaded[name] for name in source.chosen_splits(list(loaded))] if isinstance(loaded, dict) else [loaded]
    for part in parts:
        yield part.features, iter(part.with_format(None))
