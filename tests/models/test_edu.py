import numpy as np
import pytest
import torch
from benchmark.padded import PaddedEDU

from edu_dist.models import build
from edu_dist.nn.dropout import Dropouts
from edu_dist.nn.stack import Stack
from tests.support.builders import FAMILIES, make_model, random_batch, random_rows, write_backbone

TERMS = {"nll_d": 1.0, "nll_u": 0.8, "nll_entailed": 1.0, "unlikelihood": 0.01}
RESIDUAL = "model.u_residual=true"


@pytest.fixture(scope="module", params=[*FAMILIES, "bgb", "ED", "E", "residual bert", "residual gpt2"])
def model(request, backbones, tmp_path_factory):
    if request.param == "bgb":
        wider = write_backbone(tmp_path_factory.mktemp("wider"), "gpt2", width=48)
        return make_model(backbones["bert"], f"model.decoder_backbone={wider}", spread=0.1)
    if request.param.startswith("residual"):
        return make_model(backbones[request.param.split()[1]], RESIDUAL, spread=0.1)
    if request.param in FAMILIES:
        return make_model(backbones[request.param], spread=0.1)
    return make_model(backbones["bert"], f"model.stacks={request.param}", spread=0.1)


@pytest.fixture
def edu(bert):
    return make_model(bert, spread=0.1)


@torch.no_grad()
def token_losses(model, rows):
    """As in the trainer, NLI rows alone get a filler dialogue, whose losses are left out."""
    filler = {"train": [model.truncation.filler(random_rows(1, seed=0)[0])]}
    losses = model(model.collate(filler | rows, list(model.decoders)), {}).losses
    left_out = [] if "train" in rows else ["nll_d", "nll_u"]
    return {term: entries for term, entries in losses.items() if len(entries) and term not in left_out}


def with_token(row, position, token):
    response = row.response.copy()
    response[position] = token
    return row._replace(response=response)


def test_a_token_moves_no_score_before_it_but_those_after(model):
    for split, (row, *_) in random_batch().items():
        before, after = (token_losses(model, {split: [case]}) for case in (row, with_token(row, 2, 101)))
        for term in before:
            torch.testing.assert_close(after[term][:2], before[term][:2], atol=1e-6, rtol=0)
            assert not torch.equal(after[term][3:], before[term][3:])


def total_probability(model, position=1):
    """Over every token that could stand at one position. It is 1 only if the prediction there ignores that token."""
    (row,) = random_rows(1, seed=3)
    losses = token_losses(model, {"train": [with_token(row, position, t) for t in range(model.spec.vocabulary)]})
    return {term: (-x.view(-1, len(row.response) + 1)[:, position]).exp().sum().item() for term, x in losses.items()}


def test_the_distribution_at_a_position_ignores_the_token_there(model):
    assert total_probability(model) == pytest.approx({d.term: 1 for d in model.decoders.values()}, abs=1e-5)


def test_the_papers_mask_lets_u_alone_read_its_target(bert):
    model = make_model(bert, "model.u_mask=bidirectional", spread=0.3)
    totals = [total_probability(model, position) for position in range(3)]
    excess = {term: max(abs(total[term] - 1) for total in totals) for term in ("nll_d", "nll_u")}
    assert excess["nll_u"] > 1e-3 > 1e-5 > excess["nll_d"]
    assert model.decoders["U"].metric == "reconstruction"


def test_a_rows_scores_do_not_depend_on_its_neighbours(model):
    rows = random_batch()
    together, alone = token_losses(model, rows), [token_losses(model, {s: [r]}) for s in rows for r in rows[s]]
    for term, losses in together.items():
        torch.testing.assert_close(losses, torch.cat([x[term] for x in alone if term in x]), atol=1e-5, rtol=1e-5)


@torch.no_grad()
def test_cached_decoding_gives_the_teacher_forced_scores(model):
    rows = [row._replace(response=np.resize(row.response, 6)) for row in random_rows(4, seed=0)]
    expected = token_losses(model, {"train": rows})
    inputs, targets = (np.stack(list(map(cut, rows))).T for cut in (model.truncation.shifted, model.truncation.targets))
    for name, decoder in model.decoders.items():
        step = model.start_decoding(rows, name).step
        logits = torch.stack([step(torch.tensor(ids)) for ids in inputs], 2)
        losses = torch.nn.functional.cross_entropy(logits, torch.tensor(targets.T), reduction="none")
        torch.testing.assert_close(losses.flatten(), expected[decoder.term], atol=1e-4, rtol=1e-5)


def test_every_term_depends_on_its_persona_or_premise(edu):
    rows = random_batch()
    changed = {split: [row._replace(persona=np.array([7, 8, 9])) for row in rows[split]] for split in rows}
    before, after = token_losses(edu, rows), token_losses(edu, changed)
    assert [term for term in TERMS if torch.allclose(before[term], after[term], rtol=1e-3, atol=0)] == []


@pytest.mark.parametrize(("term", "reached"), [("nll_d", "ed"), ("nll_u", "edu"), ("nll_entailed", "u")])
def test_each_term_sends_gradients_to_its_stacks(edu, term, reached):
    edu(edu.collate(random_batch(), ["D", "U"]), {term: 1.0}).total.backward()
    moved = [name for name in "edu" if getattr(edu, name).layers[0].feed_forward.block.up.weight.grad.any()]
    assert "".join(moved) == reached


@pytest.mark.parametrize("fixed", [True, False])
def test_each_term_and_the_gradient_equal_a_padded_computation_on_transformers_modules(edu, fixed):
    rows, padded = random_batch(), PaddedEDU(edu.spec, fixed, 0.0, 0.0)
    padded.load(edu.named_parameters())
    expected = padded(rows, alpha=0.01, beta=0.8)
    weights = {term: TERMS[term] / int(real.sum()) for term, (_, real) in expected.tokens.items()}
    found = edu(edu.collate(rows, ["D", "U"]), weights)

    for term, (losses, real) in expected.tokens.items():
        torch.testing.assert_close(found.losses[term], losses[real], atol=1e-5, rtol=1e-4)
    torch.testing.assert_close(found.total, expected.loss)
    (found.total + expected.loss).backward()
    gradients = PaddedEDU(edu.spec, fixed, 0.0, 0.0)
    gradients.load((name, parameter.grad) for name, parameter in edu.named_parameters())
    for ours, theirs in zip(gradients.parameters(), padded.parameters(), strict=True):
        torch.testing.assert_close(ours, theirs.grad, atol=1e-5, rtol=1e-3)


def test_attention_with_dropout_computes_the_same_as_the_kernel_without(model):
    """A rate too small to drop anything still takes the dropout path."""
    training = build(model.spec, Dropouts(1e-9, 1e-9))
    training.load_state_dict(model.state_dict())
    torch.testing.assert_close(token_losses(training, random_batch()), token_losses(model, random_batch()))


def test_activation_checkpointing_changes_no_gradient_under_dropout(edu):
    def gradients(recompute):
        model = build(edu.spec, Dropouts(0.2, 0.2))
        model.load_state_dict(edu.state_dict())
        for stack in filter(Stack.__instancecheck__, model.modules()):
            stack.recompute = recompute
        torch.manual_seed(0)
        return torch.autograd.grad(model(model.collate(random_batch(), ["D", "U"]), TERMS).total, model.parameters())

    torch.testing.assert_close(gradients(True), gradients(False))


@pytest.mark.parametrize("family", FAMILIES)
def test_a_residual_u_starts_with_ds_predictions(backbones, family):
    losses = token_losses(make_model(backbones[family], RESIDUAL), random_batch())
    torch.testing.assert_close(losses["nll_u"], losses["nll_d"])


@torch.no_grad()
def test_copying_moves_the_logits_of_a_rows_own_persona_tokens_alone(bert):
    model, rows = make_model(bert, RESIDUAL), random_rows(4, seed=0)
    model.u_head.copy.weight.normal_()
    d, u = (model.start_decoding(rows, name).step(torch.full((4,), model.truncation.markers.start)) for name in "DU")
    moved = [set(row.nonzero()[:, 0].tolist()) for row in (u - d).abs() > 1e-5]
    assert moved == [set(model.truncation.persona(row).tolist()) for row in rows]


@pytest.mark.parametrize("setting", ["model.stacks=ED", "model.u_mask=bidirectional", "model.decoder_backbone={gpt2}"])
def test_where_u_cannot_be_residual_the_key_changes_nothing(backbones, setting):
    settings = backbones["bert"], setting.format(**backbones)
    assert make_model(*settings, RESIDUAL).spec == make_model(*settings).spec


@pytest.mark.parametrize(("residual", "as_dialogue"), [(False, False), (True, False), (True, True)])
def test_counted_flops_are_those_that_torch_counts(bert, residual, as_dialogue):
    from torch.utils.flop_counter import FlopCounterMode

    edu = make_model(bert, f"model.u_residual={residual}", f"loss.nli_as_dialogue={as_dialogue}")
    rows = {split: members[:1] * 3 for split, members in random_batch().items()}
    batch = edu.collate(dict.fromkeys(rows, rows["train"]), ["D", "U"])  # equal lengths: no padding in attention
    counting = build(edu.spec, Dropouts(0, 1e-9))  # attention as plain products, which the counter sees
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        counting(batch, {})
    assert edu.work(batch).flops == pytest.approx(3 * counter.get_total_flops(), rel=1e-3)


@pytest.mark.parametrize("residual", [False, True])
def test_an_nli_row_as_a_dialogue_is_trained_as_it_is_scored_and_adds_nothing_to_ds_loss(bert, residual):
    settings = bert, f"model.u_residual={residual}"
    model = make_model(*settings, "loss.nli_as_dialogue=true", spread=0.1)
    papers = make_model(*settings, spread=0.1)
    papers.load_state_dict(model.state_dict())
    rows = random_batch()
    found, by_u_alone = token_losses(model, rows), token_losses(papers, rows)
    as_replies = token_losses(model, {"train": rows["entailment"]})["nll_u"]

    torch.testing.assert_close(found["nll_entailed"], as_replies)
    assert not torch.allclose(by_u_alone["nll_entailed"], as_replies, rtol=1e-3)
    for term in ("nll_d", "nll_u"):
        torch.testing.assert_close(found[term], by_u_alone[term])
