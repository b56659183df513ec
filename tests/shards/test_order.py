from itertools import pairwise

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from edu_dist.shards.order import WINDOW_BLOCKS, Order


def places(order, start, stop):
    spans = order.span(start, stop)
    return [place for w, part in spans for place in zip(w.blocks[part].tolist(), w.rows[part].tolist(), strict=True)]


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(st.lists(st.integers(1, 9), min_size=1, max_size=6), st.integers(1, 120), st.integers(0, 2**32 - 1), st.data())
def test_an_epoch_is_every_row_once_wherever_it_is_entered(pattern, repeats, seed, data):
    sizes = pattern * repeats
    everything = [(block, row) for block, size in enumerate(sizes) for row in range(size)]
    count = len(everything)
    whole = places(Order(sizes, seed, "train"), 0, 2 * count)
    assert sorted(whole[:count]) == sorted(whole[count:]) == everything
    start = data.draw(st.integers(0, 2 * count))
    assert places(Order(sizes, seed, "train"), start, 2 * count) == whole[start:]


def test_epochs_seeds_and_splits_have_their_own_orders():
    cases = [(0, "train", 0), (0, "train", 100), (1, "train", 0), (0, "entailment", 0)]
    orders = {tuple(places(Order([100], seed, name), start, start + 100)) for seed, name, start in cases}
    assert len(orders) == len(cases)


def test_sorted_input_is_mixed_from_the_first_batches_on():
    blocks = 8 * WINDOW_BLOCKS
    early = [block for block, _ in places(Order([1024] * blocks, 0, "train"), 0, 640)]
    quarters = np.bincount(np.array(early) * 4 // blocks) / len(early)
    assert np.abs(quarters - 0.25).max() < 0.08
    assert sum(a == b for a, b in pairwise(early)) < 15


def test_the_order_is_pinned_since_resumed_runs_depend_on_it():
    assert places(Order([3, 2], 7, "train"), 0, 7) == [(1, 1), (0, 0), (1, 0), (0, 1), (0, 2), (1, 1), (0, 2)]
