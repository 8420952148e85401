from collections import Counter
from functools import cache

import numpy as np
import pytest
from scipy import stats

from jh_graph.evals.statistics import accuracy, compare, questions_needed


def paired(wins, losses, ties):
    return +Counter({1.0: wins, -1.0: losses, 0.0: ties})


@cache
def compared(wins, losses, ties):
    return compare(paired(wins, losses, ties))


@pytest.mark.parametrize(
    ("wins", "losses", "ties"),
    [(1, 0, 0), (5, 0, 3), (6, 0, 0), (3, 3, 10), (2, 11, 40), (540, 460, 19_000), (900, 5, 0)],
)
def test_one_repeat_gives_the_exact_mcnemar_test(wins, losses, ties):
    exact = stats.binomtest(wins, wins + losses).pvalue
    assert compared(wins, losses, ties).p == pytest.approx(exact, rel=1e-5)


@pytest.mark.parametrize(
    ("right", "n"), [(0, 1), (1, 1), (0, 8), (5, 5), (3, 10), (17_000, 20_000)]
)
def test_one_repeat_gives_the_clopper_pearson_interval(right, n):
    found = accuracy(+Counter({1.0: right, 0.0: n - right}))
    assert (found.low, found.high) == pytest.approx(stats.binomtest(right, n).proportion_ci())


def test_no_discordant_pairs_leave_an_honest_interval():
    found = compared(0, 0, 10)
    assert (found.mean, found.p) == (0, 1)
    assert (found.low, found.high) == pytest.approx((-0.3085, 0.3085), abs=1e-4)


def test_fractions_match_the_random_weights_that_define_the_method():
    differences = {1 / 3: 9, 2 / 3: 4, 0.0: 20, -1 / 3: 3, 1.0: 1}
    weights = np.random.default_rng(0).dirichlet([*differences.values(), 1], 400_000)
    low, high = (weights @ [*differences, imagined] for imagined in (-1, 1))
    found = compare(differences)
    assert found.low == pytest.approx(np.quantile(low, 0.025), abs=0.002)
    assert found.high == pytest.approx(np.quantile(high, 0.975), abs=0.002)
    assert found.p == pytest.approx(2 * np.mean(low <= 0), abs=0.002)


@pytest.mark.parametrize("family", [1, 4])
def test_the_interval_leaves_out_zero_exactly_when_the_test_rejects(family):
    found = [compare({1.0: wins, -0.5: 3, 0.0: 9}, family) for wins in range(1, 18)]
    assert [c.low > 0 for c in found] == [c.p < 0.05 for c in found]
    assert {c.p < 0.05 for c in found} == {True, False}


def test_several_comparisons_raise_p_and_widen_the_interval():
    alone, among_five = (compare(paired(12, 2, 30), family) for family in (1, 5))
    assert among_five.p == pytest.approx(5 * alone.p)
    assert among_five.low < alone.low < alone.high < among_five.high


@pytest.mark.parametrize("chances", [(0.2, 0.2, 0.6), (0.3, 0.02, 0.68), (0.5, 0.45, 0.05)])
def test_coverage_on_ten_questions(chances):
    truth, covered = chances[0] - chances[1], 0
    for wins in range(11):
        for losses in range(11 - wins):
            found = compared(*(counts := (wins, losses, 10 - wins - losses)))
            covered += stats.multinomial.pmf(counts, 10, chances) * (
                found.low <= truth <= found.high
            )
    assert 0.95 <= covered < 1


def test_many_small_wins_do_not_hide_a_rare_large_loss():
    # Equal methods can give this one time in three; a t-test or a sign test would call it a gain.
    assert compare({0.1: 10}).p > 0.05


def test_the_advised_sample_has_the_promised_power():
    needed = questions_needed(paired(10, 5, 85), gap=0.05)
    wins, losses, _ = np.random.default_rng(0).multinomial(needed, (0.1, 0.05, 0.85), 5_000).T
    assert 0.78 < np.mean(2 * stats.binom.cdf(losses, wins + losses, 0.5) < 0.05) < 0.9
