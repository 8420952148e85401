"""Learn then Test (Angelopoulos et al., 2021), with split fixed-sequence testing.

The first rows fit the votes and line up rules from the safest to the boldest. The other rows test
them in that order, until one fails. The chance that any rule passes and breaks the promise is then
at most 10%, so the choice among those that passed is free.

Only `_passes` bears on the promise. The forecasts just decide how good a rule gets tested.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import compress, product, takewhile

import numpy as np
from scipy.special import expit

from jh_graph.evals.tuning import risk
from jh_graph.evals.tuning.replies import Floats, Replies
from jh_graph.evals.tuning.rules import JUDGE, Order, Replay, Rule, policy_of
from jh_graph.evals.tuning.weights import fit_calibration, fit_weights
from jh_graph.graph.policy import Policy

LEARNING_SHARE = 0.25
MOST_LEARNING_ROWS = 500
NEAR_TIE = 0.03  # Shares answered that are this close count as equal.

# None is 0, which would let answers through when their log-probabilities go missing.
# They lie between the steps of the weights, so that rounding can't move a row across one.
_THRESHOLDS = (0.05, *expit(np.arange(-1.6005, 7, 0.2)).round(6).tolist())
# The doubt at which a rule stops before its dearest step. Cheaper steps are worth less doubt.
_THRIFTS = (0.03, 0.1, 0.2, 0.4, 0.8, 1.6)
_MATCH_THRIFTS = (0.01, 0.02, 0.035, 0.06, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.65, 0.8, 1.2, 2)
_FORECAST_SPREAD = 0.45  # How far off a forecast error rate tends to be, as a share of itself.
_SAFETY_STEP = 0.07


@dataclass(frozen=True)
class Goal:
    limit: float  # The error allowed among the answers, or the accuracy that may be lost.
    reference: int | None = None  # The candidate to match.
    has_gold: bool = True
    # Candidates that must be in the first stage: later, the graph names personas another way.
    opening: tuple[int, ...] = ()


@dataclass(frozen=True)
class _Forecasts:
    """What the learning rows expect of each rule, in shares of all rows."""

    rules: list[Rule]
    answered: Floats
    cost: Floats
    lost: Floats  # Wrong answers; with a reference, those that it has right.
    gained: Floats  # Right answers that the reference has wrong.


class Search:
    def __init__(self, replies: Replies, goal: Goal) -> None:
        self.replies, self.goal = replies, goal
        self.learning_rows = min(round(LEARNING_SHARE * len(replies)), MOST_LEARNING_ROWS)
        self.testing_rows = len(replies) - self.learning_rows
        self.weights = fit_weights(replies, self.learning_rows, goal.reference, goal.has_gold)
        self.learning = Replay(replies, self.weights, slice(self.learning_rows))
        self.testing = Replay(replies, self.weights, slice(self.learning_rows, None))

    def best(self, limit: float) -> Rule | None:
        """The cheapest of the rules that pass and answer about the most."""
        passed = list(takewhile(lambda rule: self._passes(rule, limit), self.lineup(limit)))
        if self.goal.reference is not None:
            passed.append(Rule((self.goal.reference,), 0.0, (), ()))  # It needs no test.
        if not passed:
            return None
        ends = [self.testing.run(rule) for rule in passed]
        shares = [end.answered(r.threshold).mean() for end, r in zip(ends, passed, strict=True)]
        costs = np.array([end.cost.mean() for end in ends])
        return passed[self._cheapest(np.array(shares), costs, np.ones(len(passed), bool))]

    def lineup(self, limit: float, testing_rows: int | None = None) -> list[Rule]:
        """The best rule at each level of safety, from the safest down."""
        forecasts, safety = self._forecasts, self._safety(limit, testing_rows or self.testing_rows)
        levels = np.arange(safety.max(), min(safety.max(), 0) - 3, -_SAFETY_STEP)
        picks = (self._cheapest(forecasts.answered, forecasts.cost, safety >= at) for at in levels)
        return [self._trimmed(forecasts.rules[n]) for n in dict.fromkeys(picks)]

    def calibration(self, rule: Rule) -> tuple[float, float]:
        """Fitted on the rows that the votes were not."""
        ends = self.testing.run(rule)
        has_answer = ends.chosen >= 0
        right = ends.pick(self.testing.right) > 0
        return fit_calibration(ends.confidence[has_answer], right[has_answer])

    def policy(self, rule: Rule) -> Policy:
        return policy_of(rule, self.weights, self.calibration(rule))

    def _passes(self, rule: Rule, limit: float) -> bool:
        ends, reference = self.testing.run(rule), self.goal.reference
        answered, right = ends.answered(rule.threshold), ends.pick(self.testing.right) > 0
        if reference is None:
            return risk.shows_error_within((answered & ~right).sum(), answered.sum(), limit)
        theirs = self.testing.right[:, reference]
        lost, gained = (theirs & ~right).sum(), (right & ~theirs).sum()
        if not self.goal.has_gold:
            return risk.shows_error_within(lost, self.testing_rows, limit)
        return risk.shows_accuracy_within(lost, gained, self.testing_rows, limit)

    def _cheapest(self, shares: Floats, costs: Floats, allowed: np.ndarray) -> int:
        if self.goal.reference is None:
            allowed = allowed & (shares >= shares[allowed].max() - NEAR_TIE)
        return int(np.where(allowed, costs, np.inf).argmin())

    def _safety(self, limit: float, rows: int) -> Floats:
        """For each rule, the expected margin in its test, in standard errors."""
        forecasts = self._forecasts
        if self.goal.reference is not None and self.goal.has_gold:
            lost, gained = 1.1 * forecasts.lost, 0.9 * forecasts.gained
            score = risk.paired_score(lost * rows, gained * rows, rows, limit) - risk.Z
            doubt = (_FORECAST_SPREAD * (lost + gained)) ** 2 * rows / (lost + gained + limit)
            return np.asarray(score / np.sqrt(1 + doubt))
        answers = np.maximum(rows * forecasts.answered, 1)
        error = forecasts.lost * rows / answers + 0.1 * limit  # No confidence sees some errors.
        allowed = limit - risk.Z * np.sqrt(limit * (1 - limit) / answers) - 0.3 / answers
        # On the scale of square roots, a count's spread doesn't depend on its mean.
        room = np.sqrt(np.maximum(allowed, 0)) - np.sqrt(error)
        safety = 2 * room / np.sqrt(1 / answers + _FORECAST_SPREAD**2 * error)
        return np.where(allowed > 0, safety, -5 - 1 / np.maximum(forecasts.answered, 0.01))

    @cached_property
    def _forecasts(self) -> _Forecasts:
        rules = list(self._rules())
        found = np.array([self._forecast(rule) for rule in rules])
        if self.goal.reference is not None:  # A rule that saves nothing isn't worth failing on.
            dearest = 0.9 * self.replies.costs[: self.learning_rows, self.goal.reference].mean()
            saves = found[:, 1] <= max(dearest, found[:, 1].min())
            rules, found = list(compress(rules, saves)), found[saves]
        return _Forecasts(rules, *found.T)

    def _forecast(self, rule: Rule) -> tuple[float, float, float, float]:
        """Counts of a few errors would favour lucky rules, so the fitted chances are mixed in."""
        ends, reference = self.learning.run(rule), self.goal.reference
        answered, chances = ends.answered(rule.threshold), self._chances
        ours = ends.pick(chances)
        if reference is None or not self.goal.has_gold:
            lost = (answered * (1 - 0.6 * ours - 0.4 * ends.confidence)).mean()
            return answered.mean(), ends.cost.mean(), lost, 0.0
        theirs = chances[:, reference]
        differs = ours != theirs  # Equal answers have equal chances.
        heard = ends.steps > (*rule.order, reference).index(reference)
        seen, feared = (differs * theirs).mean(), 0.7 * (~heard * (1 - ends.confidence)).mean()
        lost = 0.2 * seen + 0.8 * max(seen, feared)
        return answered.mean(), ends.cost.mean(), lost, (differs * ours).mean()

    @cached_property
    def _chances(self) -> Floats:
        if not self.goal.has_gold:
            return self.learning.right.astype(float)
        return 0.7 * self.weights.chances + 0.3 * self.learning.right

    def _rules(self) -> Iterator[Rule]:
        matching = self.goal.reference is not None
        judge_costs = self.replies.judge_costs[: self.learning_rows]
        judge_cost = judge_costs.sum() / max(np.count_nonzero(judge_costs), 1)
        costs = np.r_[self.replies.costs[: self.learning_rows].mean(axis=0), judge_cost]
        for order in self._orders(costs):
            prices = costs[list(order[1:])] / max(costs[list(order)].max(), 1e-300)
            thrifts = (_MATCH_THRIFTS if matching else _THRIFTS) if len(order) > 1 else (0,)
            opening = max(
                (n for n, step in enumerate(order) if step in self.goal.opening), default=0
            )
            for thrift, threshold in product(thrifts, (0.0,) if matching else _THRESHOLDS):
                stop = np.clip(1 - thrift * prices, threshold, 1).round(6)
                give_up = np.minimum(1.5 * thrift * prices, threshold).round(6)
                stop[:opening], give_up[:opening] = 1, 0
                yield Rule(order, threshold, tuple(stop.tolist()), tuple(give_up.tolist()))

    def _orders(self, costs: Floats) -> list[Order]:
        """A few sensible ones. Among many, the luckiest would win."""
        reference, accuracy = self.goal.reference, self._chances.mean(axis=0)
        others = [n for n in range(self.replies.candidates) if n != self.weights.defines_right]
        strongest = sorted(others, key=lambda n: -accuracy[n])
        useful = [n for n in others if accuracy[n] >= accuracy[strongest[0]] / 2]
        cheapest = sorted(useful, key=lambda n: costs[n] / max(accuracy[n], 0.01))
        last = strongest[0] if reference is None else reference
        orders = [tuple(cheapest[:count]) for count in range(1, len(cheapest) + 1)]
        orders += [tuple(strongest[:count]) for count in range(1, min(len(others), 2) + 1)]
        orders += [(*order, last) for order in orders if last not in order]
        if self.weights.judge:
            orders += [(*range(count), JUDGE) for count in range(2, len(others) + 1)]
        return [order for order in dict.fromkeys(orders) if order != (reference,)]

    def _trimmed(self, rule: Rule) -> Rule:
        """Without the steps that no row reaches, or stops so rare that they only add a wait."""
        steps = self.learning.run(rule).steps
        waits = int(steps.max()) - 1
        stops, give_ups = list(rule.stop_above[:waits]), list(rule.give_up_below[:waits])
        for step in range(waits):
            if (steps == step + 1).sum() < 0.02 * (steps > step).sum():
                stops[step], give_ups[step] = 1.0, 0.0
        return Rule(rule.order[: waits + 1], rule.threshold, tuple(stops), tuple(give_ups))
