"""What sequences begin with alike is computed once, and changes no loss and no gradient."""

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st

from edu_dist.corpora.examples import Example
from edu_dist.export import bundle
from edu_dist.nn import packed_lm, padded
from edu_dist.tokens.prefixes import SHORTEST_SHARED, pack
from tests.support.builders import make_shards
from tests.support.chat import CHATML, Reference, conversation, write_language_model
from tests.support.harness import steps

CARD = ["i have two dogs and i live in paris."] * 4
EXAMPLES = [
    Example(CARD, ["any pets?"], "yes, two dogs."),
    Example(["i sail."], ["hello"], "hi."),
    Example(CARD, ["hello", "hi there.", "where do you live?"], "in paris."),
    Example(CARD, ["hello", "hi there.", "where do you live?"], "in tokyo, i think."),
    Example(CARD, ["hello"], "hi there."),
]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.lists(st.integers(0, 2), min_size=1, max_size=4), min_size=1, max_size=8))
def test_each_token_is_there_once_for_each_prefix_that_it_ends(words):
    sequences = [np.repeat(each, SHORTEST_SHARED) * 255 for each in words]
    packed = pack(sequences)
    text = packed.branches
    rows = text.gathered(text.ids).split(text.whole.lengths.tolist())
    for ids, places, row in zip(sequences, packed.places, packed.rows, strict=True):
        assert text.ids[places].tolist() == ids.tolist() == rows[row][: len(ids)].tolist()
        assert text.positions[places].tolist() == list(range(len(ids)))
    assert len(text) == len({tuple(ids[: stop + 1]) for ids in sequences for stop in range(len(ids))})


@pytest.mark.parametrize(
    ("family", "path"),
    [
        *(("llama", path) for path in ("grid", "rows", "recomputed")),
        ("mistral", "grid"),
        ("mistral", "rows"),
        ("gemma2", "padded"),
    ],
)
def test_the_loss_and_gradients_are_those_of_transformers_on_each_row_alone(tmp_path, monkeypatch, family, path):
    monkeypatch.setattr(padded, "_MOST_PADDED_SCORES", -1 if path == "rows" else 1e9)
    monkeypatch.setattr(packed_lm, "_MOST_KEYS_KEPT", 0 if path == "recomputed" else 99)
    folder = write_language_model(tmp_path, family)
    loaded = bundle.load(str(folder))
    rows = loaded.rows(EXAMPLES)
    batch = loaded.model.collate({"train": rows}, ["D"])
    assert len(batch.text) < 0.6 * sum(map(loaded.model.truncation.length, rows))
    found = loaded.model(batch, {"nll": 1.0}).total
    found.backward()

    reference = transformers.AutoModelForCausalLM.from_pretrained(folder)
    expected = 0
    for (transcript,) in (row.transcripts for row in rows):
        ids = torch.from_numpy(transcript.ids)[None]
        labels = ids.masked_fill(~torch.from_numpy(transcript.scored), -100)
        expected = expected + reference(ids, labels=labels).loss * transcript.scored.sum()
    expected.backward()
    torch.testing.assert_close(found, expected.float(), rtol=1e-4, atol=0)
    for name, parameter in reference.named_parameters():
        torch.testing.assert_close(loaded.model.lm.get_parameter(name).grad, parameter.grad, rtol=1e-3, atol=1e-3)


def test_a_template_that_rewrites_earlier_turns_trains_on_the_prompts_that_replying_gives(train, tmp_path):
    backbone = write_language_model(tmp_path / "backbone", template=CHATML.replace("assistant{{", "assistant now{{"))
    turns = ["hello", "hi there.", "any pets?", "yes, two dogs.", "where do you live?", "in paris."]
    shards = make_shards(tmp_path / "shards", None, [conversation(CARD, turns)])
    settings = [f"data.shards={shards}", f"model.backbone={backbone}", "train.precision=fp32", "valid.samples=0"]
    (line,) = steps(train(tmp_path / "run", *settings, recipe="chat-small"))

    reference = Reference(backbone)
    losses = []
    for turn in (1, 3, 5):
        prompt, reply = reference.prompt(CARD, turns[:turn]), reference.tokenizer.encode(f"{turns[turn]}<|im_end|>")
        logits = reference.model(torch.tensor([prompt + reply])).logits[0, len(prompt) - 1 : -1]
        losses += torch.nn.functional.cross_entropy(logits, torch.tensor(reply), reduction="none").tolist()
    assert line["nll"] == pytest.approx(np.mean(losses), rel=1e-4)
