"""Each mistake is refused in a line, before any weight is read or any file written."""

import shutil

import pytest

from tests.support.builders import make_shards, pair
from tests.support.harness import arguments


@pytest.fixture
def refusal(cli, small, bert, tmp_path):
    weightless = tmp_path / "weightless"
    weightless.mkdir()
    shutil.copy(bert / "config.json", weightless)

    def run(*settings):
        settings = [*small, f"model.backbone={weightless}", f"run.dir={tmp_path / 'run'}", *settings]
        code, out, err = cli("train", *arguments(settings))
        assert (code, out, err.count("\n")) == (1, "", 1)
        assert not (tmp_path / "run").exists()
        return err

    return run


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("train.learning_rate=1", "unknown key"),
        ("model.dropout=1.5", "less than 1"),
        ("deepspeed=zero4", "nor one of zero0"),
        ("data.shards=nowhere", "no shards in nowhere"),
        ("data.shards=", "data.shards is not set"),
        ("data.max_query_tokens=200", "has only 170 positions"),
        ("--ranks=0", "not a positive whole number"),
        ("--recipe=bob-tiney", "Did you mean bob-tiny"),
    ],
)
def test_settings(refusal, setting, message):
    assert message in refusal(setting)


def test_shards_without_nli_rows(refusal, bert, tmp_path):
    shards = make_shards(tmp_path / "shards", bert, [pair([], "a", "b")])
    assert "--nli FILE, or set loss.nli=false" in refusal(f"data.shards={shards}")


@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_bytes(path.read_bytes()[:512])])
def test_a_missing_or_cut_shard(refusal, shards, tmp_path, damage):
    shard = next(shutil.copytree(shards, tmp_path / "shards").glob("valid-*"))
    damage(shard)
    assert shard.name in refusal(f"data.shards={shard.parent}")


def test_text_alone_needs_a_backbone_to_take_a_tokenizer_from(cli, tmp_path):
    shards = make_shards(tmp_path / "shards", None, [pair([], "a", "b")])
    assert "again with --tokenizer" in cli("train", "--dry-run", "--recipe=transformer", f"data.shards={shards}")[2]
