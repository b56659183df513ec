"""Every family gives transformers' own scores and replies, packed or padded."""

import pytest
import torch

import edu_dist
from edu_dist.corpora.examples import Example
from edu_dist.export import bundle
from edu_dist.inference.generation import Generator
from edu_dist.models.chat import parity
from edu_dist.nn import packed_lm
from tests.support.chat import PACKED_FAMILIES, PADDED_FAMILIES, Reference, write_language_model

PERSONA = ["i have two dogs.", "i live in paris."]
TURNS = ["hello", "hi there.", "any pets?", "yes, two dogs.", "where do you live?", "in paris."]
EXAMPLES = [
    *(Example(PERSONA, TURNS[:turn], TURNS[turn]) for turn in (1, 5, 3)),  # which share one sequence
    Example([], ["what do you do?"], "i sail."),
    Example(PERSONA[:1], TURNS[1:3], "no."),  # the responder spoke first
]


@pytest.fixture(scope="module", params=[*PACKED_FAMILIES, *PADDED_FAMILIES])
def family(request, tmp_path_factory):
    folder = write_language_model(tmp_path_factory.mktemp(request.param), request.param)
    return request.param, bundle.load(str(folder)), Reference(folder)


def test_a_batch_has_the_scores_that_transformers_gives_each_row_alone(family):
    name, loaded, reference = family
    assert loaded.model.packs == (name in PACKED_FAMILIES)
    expected = [score for example in EXAMPLES for score in reference.score(*example[:3])]
    found = -loaded.model.token_losses(loaded.rows(EXAMPLES), ["D"])["D"]
    assert found.tolist() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("options", [{"max_new_tokens": 40}, {"max_new_tokens": 5, "num_beams": 3}])
def test_a_batch_has_the_replies_that_transformers_gives_each_row_alone(family, options):
    _, loaded, reference = family
    control = {"eos_token_id": [2, 3], "suppress_tokens": [0, 1]}
    expected = [reference.reply(*example[:2], **options, **control) for example in EXAMPLES[1:4]]
    assert [best for best, *_ in Generator(loaded, options)(EXAMPLES[1:4])] == expected
    assert any(expected)


def test_the_check_at_start_up_catches_an_attention_that_ignores_the_scaling(tmp_path, monkeypatch):
    attention = packed_lm._attention
    monkeypatch.setattr(packed_lm, "_attention", lambda *args, scaling, **options: attention(*args, **options))
    folder = write_language_model(tmp_path, "gemma3_text")
    model = bundle.load(str(folder)).model
    assert not model.packs
    assert "logits are off by" in parity.why_not_packed(model.lm, model.head, model.truncation, lambda error: error)
    assert edu_dist.load(folder).score(*EXAMPLES[1][:3])["D"] == pytest.approx(
        Reference(folder).score(*EXAMPLES[1][:3]), abs=1e-4
    )


@torch.no_grad()
def test_rows_that_leave_a_batch_do_not_disturb_the_others(llama):
    loaded = bundle.load(str(llama))
    rows = loaded.rows(EXAMPLES)
    together, alone = (loaded.model.start_decoding(chosen, "D") for chosen in (rows, rows[-1:]))
    for count in range(len(rows), 0, -1):
        found = together.step(torch.arange(50 - count, 50) + count)
        torch.testing.assert_close(found[-1:], alone.step(torch.tensor([49 + count])), atol=1e-4, rtol=1e-4)
        if count > 1:
            together.reorder(torch.arange(1, count), torch.arange(1, count))


def test_a_cap_on_the_logits_is_found_in_half_precision_though_the_config_does_not_name_it(tmp_path, monkeypatch):
    folder = write_language_model(tmp_path, "gemma3_text", final_logit_softcapping=30.0)
    monkeypatch.setattr(parity, "why_never_packed", lambda _: None)
    assert not bundle.load(str(folder), "bf16").model.packs
