"""The promise and the confidence, on simulated solvers whose true error is known."""

import math
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom, multinomial

from jh_graph.answers import answer_type
from jh_graph.evals.tuning import risk
from jh_graph.evals.tuning.replies import Replies, Row
from jh_graph.evals.tuning.rules import Replay
from jh_graph.evals.tuning.search import Goal, Search
from jh_graph.graph.policy import Policy, Stage
from jh_graph.graph.votes import tally
from jh_graph.usage import no_spend


def solution(seat, answer, logprob=None, kind="label"):
    read = {"answer": answer, "unit": None, "kind": kind, "logprob": logprob}
    return {"solver": str(seat), "explanation": "x", **read}


def simulate(count, misses, seed=0):
    random, rows = Random(seed), []
    for _ in range(count):
        hardness = random.random()
        right = [random.random() > 2 * miss * hardness for miss in misses]
        answers = ["yes" if each else random.choice(["no", "maybe"]) for each in right]
        # As text: a label would give away that "yes" is always right.
        solutions = [solution(n, answer, kind="text") for n, answer in enumerate(answers)]
        spends = [no_spend() | {"cost": 4.0**n} for n in range(len(misses))]
        rows.append(Row(solutions, right, spends, [], no_spend()))
    return Replies(rows, answer_type("auto"))


def test_a_rule_just_over_the_limit_passes_at_most_one_time_in_ten():
    passing = [wrong for wrong in range(301) if risk.shows_error_within(wrong, 300, 0.05)]
    assert binom.cdf(max(passing), 300, 0.05) <= 0.1 < binom.cdf(max(passing) + 1, 300, 0.05)
    assert not risk.shows_error_within(0, 0, 0.05)


@pytest.mark.parametrize(("rows", "margin"), [(30, 0.1), (90, 0.03)])
def test_the_paired_test_keeps_its_level_however_often_the_two_differ(rows, margin):
    tables = [(a, b, rows - a - b) for a in range(rows + 1) for b in range(rows + 1 - a)]
    passing = [table for table in tables if risk.shows_accuracy_within(*table[:2], rows, margin)]
    levels = [
        multinomial.pmf(passing, rows, [gain + margin, gain, 1 - 2 * gain - margin]).sum()
        for gain in (0.0001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.4)
    ]
    assert 0.07 < max(levels) <= 0.1


def test_the_promise_holds_on_the_population_with_the_search_included():
    population, limit = simulate(1500, [0.25, 0.25, 0.2]), 0.08
    shares, broken = [], 0
    for seed in range(20):
        drawn = Replies(Random(seed).choices(population.rows, k=300), population.answer_type)
        search = Search(drawn, Goal(limit))
        rule = search.best(limit)
        if rule:
            ends = Replay(population, search.weights, slice(None)).run(rule)
            answered = ends.answered(rule.threshold)
            shares.append(answered.mean())
            broken += 1 - ends.pick(population.right)[answered].mean() > limit
    assert broken <= 4
    assert sum(shares) / 20 > 0.4


def test_the_test_rows_have_no_say_in_what_is_tested():
    first, second = simulate(200, [0.2, 0.2, 0.1]), simulate(200, [0.4, 0.1, 0.3], seed=1)
    mixed = Replies([*first.rows[:50], *second.rows[50:]], first.answer_type)
    for goal in (Goal(0.1), Goal(0.05, reference=2)):
        one, other = Search(first, goal), Search(mixed, goal)
        assert one.lineup(goal.limit) == other.lineup(goal.limit)
        assert one.weights.stage([0, 1, 2]) == other.weights.stage([0, 1, 2])


def test_confidence_is_calibrated_on_new_rows():
    search = Search(simulate(800, [0.3, 0.25, 0.2]), Goal(0.1))
    rule = search.best(0.1)
    policy, gaps = search.policy(rule), np.zeros(10)
    for row in simulate(2000, [0.3, 0.25, 0.2], seed=1).rows:
        solutions = []
        while count := policy.solvers_needed(solutions, tally(solutions), policy.min_confidence):
            solutions = [row.solutions[n] for n in rule.solvers[: len(solutions) + count]]
        chosen, confidence = policy.weigh(solutions, tally(solutions))
        gaps[int(confidence * 10)] += confidence - row.right[int(chosen["solver"])]
    assert np.abs(gaps).sum() / 2000 < 0.05


def test_a_dear_model_is_used_only_where_the_goal_needs_it():
    replies = simulate(600, [0.15, 0.15, 0.005])
    assert Search(replies, Goal(0.25)).best(0.25).order == (0,)
    assert 2 in Search(replies, Goal(0.03)).best(0.03).order
    search = Search(replies, Goal(0.05, reference=2))
    assert search.testing.run(search.best(0.05)).cost.mean() < 16 * 0.7


@pytest.mark.parametrize(
    ("answers", "agree"),
    [
        (("'a b'", '"a b"', "a b"), True),
        (("[1,'a']", '[1, "a"]', "[ 1, 'a' ]"), True),
        (("'5'", "5", "5.0"), False),
        (("[1]", "'[1]'", "(1,)"), False),
        (("[1]", "[True]", "[1.0]"), False),
    ],
)
def test_spellings_of_one_value_agree(answers, agree):
    policy = Policy(min_confidence=0.5, stages=[Stage(weights=(1, 1, 1))])
    solutions = [solution(seat, answer, kind="exact") for seat, answer in enumerate(answers)]
    assert (policy.weigh(solutions, tally(solutions))[1] > 0.9) == agree


@settings(max_examples=200, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.tuples(st.sampled_from("abc"), st.floats(-30, 0)), min_size=3, max_size=3),
    st.integers(0, 2),
)
def test_a_missing_log_probability_never_raises_the_confidence(replies, missing):
    stage = Stage(weights=(1, 2, 0.5), logprob_weights=(0.3, 0.1, 0.2), doubt=1)
    policy = Policy(min_confidence=0.5, stages=[stage])
    solutions = [solution(seat, *reply) for seat, reply in enumerate(replies)]
    before = policy.weigh(solutions, tally(solutions))[1]
    for lost in (None, math.nan):
        solutions[missing]["logprob"] = lost
        assert policy.weigh(solutions, tally(solutions))[1] <= before + 1e-9


def test_a_policy_stops_when_sure_and_gives_up_when_hopeless():
    first = Stage(weights=(2, 2), doubt=1, stop_above=0.9, give_up_below=0.1)
    policy = Policy(min_confidence=0.8, stages=[first, Stage(weights=(1, 1, 1, 1))])

    def needed(*answers, threshold=0.8):
        solutions = [solution(seat, answer) for seat, answer in enumerate(answers)]
        return policy.solvers_needed(solutions, tally(solutions), threshold)

    assert [needed(), needed("a", "a"), needed("a", "b"), needed(None, None)] == [2, 0, 2, 0]
    assert needed("a", "a", threshold=0.99) == 2
    assert needed(None, None, threshold=0) == 2
