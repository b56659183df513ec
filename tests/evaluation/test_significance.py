"""The paired tests, on cases with a known answer and by simulation."""

import numpy as np
import pytest
from scipy import stats

from edu_dist.evaluation.measurement import Measurement
from edu_dist.evaluation.significance import bootstrap_test, t_test


def measured(kind, rows):
    return Measurement(kind=kind, definition="", rows=list(rows))


def test_a_far_lower_perplexity_on_all_of_ten_rows_is_as_unlikely_as_ten_heads():
    losses = np.array([1, 2, 2, 3, 3, 4, 5, 8, 10, 12]) * 10.0
    worse, better = (measured("perplexity", [[loss, 10] for loss in each]) for each in (losses, [4.0] * 10))
    assert (round(worse.value), round(better.value, 1)) == (148, 1.5)
    assert bootstrap_test(worse, better) == bootstrap_test(better, worse) == 2 / 2**10


@pytest.mark.parametrize("count", [1, 2, 3])
def test_a_few_rows_prove_nothing(count):
    missed, hit = measured("mean", [0] * count), measured("mean", [1] * count)
    assert bootstrap_test(missed, hit) == 2 / 2**count
    assert t_test(missed, hit) is None


def test_a_single_row_proves_nothing_for_any_kind():
    assert bootstrap_test(measured("perplexity", [[50, 10]]), measured("perplexity", [[4, 10]])) == 1
    assert bootstrap_test(measured("distinct-1", ["a a a a"]), measured("distinct-1", ["a b c d"])) == 1


def test_one_contradicted_row_proves_nothing_however_many_are_entailed():
    entailed = np.random.RandomState(0).normal(size=(2, 100))
    first, second = (
        measured("gap", [(True, odd), *((False, x) for x in rest)]) for odd, rest in zip([0, 2], entailed, strict=True)
    )
    assert bootstrap_test(first, second) > 0.2


def test_for_a_mean_it_is_the_paired_permutation_test():
    first, second = np.random.RandomState(0).normal([[0], [0.5]], size=(2, 9))
    exact = stats.permutation_test([second - first], np.mean, permutation_type="samples").pvalue
    assert bootstrap_test(measured("mean", first), measured("mean", second)) == pytest.approx(exact)


def test_rows_that_tie_do_not_count():
    assert bootstrap_test(measured("mean", [0.3] * 99), measured("mean", [0.7] * 4 + [0.3] * 95)) == 2 / 2**4


def test_equal_perplexities_do_not_differ_although_most_rows_do():
    first = measured("perplexity", [[4, 2]] * 20 + [[80, 40]] * 2)
    second = measured("perplexity", [[5, 2]] * 20 + [[70, 40]] * 2)
    assert first.value == second.value
    assert (t_test(first, second), bootstrap_test(first, second)) == pytest.approx((1, 1))


@pytest.mark.parametrize("kind", ["mean", "perplexity", "gap", "auc"])
def test_the_rows_influences_have_the_variance_of_resampled_rows(kind):
    one, _ = simulated(kind, 200, 0, np.random.RandomState(0))
    resampled = np.log(one.resampled) if kind == "perplexity" else one.resampled
    assert np.linalg.norm(one.linearised().influence) == pytest.approx(resampled.std(), rel=0.1)


def simulated(metric, count, effect, draw):
    """Two systems on rows that are easy or hard for both. They are alike where `effect` is 0."""
    difficulty = draw.normal(size=count)
    lengths = draw.randint(2, 30, count)
    contradicted = np.arange(count) % 3 == 0

    def system(shift):
        noise = draw.normal(size=count)
        if metric == "mean":
            return measured("mean", difficulty + noise + shift)
        if metric == "hits":
            return measured("mean", difficulty + noise + shift > 1)
        if metric == "skewed":
            return measured("mean", np.exp(difficulty + noise + shift))
        if metric == "perplexity":
            return measured(metric, zip(lengths * (7 + difficulty + noise + shift), lengths, strict=True))
        if metric in ("gap", "auc"):
            offset = draw.normal()  # moves both classes, and so neither metric
            scores = offset + difficulty + noise + (0.5 + 2 * shift) * contradicted
            return measured(metric, zip(contradicted, scores, strict=True))
        replies = (draw.zipf(1.5 - shift / 5, length) for length in lengths)
        return measured(metric, (" ".join(map(str, words)) for words in replies))

    return system(0), system(effect)


@pytest.mark.slow
@pytest.mark.parametrize("metric", ["mean", "hits", "skewed", "perplexity", "gap", "auc", "distinct-1", "distinct-2"])
def test_level_and_power(metric):
    draw = np.random.RandomState(0)

    def rejected(count, effect, trials):
        return sum(bootstrap_test(*simulated(metric, count, effect, draw)) <= 0.05 for _ in range(trials)) / trials

    levels = [rejected(count, 0, 400) for count in (3, 10, 100)]
    power = rejected(100, 0.5, 100)
    assert max(levels) <= 0.083  # 0.05, and three standard errors of 400 trials
    assert power >= (0.35 if metric in ("hits", "skewed") else 0.8)  # these two keep less of the effect


def in_conversations(count, draw):
    """Seven turns in each, whose true mean is 0. Half of their variance is their conversation's."""
    clusters = np.arange(count).repeat(7)
    rows = draw.normal(size=count)[clusters] + draw.normal(size=len(clusters))
    return Measurement(kind="mean", definition="", rows=rows.tolist(), clusters=clusters.tolist())


def as_independent(measurement):
    return measured("mean", measurement.rows)


@pytest.mark.slow
@pytest.mark.parametrize("conversations", [8, 40])
def test_intervals_cover_the_truth_on_clustered_rows_which_they_would_not_turn_by_turn(conversations):
    draw = np.random.RandomState(0)
    trials = [in_conversations(conversations, draw) for _ in range(300)]

    def coverage(measurements):
        return np.mean([low < 0 < high for low, high in (each.interval for each in measurements)])

    assert coverage(trials) == pytest.approx(0.95, abs=0.038)  # three standard errors
    assert coverage(map(as_independent, trials)) < 0.8


@pytest.mark.parametrize("test", [t_test, bootstrap_test])
def test_the_tests_keep_their_level_on_clustered_rows_which_they_would_not_turn_by_turn(test):
    draw = np.random.RandomState(0)
    trials = [(in_conversations(10, draw), in_conversations(10, draw)) for _ in range(200)]
    assert np.mean([test(*pair) <= 0.05 for pair in trials]) <= 0.096  # 0.05, and three standard errors
    assert np.mean([test(*map(as_independent, pair)) <= 0.05 for pair in trials]) > 0.2


def test_one_conversation_gives_no_interval():
    assert in_conversations(1, np.random.RandomState(0)).interval is None
