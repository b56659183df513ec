"""The test of a difference is of the figure that is reported."""

from itertools import product

import numpy as np
import pytest

from edu_dist.audit.comparison import against_chance, obstacles, p_value
from edu_dist.audit.records import Audit
from edu_dist.audit.wording import percent
from tests.support.harness import ROOT


def summary(counts):
    """From each fact's kept replies and all its replies."""
    return {"by_fact": {fact: {"kept": kept / size, "replies": size} for fact, (kept, size) in enumerate(counts)}}


def test_facts_weigh_by_their_replies_as_in_kept():
    # Eight small facts gain a reply each, and a large one loses eight: `kept` is the same, though most facts gained.
    first, second = summary([(0, 1)] * 8 + [(40, 40)]), summary([(1, 1)] * 8 + [(32, 40)])
    assert p_value("kept", first, second) == 1 and "could be chance" in against_chance(first, second)


def test_the_p_value_is_that_of_swapping_whole_facts_although_the_sides_have_other_counts():
    draw = np.random.RandomState(0)
    sizes = draw.randint(3, 30, (2, 7))
    counts = np.stack([draw.binomial(sizes, [[0.4], [0.6]]), sizes], axis=-1)

    def difference(swaps):
        one, other = (counts[sides, range(7)].sum(0) for sides in (np.array(swaps), 1 - np.array(swaps)))
        return abs(other[0] / other[1] - one[0] / one[1])

    expected = np.mean([difference(swaps) >= difference([0] * 7) for swaps in product([0, 1], repeat=7)])
    assert p_value("kept", *map(summary, counts)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("facts", "words"), [(1, "only 1 fact,"), (5, "only 5 facts"), (6, "more than chance"), (40, "more than chance")]
)
def test_many_replies_on_few_facts_prove_nothing(facts, words):
    assert words in against_chance(summary([(0, 99)] * facts), summary([(99, 99)] * facts))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"method": 9}, "not of one method"),
        ({"summary": {"kept": 1}}, "not of one method"),
        ({"probes_fingerprint": "other"}, "questions or depths differ"),
        ({"made_from": {"judge": "other"}}, "judges differ"),
    ],
)
def test_what_stands_in_the_way_of_a_test_is_named(change, cause):
    audit = Audit.read(ROOT / "tests/fixtures/audit-2")
    (found,) = obstacles(audit, audit.model_copy(update=change))
    assert cause in found and not obstacles(audit, audit)


def test_only_all_is_a_hundred_percent():
    assert [percent(share) for share in (0, 0.002, 0.5, 0.996, 1)] == ["0%", "<1%", "50%", ">99%", "100%"]
