"""The same rows, however they are stored or named."""

import bz2
import csv
import gzip
import json
import lzma

import datasets
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edu_dist.common.errors import UserError
from edu_dist.corpora import LABELS, Inference, Options, Source, locate, read
from tests.support.builders import write_jsonl

ROWS = [Inference("NA", "a", "contradiction"), Inference("b", "c", "entailment")]
NATIVE = [vars(row) for row in ROWS]


def records(*names, splits=()):
    return [row for source in locate.sources(list(map(str, names)), Options(), splits) for row in read(source)]


@pytest.fixture
def labelled():
    text, label = datasets.Value("string"), datasets.ClassLabel(names=["contradiction", "neutral", "entailment"])
    columns = {"premise": ["NA", "x", "b"], "hypothesis": ["a", "y", "c"], "label": [0, -1, 2]}
    return datasets.Dataset.from_dict(columns, datasets.Features(premise=text, hypothesis=text, label=label))


def test_class_labels_come_from_a_data_sets_own_features(labelled, tmp_path):
    labelled.to_parquet(tmp_path / "rows.parquet")
    labelled.save_to_disk(tmp_path / "saved")
    assert records(tmp_path / "rows.parquet") == records(tmp_path / "saved") == ROWS
    assert records(tmp_path / "saved/*.arrow") == ROWS


def test_a_split_is_chosen_by_name_or_by_purpose(labelled, tmp_path):
    datasets.DatasetDict(train=labelled.take(1), validation=labelled.skip(1)).save_to_disk(tmp_path / "set")
    assert records(f"{tmp_path}/set:train") == ROWS[:1]
    assert records(tmp_path / "set", splits=locate.VALID) == ROWS[1:]
    with pytest.raises(UserError, match="one of train, validation"):
        records(f"{tmp_path}/set:test")


def test_a_repository_in_the_hubs_layout_is_streamed(labelled, tmp_path):
    labelled.to_parquet(tmp_path / "repository/data/train-00000-of-00001.parquet")
    assert records(f"{tmp_path}/repository:train") == ROWS


def test_bare_integers_in_parquet_are_ambiguous(labelled, tmp_path):
    labelled.to_pandas().to_parquet(tmp_path / "rows.parquet")
    with pytest.raises(UserError, match=r"rows\.parquet:1: .*ambiguous.*--labels"):
        records(tmp_path / "rows.parquet")


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_files_are_read_and_cut_ones_refused(tmp_path, suffix, module):
    path, packed = tmp_path / f"rows.{suffix}", module.compress(write_jsonl(tmp_path / "rows", NATIVE).read_bytes())
    path.write_bytes(packed)
    assert records(path) == ROWS
    path.write_bytes(packed[:-9])
    with pytest.raises(UserError, match="cannot be read"):
        records(path)


def test_folders_and_globs_give_their_files_in_order(tmp_path):
    (folder := tmp_path / "我的 data [1]").mkdir()
    for name, row in zip("ab", NATIVE, strict=True):
        write_jsonl(folder / f"{name}.jsonl", [row])
    (folder / "README.md").write_text("notes")
    assert records(folder) == records(tmp_path / "*/*.jsonl") == ROWS
    with pytest.raises(UserError, match="no such file"):
        records(tmp_path / "*.csv")


TEXTS = st.text(st.sampled_from("ab ,;|\"'天é\\{["), min_size=1).map(str.strip).filter(bool)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(
    st.lists(st.builds(Inference, TEXTS, TEXTS, st.sampled_from(LABELS)), min_size=1, max_size=4), st.sampled_from(",;")
)
def test_any_rows_survive_a_spreadsheet_and_a_json_array(tmp_path_factory, rows, separator):
    path = tmp_path_factory.getbasetemp() / "any-rows"
    with path.open("w", encoding="utf-8-sig", newline="") as stream:
        lines = [["My rows"], [], ["Premise", "HYPOTHESIS", "Label"], *(vars(row).values() for row in rows)]
        csv.writer(stream, delimiter=separator).writerows(lines)
    assert list(read(Source(path))) == rows
    path.write_text(json.dumps(list(map(vars, rows)), indent=1))
    assert list(read(Source(path))) == rows
