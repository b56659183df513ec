import json
import os
import resource
import signal

import numpy as np
import psutil
import pytest
import webdataset

from edu_dist.corpora import synthetic
from edu_dist.corpora.splitting import excerpts
from edu_dist.shards import jobs, prepare, write
from edu_dist.shards.block import Draft
from edu_dist.shards.store import ShardSet
from edu_dist.shards.stream import Stream
from tests.support.chat import conversation
from tests.support.harness import EDU_DIST, flip_byte, started


def write_lines(path, records):
    path.write_text("".join(json.dumps(example) + "\n" for record in records for example in record.examples()))
    return path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if not path.name.startswith(".")}


def has_ended(process):
    """An orphan stays a zombie where nothing collects it."""
    for _ in range(300):
        if psutil.wait_procs([process], timeout=0.1)[0] or process.status() == psutil.STATUS_ZOMBIE:
            return True
    return False


def write_chats(path, dialogues):
    """One conversation on each line, so that workers can parse them. Each has an empty reply and a stray field."""
    with path.open("w") as stream:
        for dialogue in dialogues:
            texts = [*dialogue.turns, "and?", ""]
            turns = [{"role": ("user", "assistant")[index % 2], "content": text} for index, text in enumerate(texts)]
            print(
                json.dumps({"persona": dialogue.pairs[0].message.persona, "messages": turns, "mood": "calm"}),
                file=stream,
            )
    return path


@pytest.fixture
def in_parallel(monkeypatch):
    """Call it to have two workers, and many small jobs."""

    def switch():
        monkeypatch.setattr(prepare, "SMALL_INPUT_BYTES", 0)
        monkeypatch.setattr(prepare, "usable_cores", lambda: 2)
        monkeypatch.setattr(excerpts, "EXCERPT_CHARS", 1500)
        monkeypatch.setattr(jobs, "JOB_EXAMPLES", 7)

    return switch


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
    decode = shards.tokenizer.decode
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
    assert stream.examples == sum(len(dialogue.pairs) for dialogue in synthetic.dialogues(11, 0))

    def keys(rows):
        return [np.concatenate([row.persona, *row.history, row.response]).tolist() for row in rows]

    steps = stream.steps_per_epoch(8)
    batches = [keys(stream.epoch_batch(step, 8)) for step in range(1, 2 * steps + 1)]
    first, second = ([key for batch in epoch for key in batch] for epoch in (batches[:steps], batches[steps:]))
    assert sorted(first) == sorted(second) == sorted(keys(stream))
    assert first != second
    assert len(batches[steps - 1]) == stream.examples % 8


@pytest.mark.parametrize(("flags", "pairs"), [(["--holdout", 20], 20), ([], 12)])
def test_holdout_moves_whole_dialogues_to_validation(cli, tmp_path, flags, pairs):
    dialogues = [conversation(["i sail."], [f"turn {turn} of {talk}" for turn in range(8)]) for talk in range(30)]
    data = write_lines(tmp_path / "data.jsonl", dialogues)
    assert cli("prepare", "--train", data, *flags, "--out", tmp_path / "held")[0] == 0
    shards = ShardSet(str(tmp_path / "held"))
    train, valid = (list(shards.dialogues(split)) for split in ("train", "valid"))
    assert sum(len(each.pairs) for each in valid) == pairs
    assert sorted(each.turns for each in train + valid) == sorted(each.turns for each in dialogues)


def test_text_alone_gives_the_pairs_that_stored_ids_give(cli, command, out, tmp_path):
    assert cli(*command[:7], "--out", tmp_path / "text")[0] == 0
    with_ids, text = ShardSet(str(out)), ShardSet(str(tmp_path / "text"))
    text.lent_tokenizer = with_ids.tokenizer
    assert text.tokenizer is None
    for split in with_ids.manifest.splits:
        found, expected = ([each.pairs(at).to_sample() for at in each.addresses(split)] for each in (text, with_ids))
        assert found == expected


def test_show_prints_from_shards_what_it_prints_from_their_files(cli, out, tmp_path):
    train, nli = (cli("show", tmp_path / name)[1] for name in ("train.jsonl", "nli.jsonl"))
    assert cli("show", f"{out}:train") == (0, train, "")
    assert sorted(cli("show", out)[1].splitlines()) == sorted((2 * train + nli).splitlines())
    assert "has no split test, only" in cli("show", f"{out}:test")[2]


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
        workers = psutil.Process(job.process.pid).children()
        job.process.kill()
        assert job.wait() == -signal.SIGKILL
        assert all(map(has_ended, workers))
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


def test_blocks_are_what_one_draft_of_their_dialogues_gives(cli, command, in_parallel, tmp_path):
    in_parallel()
    assert cli(*command)[0] == 0
    shards = ShardSet(str(tmp_path / "out"))
    dialogues = enumerate(synthetic.dialogues(40, 0))
    for address in shards.addresses("train"):
        draft = Draft()
        for index, dialogue in dialogues:
            draft.add(dialogue, index)
            if len(draft.examples) >= write.BLOCK_EXAMPLES:
                break
        assert shards.pairs(address).to_sample() == draft.tokenize(shards.tokenizer).to_sample()
    assert next(dialogues, None) is None


def test_workers_change_no_byte_and_no_count(cli, command, in_parallel, tmp_path):
    chats = write_chats(tmp_path / "chats.jsonl", synthetic.dialogues(30, 1))
    words = [*command[:3], chats, "--holdout", 20, *command[5:], "--overwrite"]
    code, out, err = alone = cli(*words)
    written = contents(tmp_path / "out")
    pairs = sum(len(dialogue.pairs) for dialogue in synthetic.dialogues(30, 1))
    assert code == 0 and f"chats.jsonl: {pairs} pairs in 30 dialogues; 30 skipped" in out and "nli.jsonl: " in out
    assert "skipped 30 rows without a response" in err and err.count("'mood'") == 1
    assert "The papers' models read at most" in out
    in_parallel()
    assert cli(*words) == alone
    assert contents(tmp_path / "out") == written


def test_a_bad_line_that_a_worker_meets_is_named(cli, command, in_parallel, tmp_path):
    chats = write_chats(tmp_path / "chats.jsonl", synthetic.dialogues(30, 1))
    chats.write_text(chats.read_text() + "\n{broken\n")
    in_parallel()
    code, _, err = cli(*command, "--train", chats)
    assert code == 1 and "chats.jsonl:32: not one JSON value" in err
    assert contents(tmp_path / "out") == {}


def test_a_killed_worker_is_an_error(cli, command, in_parallel, monkeypatch):
    in_parallel()
    monkeypatch.setattr(Draft, "tokenize", lambda *_: os._exit(1))
    code, _, err = cli(*command)
    assert code == 1 and "a worker process was killed" in err


@pytest.mark.parametrize("content", ['{"name": "my app", "format_version": 2}', "[]", "not JSON"])
@pytest.mark.parametrize("flags", [[], ["--overwrite"]])
def test_someone_elses_manifest_is_left_alone(cli, command, tmp_path, content, flags):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/manifest.json").write_text(content)
    code, _, err = cli(*command, *flags)
    assert code == 1 and "not written by edu-dist" in err and "--overwrite" not in err
    assert contents(tmp_path / "out") == {"manifest.json": content.encode()}


def test_our_own_damaged_manifest_can_be_overwritten(cli, command, out):
    before = contents(out)
    (out / "manifest.json").write_bytes(before["manifest.json"][:20])
    assert cli(*command, "--overwrite")[0] == 0
    assert contents(out) == before


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_a_failed_write_names_the_folder_and_keeps_the_old_shards(cli, command, out):
    before = contents(out)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))
    try:
        code, _, err = cli(*command, "--overwrite")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert (code, err) == (1, f"error: {out}: File too large. No shards were written.\n")
    assert contents(out) == before


def test_a_tokenizer_that_changes_the_text_gets_a_warning_with_an_example(cli, command, tmp_path):
    assert "WARNING" not in cli(*command)[2]
    (tmp_path / "train.jsonl").write_text(json.dumps({"prompt": "i play golf.", "completion": "I play.golf"}))
    code, _, err = cli(*command, "--overwrite")
    assert code == 0 and "'I play.golf' returns as 'i play. golf'" in err and "lower case" in err
