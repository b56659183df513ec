"""What is particular to Lost in Conversation, attention routing and GDR."""

import numpy as np
import pytest
import torch
import transformers

from edu_dist.corpora import LABELS
from edu_dist.tokens.batch import Row
from tests.support.builders import make_model, random_rows


def test_lic_reads_its_inputs_as_its_backbone_does(kinds, bert):
    model, (row,) = make_model(bert, *kinds["lic"]), random_rows(1, seed=1)
    losses = model(model.collate({"train": [row]}, ["D"]), {"nll_inputs": 1.0}).losses["nll_inputs"]
    backbone = transformers.AutoModelForCausalLM.from_pretrained(model.spec.backbone.name)
    expected = []
    for ids in map(torch.tensor, model.truncation.persona_and_history(row)):
        expected.append(
            torch.nn.functional.cross_entropy(backbone(ids[None]).logits[0, :-1], ids[1:], reduction="none")
        )
    torch.testing.assert_close(losses, torch.cat(expected).detach(), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("bias", "reads_persona"), [(-100.0, False), (100.0, True)])
def test_the_router_decides_whether_the_persona_is_read(kinds, bert, bias, reads_persona):
    model, (row,) = make_model(bert, *kinds["attention-routing"]), random_rows(1, seed=1)
    model.router[-1].bias.data.fill_(bias)
    first, second = (model.token_losses([row._replace(persona=np.array(ids))], ["D"])["D"] for ids in ([7, 8], [9]))
    assert torch.allclose(first, second, atol=1e-4) != reads_persona


def test_a_response_uses_the_persona_if_it_repeats_two_tokens_in_a_row(kinds, bert):
    model = make_model(bert, *kinds["attention-routing"])
    assert [model.label(Row(np.array([5, 6, 7]), [], np.array(ids))) for ids in ([9, 6, 7], [7, 6, 5])] == [1, 0]


@pytest.mark.parametrize(("verdict", "deleted"), [("entailment", 0), ("neutral", 0), ("contradiction", 4)])
def test_gdr_deletes_a_tenth_of_a_contradicting_draft_and_nothing_of_another(kinds, bert, verdict, deleted):
    model = make_model(bert, *kinds["gdr"], spread=0.1)
    model.head.bias.data[model.truncation.markers.end] = -100  # so that the draft has all its 32 tokens
    model.judge.bias.data[1 + LABELS.index(verdict)] = 100
    seen = []
    model.rewriter.embeddings.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    model.token_losses(random_rows(1, seed=1), ["D"])
    assert len(seen[0]) == 32 and int((seen[0] == 0).all(1).sum()) == deleted
