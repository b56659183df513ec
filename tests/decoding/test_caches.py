"""A chat model's KV caches give the same logits on each attention path: a CPU's, a GPU's, and the flash kernel's."""

import pytest
import torch

from edu_dist.corpora.examples import Example
from edu_dist.decoding.memory import cache_bytes_per_token
from edu_dist.export import bundle
from edu_dist.nn import flash, padded, prompt_cache, serving_cache
from tests.support.chat import write_language_model

pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="models load on the GPU")
CARD = ["i have two dogs and i live in paris."] * 15
EXAMPLES = [Example(CARD, ["any pets?"]), Example([], ["hi"]), Example(CARD, ["hello"]), Example(["i sail."], ["hi"])]


@pytest.fixture(scope="module", params=["llama", "gemma3_text", "gpt2"])
def loaded(request, tmp_path_factory):
    """With shared key heads; with a sliding window in one layer; and with fused projections."""
    return bundle.load(str(write_language_model(tmp_path_factory.mktemp("model"), request.param)))


@pytest.fixture(autouse=True, params=["rows", "buckets", "flash"])
def path(request, loaded, monkeypatch):
    """A CPU has no flash kernel, so there the functions stand in that a GPU's is checked against."""
    monkeypatch.setattr(serving_cache, "SPARE_PLACES", 3)
    monkeypatch.setattr(prompt_cache, "_GROWTH", 3)
    monkeypatch.setattr(padded, "suits_single_rows", lambda _: request.param == "rows")
    if request.param == "flash":
        monkeypatch.setattr(flash, "attend", flash.reference)
        monkeypatch.setattr(flash, "attend_to_cache", checked_cache_reference)
        for name in ("_passed", "_passed_on_caches"):
            monkeypatch.setattr(flash, name, {("cpu", torch.float32, 8)})


def checked_cache_reference(q, keys, values, spans):
    """With what torch's operator asks of its arguments."""
    assert spans.offsets.dtype == spans.lengths.dtype == torch.int32 and q.stride(-1) == keys.stride(-1) == 1
    assert len(spans.offsets) == len(q) + 1 and spans.offsets[-1] == len(keys)
    assert (spans.lengths <= spans.offsets.diff()).all() and 0 < spans.lengths.min() <= spans.longest
    return flash.cache_reference(q, keys, values, spans)


def assert_logits_follow(loaded, row, said, logits):
    """They are those of the whole text, read at once and with no cache."""
    text = row.transcripts[-1]._replace(ids=torch.tensor([*row.prompt, *said]).numpy(), prompt_length=None)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(flash, "_passed", set())
        patch.setattr(padded, "suits_single_rows", lambda _: True)
        expected = loaded.model.start_decoding([row._replace(transcripts=[text])], "D").step(None)[0]
    torch.testing.assert_close(logits, expected, atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_a_batchs_rows_are_dropped_and_copied(loaded):
    rows = loaded.rows(EXAMPLES)
    said = [[] for _ in rows]
    decoding = loaded.model.start_decoding(rows, "D")
    decoding.step(None)
    for step in range(7):
        if change := {2: ([0, 1, 3], [0, 1, 3]), 4: ([2, 2, 0, 0], [2, 0])}.get(step):
            decoding.reorder(*map(torch.tensor, change))
            rows, said = [rows[row] for row in change[0]], [list(said[row]) for row in change[0]]
        tokens = torch.randint(5, 400, (len(rows),))
        said = [[*own, token] for own, token in zip(said, tokens.tolist(), strict=True)]
        logits = decoding.step(tokens)
    for each in zip(rows, said, logits, strict=True):
        assert_logits_follow(loaded, *each)


@torch.no_grad()
def test_a_servers_rows_join_outgrow_their_room_and_leave(loaded):
    rows, session = loaded.rows(EXAMPLES), loaded.model.open_session("D")
    decodings, said = {}, {}
    for step in range(11):
        if step in (0, 1, 6, 7):
            joins = (0, 1, 6, 7).index(step)
            decodings[joins], said[joins] = session.start([rows[joins]] * 2), [[], []]
        if step == 3:
            decodings[1].reorder(torch.tensor([1]), torch.tensor([1]))
            del said[1][0]
        if step == 9:
            del decodings[0], said[0]
        tokens = [torch.randint(5, 400, (len(each),)) for each in said.values()]
        for own, token in zip((own for each in said.values() for own in each), torch.cat(tokens), strict=True):
            own.append(int(token))
        logits = session.step(list(decodings.values()), tokens)
    for (request, replies), found in zip(said.items(), logits, strict=True):
        for own, own_logits in zip(replies, found, strict=True):
            assert_logits_follow(loaded, rows[request], own, own_logits)


@torch.no_grad()
def test_a_token_takes_the_bytes_that_the_server_counts(loaded):
    (row,) = loaded.rows(EXAMPLES[:1])
    (cached,) = loaded.model.open_session("D").start([row]).step.rows
    held = sum(each.untyped_storage().nbytes() for layer in cached.prompt.values() for each in layer)
    assert held == len(row.prompt) * cache_bytes_per_token(loaded.model)
