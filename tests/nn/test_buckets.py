"""Attention in buckets, as a GPU without the flash kernel has it."""

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from edu_dist.nn import buckets, padded
from edu_dist.tokens.batch import Layout

OWN = np.array([9, 300, 12, 1, 150, 10, 140])


@pytest.mark.parametrize("window", [None, 20])
@pytest.mark.parametrize("prefixes", [0, np.array([290, 0, 290, 0, 7, 0, 100])])
def test_outputs_and_gradients_are_those_of_one_grid(prefixes, window):
    queries, keys = Layout.of(OWN), Layout.of(OWN + prefixes)
    inputs = [torch.randn(len(layout.slots), 2, 8, requires_grad=True) for layout in (queries, keys, keys)]
    found = buckets.Buckets(queries, keys, torch.device("cpu")).attend(*inputs, 0.0, window)
    expected = padded.attend_at_end(*inputs, queries, keys, 0.0, window)
    assert 2 < len(buckets.similar_rows(queries.lengths, keys.lengths)) < len(OWN)
    torch.testing.assert_close(found, expected)
    gradients = (torch.autograd.grad(output.square().sum(), inputs) for output in (found, expected))
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 4000), st.integers(0, 4000)), min_size=1, max_size=40))
def test_each_row_is_in_one_bucket_and_the_padding_is_bounded(rows):
    own, prefixes = np.array(rows).T
    found = buckets.similar_rows(own, own + prefixes)
    assert sorted(row for bucket in found for row in bucket) == list(range(len(rows)))
    for lengths in (own, own + prefixes):
        places = sum(len(bucket) * lengths[bucket].max() for bucket in found)
        assert places <= 1.25 * lengths.sum() + 128 * len(found)
