"""What CVAE-T and every baseline must do."""

import numpy as np
import pytest
import torch
import transformers

from edu_dist.tokens.batch import Row
from tests.support.builders import OTHER_KINDS, make_model, random_rows


@pytest.fixture(scope="module", params=OTHER_KINDS)
def model(request, kinds, bert):
    return make_model(bert, *kinds[request.param], spread=0.1)


def with_token(row, position, token):
    response = row.response.copy()
    response[position] = token
    return row._replace(response=response)


def test_no_leak_with_z_held_fixed(model):
    (row,) = random_rows(1, seed=3)
    rows = [with_token(row, 1, token) for token in range(model.spec.vocabulary)]
    losses = model.token_losses(rows, ["D"])["D"].view(len(rows), -1)
    assert (-losses[:, 1]).exp().sum().item() == pytest.approx(1, abs=1e-4)
    assert losses[:, 0].std() < 1e-5 < 1e-4 < losses[:, 2].std()


def test_scores_depend_on_the_context_but_not_on_neighbours(model):
    rows = random_rows(5, seed=0)
    together = model.response_losses(rows, ["D"])["D"]
    alone = torch.cat([model.response_losses([row], ["D"])["D"] for row in rows])
    torch.testing.assert_close(together, alone, atol=1e-4, rtol=1e-5)
    changed = model.response_losses([row._replace(history=[np.array([7, 8])]) for row in rows], ["D"])["D"]
    assert not torch.allclose(changed, together, atol=1e-3)


@torch.no_grad()
def test_cached_decoding_gives_the_teacher_forced_scores_after_rows_are_repeated_and_dropped(model, monkeypatch):
    if model.latent:
        monkeypatch.setattr(model, "_noise", lambda rows: torch.zeros(1, len(rows), model.size))
    first, second, third = random_rows(3, seed=0)
    answers = np.random.RandomState(0).randint(5, 100, (4, 5))
    rows = [row._replace(response=ids) for row, ids in zip([first, first, third, third], answers, strict=True)]
    decoding = model.start_decoding([first, second, third], "D")
    logits = [decoding.step(torch.full((3,), model.truncation.markers.start))[[0, 0, 2, 2]]]
    decoding.reorder(torch.tensor([0, 0, 2, 2]), torch.tensor([0, 2]))
    logits += [decoding.step(torch.tensor(ids)) for ids in answers.T]
    targets = torch.tensor(np.stack(list(map(model.truncation.targets, rows))))
    losses = torch.nn.functional.cross_entropy(torch.stack(logits, 2), targets, reduction="none")
    torch.testing.assert_close(losses.flatten(), model.token_losses(rows, ["D"])["D"], atol=1e-4, rtol=1e-5)


@pytest.mark.parametrize("kind", ["bart", "t5", "gpt2"])
def test_a_pretrained_baseline_starts_as_transformers_model(kinds, bert, kind):
    model, (row,) = make_model(bert, *kinds[kind]), random_rows(1, seed=1)
    frame, name = model.truncation, model.spec.backbone.name
    context, shifted, targets = (torch.tensor(cut(row)) for cut in (frame.context_ids, frame.shifted, frame.targets))
    if kind == "gpt2":
        logits = transformers.AutoModelForCausalLM.from_pretrained(name)(torch.cat([context, shifted])[None]).logits
    else:
        source = transformers.AutoModelForSeq2SeqLM.from_pretrained(name)
        logits = source(context[None], decoder_input_ids=shifted[None]).logits
    expected = torch.nn.functional.cross_entropy(logits[0, -len(targets) :], targets, reduction="none")
    torch.testing.assert_close(model.token_losses([row], ["D"])["D"], expected.detach(), atol=1e-4, rtol=1e-4)


def test_the_context_is_the_persona_and_the_history_whose_old_turns_go(kinds, bert):
    model = make_model(bert, *kinds["cvae-t"], "data.max_context_tokens=6")
    separator = model.truncation.markers.separator
    row = Row(np.array([10, 11, 12]), [np.array([20]), np.array([30])], np.array([40]))
    inputs = model.collate({"train": [row]}, ["D"]).inputs
    context = [10, 11, 12, separator, 30, separator]
    assert inputs.text.ids.tolist() == [*context, *context, 40, model.truncation.markers.end]
    assert inputs.turns.tolist()[6:] == [2, 2, 2, 2, 1, 1, 0, 0]
    assert inputs.text.types.tolist()[6:] == [0, 0, 0, 0, 1, 1, 0, 0]
    assert model.truncation.is_cut(row) and model.truncation.length(row) == 8
