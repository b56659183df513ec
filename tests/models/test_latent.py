import math
from dataclasses import replace

import pytest
import torch
from torch.distributions import Normal, kl_divergence

from edu_dist.models.papers.latent import Gaussian
from tests.support.builders import make_model, random_rows


@pytest.fixture
def cvae(kinds, bert):
    return make_model(bert, *kinds["cvae-t"], "model.latent_size=1", "loss.epsilon=-0.01", spread=0.2)


def test_the_divergence_is_torchs():
    q, p = (Gaussian(*torch.randn(2, 3, 5)) for _ in range(2))
    expected = kl_divergence(*(Normal(each.mean, (each.log_variance / 2).exp()) for each in (q, p))).sum(1)
    torch.testing.assert_close(q.divergence_from(p), expected)


def test_l_d_is_a_hinge_on_rows_that_have_a_negative(cvae):
    rows = random_rows(9, seed=0)
    rows[1:] = [row._replace(negatives=[other.response]) for row, other in zip(rows[1:], rows, strict=False)]
    output = cvae(cvae.collate({"train": rows}, ["D"]), {"l_d": 1.0})
    gaps = output.losses["kl_pos"][1:] - output.losses["kl_neg"]
    assert gaps.min() < -0.01 < gaps.max()
    torch.testing.assert_close(output.total, gaps.clamp(min=-0.01).sum())


@torch.no_grad()
def test_the_bound_lies_above_the_integral_over_z_and_closes_in_on_it(cvae):
    (row,) = random_rows(1, seed=0)
    batch = cvae.collate({"train": [row] * 201}, ["D"])
    encoded, grid = cvae._encode(batch.inputs), torch.linspace(-5, 5, 201)[:, None]
    z = Gaussian(*cvae.prior(encoded.context).chunk(2, 1)).sample(grid)
    log_likelihoods = -cvae._reconstruct(batch, encoded, z, 0.0)[1].view(201, -1).sum(1)
    exact = -(log_likelihoods + Normal(0, 1).log_prob(grid[:, 0]) + math.log(0.05)).logsumexp(0)

    def bound(samples):
        return cvae(replace(batch, noise=torch.randn(samples, 201, 1)), {}).losses["nll"].sum() / 201

    loose, tight = bound(1) - exact, bound(60) - exact
    assert loose > 0.1 and abs(tight) < loose / 4


def test_z_and_the_negative_follow_the_rows_seed(cvae):
    rows = random_rows(4, seed=0)
    seeded = [rows[0]._replace(negatives=[each.response for each in rows[1:]], seed=seed) for seed in [*range(9), 0]]
    losses = cvae(cvae.collate({"train": seeded}, ["D"]), {"nll": 1.0}).losses
    by_row = losses["nll"].view(10, -1).sum(1)
    assert len(set(losses["kl_neg"].round(decimals=3).tolist())) == 3
    assert by_row[0] == pytest.approx(by_row[9]) and by_row[0] != pytest.approx(by_row[1])
