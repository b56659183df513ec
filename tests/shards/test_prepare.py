import json
import signal

import numpy as np
import pytest
import webdataset

from edu_dist.corpora import synthetic
from edu_dist.shards import write
from edu_dist.shards.store import ShardSet
from edu_dist.shards.stream import Stream
from tests.support.harness import EDU_DIST, flip_byte, started


def write_lines(path, records):
    path.write_text("".join(json.dumps(example) + "\n" for record in records for example in record.examples()))
    return path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if not path.name.startswith(".")}


@pytest.fixture
def command(tmp_path, bert, monkeypatch):
    monkeypatch.setattr(write, "BLOCK_EXAMPLES", 10)
    monkeypatch.setattr(write, "SHARD_BLOCKS", 3)
    train = write_lines(tmp_path / "train.jsonl", synthetic.dialogues(40, 0))
    nli = write_lines(tmp_path / "nli.jsonl", synthetic.inferences(9, 0))
    return ["prepare", "--train", train, "--valid", train, "--nli", nli, "--tokenizer", bert, "--out", tmp_path / "out"]


@pytest.fixture
def out(cli, command, tmp_path):
    assert cli(*command)[0] == 0
    return tmp_path / "out"


def test_every_example_comes_back_whole(out):
    shards = ShardSet(str(out))
    decode = shards.tokenizer().decode
    found = [(decode(r.persona), list(map(decode, r.history)), decode(r.response)) for r in Stream(shards, "train")]
    examples = [example for dialogue in synthetic.dialogues(40, 0) for example in dialogue.examples()]
    assert found == [(" ".join(e["persona"]), e["history"], e["response"]) for e in examples]
    assert len(shards.manifest.splits["train"].shards) > 2


def test_shards_are_plain_webdataset(out):
    split = ShardSet(str(out)).manifest.splits["train"]
    samples = webdataset.WebDataset([str(out / shard.name) for shard in split.shards], shardshuffle=False).decode()
    assert sum(len(sample["examples.npy"]) for sample in samples) == split.examples


def test_equal_input_gives_equal_bytes(cli, command, out, tmp_path):
    cli(*command, "--out", tmp_path / "again")
    assert contents(tmp_path / "again") == contents(out)


def test_an_epochs_batches_are_the_data_set_and_the_last_is_short(out):
    stream = Stream(ShardSet(str(out)), "train", max_dialogues=11)
    assert stream.examples == sum(len(dialogue.replies) for dialogue in synthetic.dialogues(11, 0))

    def keys(rows):
        return [np.concatenate([row.persona, *row.history, row.response]).tolist() for row in rows]

    steps = stream.steps_per_epoch(8)
    batches = [keys(stream.epoch_batch(step, 8)) for step in range(1, 2 * steps + 1)]
    first, second = ([key for batch in epoch for key in batch] for epoch in (batches[:steps], batches[steps:]))
    assert sorted(first) == sorted(second) == sorted(keys(stream))
    assert first != second
    assert len(batches[steps - 1]) == stream.examples % 8


def test_holdout_moves_whole_dialogues_to_validation(cli, command, out, tmp_path):
    assert cli(*command[:3], "--holdout", 20, *command[5:], "--out", tmp_path / "held")[0] == 0
    whole, splits = ShardSet(str(out)).manifest.splits["train"], ShardSet(str(tmp_path / "held")).manifest.splits
    assert 20 <= splits["valid"].examples == whole.examples - splits["train"].examples
    assert splits["valid"].dialogues == whole.dialogues - splits["train"].dialogues


def test_shards_are_replaced_only_on_request_and_only_by_finished_ones(cli, command, out, tmp_path):
    before = contents(out)
    code, _, err = cli(*command)
    assert code == 1 and "--overwrite" in err
    with (tmp_path / "train.jsonl").open("a") as stream:
        stream.write("{broken\n")
    assert cli(*command, "--overwrite")[0] == 1
    assert contents(out) == before

    write_lines(tmp_path / "train.jsonl", synthetic.dialogues(2, 1))
    assert cli(*command, "--overwrite")[0] == 0
    assert contents(out).keys() == {"manifest.json", *(file.name for file in ShardSet(str(out)).manifest.files())}


def test_a_killed_prepare_leaves_the_old_shards_and_can_be_run_again(cli, command, out, tmp_path):
    before = contents(out)
    big = write_lines(tmp_path / "big.jsonl", synthetic.dialogues(20_000, 0))
    with started([*EDU_DIST, *command, "--train", big, "--overwrite"], tmp_path / "log") as job:
        job.until(lambda: any(out.glob(".partial/train-*")))
        job.process.kill()
        assert job.wait() == -signal.SIGKILL
    assert contents(out) == before
    assert cli(*command, "--overwrite")[0] == 0


def test_nli_without_contradictions_is_refused(cli, command, tmp_path):
    write_lines(tmp_path / "nli.jsonl", (row for row in synthetic.inferences(3, 0) if row.label != "contradiction"))
    code, _, err = cli(*command)
    assert code == 1 and "nli.jsonl: no contradiction rows" in err
    assert not (tmp_path / "out" / "manifest.json").exists()


def test_a_tokenizer_that_loses_the_text_gets_a_warning_naming_a_better_one(cli, command, tmp_path):
    row = {"persona": ["性别：女"], "history": ["你在哪里"], "response": "我在昆明"}
    (tmp_path / "train.jsonl").write_text(json.dumps(row))
    code, _, err = cli(*command)
    assert code == 0 and "WARNING" in err and "bert-base-chinese" in err


@pytest.mark.parametrize("damage", [flip_byte, lambda p: p.write_bytes(p.read_bytes()[:1024]), lambda p: p.unlink()])
def test_verify_names_the_damaged_shard(cli, out, damage):
    assert cli("verify", out)[0] == 0
    shard = next(out.glob("train-00001-*"))
    damage(shard)
    code, _, err = cli("verify", out)
    assert code == 1 and shard.name in err and err.count("\n") == 1


def test_a_newer_format_is_refused(cli, out):
    (out / "manifest.json").write_text(json.dumps({"format_version": 99}))
    assert "format version 99" in cli("verify", out)[2]
