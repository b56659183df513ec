"""From shards to one sequence for each conversation and speaker."""

import json
import random
import shutil

import pytest

import edu_dist
from edu_dist.common.errors import UserError
from edu_dist.config import load_config
from edu_dist.corpora.examples import Example
from edu_dist.export import bundle
from edu_dist.models.chat.spec import ChatSpec
from edu_dist.training.plan import Plan
from tests.support.builders import make_shards, write_jsonl
from tests.support.chat import conversation, write_language_model
from tests.support.harness import ROOT, arguments

ANN, BOB = ["i sail.", "i live in paris."], ["i have two dogs."]


def plan_for(folder, backbone, dialogues, *settings):
    shards = make_shards(folder, None, dialogues)
    return Plan.make(load_config("chat-small", [f"data.shards={shards}", f"model.backbone={backbone}", *settings]), 1)


def texts(plan):
    """Each sequence, and its responses."""
    decode = plan.meta_model.truncation.template.source.decode
    transcripts = [each for row in plan.stream("train") for each in row.transcripts]
    return [(decode(each.ids), decode(each.ids[each.scored]).split("<|im_end|>")[:-1]) for each in transcripts]


def test_each_speaker_who_responds_gets_one_sequence_with_their_own_persona(tmp_path, llama):
    plan = plan_for(tmp_path, llama, [conversation(ANN, list("abcde"), BOB)], "train.batch_size=1")
    (anns, her_responses), (bobs, his_responses) = texts(plan)
    assert plan.steps_per_epoch == 2 and her_responses == ["b", "d"] and his_responses == ["c", "e"]
    assert anns.startswith("<|im_start|>system\ni sail.\ni live in paris.<|im_end|>\n<|im_start|>user\na")
    assert bobs.startswith("<|im_start|>system\ni have two dogs.<|im_end|>\n<|im_start|>assistant\na")


@pytest.mark.parametrize("max_length", [45, 80, 200])
def test_long_conversations_are_split_so_that_each_response_is_trained_once_with_the_persona(
    tmp_path, llama, max_length
):
    draw = random.Random(max_length)
    turns = [f"{turn} " + "dogs " * draw.choice([1, 2, 9, 60]) + "end" for turn in range(120)]
    plan = plan_for(tmp_path, llama, [conversation(ANN, turns)], f"data.max_context_tokens={max_length}")
    sequences = texts(plan)
    assert 1 < len(sequences) == plan.rows
    assert [response for _, responses in sequences for response in responses] == turns[1::2]
    assert all(text.startswith("<|im_start|>system\ni sail.\ni live in paris.<|im_end|>") for text, _ in sequences)
    assert max(len(plan.meta_model.truncation.context_ids(row)) for row in plan.stream("train")) <= max_length
    assert max_length < 200 or len(sequences) < 40  # it takes several responses at a time where they fit


def test_max_dialogues_counts_conversations(tmp_path, llama):
    dialogues = [conversation(ANN, [f"{index}", "b", "c"], BOB) for index in range(700)]
    assert plan_for(tmp_path, llama, dialogues, "data.max_dialogues=600").rows == 1200


def test_a_long_chat_keeps_its_persona_and_its_latest_turns(llama):
    loaded = bundle.load(str(llama))
    (row,) = loaded.rows([Example(ANN, [f"turn {turn}" for turn in range(501)])])
    prompt = loaded.model.truncation.context_ids(row)
    text = loaded.model.truncation.template.source.decode(prompt)
    assert text.startswith("<|im_start|>system\ni sail.\ni live in paris.<|im_end|>\n<|im_start|>user\n")
    assert "turn 500<|im_end|>" in text and 340 < len(prompt) <= 384 and loaded.model.truncation.is_cut(row)


def chats(path, *personas, reply="hi"):
    turns = [{"role": "user", "content": "hello"}, {"role": "assistant", "content": reply}]
    return write_jsonl(path, [{"messages": [{"role": "system", "content": each}, *turns]} for each in personas])


@pytest.fixture
def dry_run(cli, llama, tmp_path):
    def run(data, *settings):
        assert cli("prepare", "--train", data, "--valid", data, "--out", tmp_path / "shards", "--overwrite")[0] == 0
        settings = [f"data.shards={tmp_path / 'shards'}", f"model.backbone={llama}", *settings]
        return cli("train", "--dry-run", *arguments(settings, "chat-small"))

    return run


@pytest.mark.parametrize("key", ["data.max_persona_tokens", "data.max_context_tokens"])
def test_a_persona_past_a_cap_is_refused_with_its_file_and_line(dry_run, tmp_path, key):
    code, _, err = dry_run(chats(tmp_path / "chats.jsonl", "i sail.", "i sail. " * 30), f"{key}=40")
    assert code == 1 and "chats.jsonl:2: a persona" in err and key in err


def test_generate_names_the_file_and_line_too(cli, llama, tmp_path):
    data = chats(tmp_path / "chats.jsonl", "i sail.", "dogs " * 999)
    assert f"{data}:2: a persona" in cli("generate", llama, "--data", data)[2]


def test_caps_that_are_not_set_fit_the_data(tmp_path):
    backbone = write_language_model(tmp_path / "backbone", max_position_embeddings=8192)
    reply = " ".join(["dogs"] * 300)
    plan = plan_for(tmp_path / "shards", backbone, [conversation(["dogs " * 1000], ["hello", reply])])
    assert texts(plan)[0][1] == [reply] and plan.cuts() == []


@pytest.mark.parametrize(("persona", "reply"), [(3, 100), (135, 3)])
def test_a_backbones_few_positions_go_to_what_needs_them(tmp_path, llama, persona, reply):
    plan = plan_for(tmp_path, llama, [conversation(["dogs " * persona], ["hello", "dogs " * reply])])
    truncation = plan.meta_model.truncation
    assert plan.cuts() == [] and truncation.max_context_tokens + truncation.max_response_tokens == 512


def test_the_plan_counts_what_is_still_cut(dry_run, tmp_path):
    assert "cut: nothing\n" in dry_run(chats(tmp_path / "chats.jsonl", "i sail."))[1]
    out = dry_run(chats(tmp_path / "chats.jsonl", "a", "b", reply="dogs " * 900))[1]
    assert "cut: 2 of 2 responses cut at" in out and "no end token" in out
    long_talk = write_jsonl(tmp_path / "long.jsonl", [{"turns": [["hello", "hi"]] * 99}, {"turns": [["hello", "hi"]]}])
    assert "cut: 1 of 2 conversations longer than 384 tokens" in dry_run(long_talk)[1]


def test_a_persona_past_the_cap_is_refused_in_replying(llama):
    with pytest.raises(ValueError, match=r"persona .* Shorten it"):
        edu_dist.load(llama).reply(ANN * 999, ["hello"])


def test_shards_serve_any_backbone_unless_they_hold_only_ids_that_lose_the_text(shards, llama, tmp_path):
    def plan(folder):
        return Plan.make(load_config("chat-small", [f"data.shards={folder}", f"model.backbone={llama}"]), 1)

    assert json.loads((shards / "manifest.json").read_text())["tokenizer"] and plan(shards).rows == 33
    with pytest.raises(UserError, match="do not give the text back"):
        plan(shutil.copytree(ROOT / "tests/fixtures/format-3/shards", tmp_path / "old"))


def test_a_model_that_is_no_decoder_is_refused(shards, bert):
    with pytest.raises(UserError, match=r"bert model. A chat model is a decoder-only"):
        Plan.make(load_config("chat-small", [f"data.shards={shards}", f"model.backbone={bert}"]), 1)


def test_a_model_that_needs_remote_code_is_refused_and_its_code_is_not_run(tmp_path):
    write_language_model(tmp_path)
    (tmp_path / "config.json").write_text('{"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}')
    (tmp_path / "own.py").write_text("raise SystemExit")
    with pytest.raises(ValueError, match="code from its own repository, which edu-dist never runs"):
        edu_dist.load(tmp_path)


def test_a_gated_model_is_refused_with_the_way_out(monkeypatch):
    def refuse(*args, **options):
        raise OSError("You are trying to access a gated repo.\nMake sure to have access to it.")  # transformers' words

    monkeypatch.setattr("transformers.AutoConfig.from_pretrained", refuse)
    with pytest.raises(UserError, match=r"it is gated.*hf auth login"):
        ChatSpec.from_pretrained("someone/gated")
