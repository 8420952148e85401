"""Replay a rule on stored replies. Every confidence comes from the policy that the graph runs."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from jh_graph.evals.tuning.replies import Bools, Floats, Replies
from jh_graph.evals.tuning.weights import Weights
from jh_graph.graph.policy import Policy
from jh_graph.graph.votes import tally

JUDGE = -1  # Last in an order: the judge compares the first two solvers.
Order = tuple[int, ...]


@dataclass(frozen=True)
class Rule:
    order: Order
    threshold: float
    stop_above: tuple[float, ...]  # After each step of the order but the last.
    give_up_below: tuple[float, ...]

    @property
    def solvers(self) -> Order:
        return tuple(step for step in self.order if step != JUDGE)


class Outcomes(NamedTuple):
    """Where each row ends."""

    chosen: NDArray[np.int64]  # A candidate, or -1 if none gave an answer.
    confidence: Floats
    cost: Floats
    steps: NDArray[np.int64]

    def answered(self, threshold: float) -> Bools:
        return (self.chosen >= 0) & (self.confidence >= threshold)

    def pick(self, by_candidate: Floats | Bools) -> Floats:
        """Each row's value for its chosen candidate, or 0 if there is none."""
        values = by_candidate[np.arange(len(self.chosen)), self.chosen]
        return np.where(self.chosen >= 0, values, 0.0)


class Replay:
    """Runs rules on some of the rows."""

    def __init__(self, replies: Replies, weights: Weights, rows: slice) -> None:
        self._replies, self._weights, self._rows = replies, weights, rows
        self.right = replies.right[rows]
        self._each_row = np.arange(len(self.right))
        self._stacks: dict[Order, Outcomes] = {}

    def run(self, rule: Rule) -> Outcomes:
        chosen, confidence, cost, _ = self._stack(rule.order)
        above = np.maximum([*rule.stop_above, 1], rule.threshold)[:, None]
        below = np.minimum([*rule.give_up_below, 0], rule.threshold)[:, None]
        stops = ((chosen >= 0) & (confidence >= above)) | (confidence < below)
        stops[-1] = True
        step = stops.argmax(axis=0)
        at = step, self._each_row
        return Outcomes(chosen[at], confidence[at], cost[at], step + 1)

    def _stack(self, order: Order) -> Outcomes:
        """The outcomes after each step, one line a step."""
        if order not in self._stacks:
            before = [self._stack(order[:-1])] if len(order) > 1 else []
            self._stacks[order] = Outcomes(
                *map(np.vstack, zip(*before, self._weigh(order), strict=True))
            )
        return self._stacks[order]

    def _weigh(self, order: Order) -> Outcomes:
        replies, waits = self._replies, len(order) - 1
        rule = Rule(order, 0.0, (1.0,) * waits, (0.0,) * waits)
        policy, seats = policy_of(rule, self._weights), list(rule.solvers)
        chosen, confidences = [], []
        for row in replies.rows[self._rows]:
            solutions = [row.solutions[seat] for seat in seats]
            groups = tally(solutions, replies.answer_type)
            solution, confidence = policy.weigh(solutions, groups, row.verdicts)
            chosen.append(-1 if solution is None else int(solution["solver"]))
            confidences.append(confidence)
        cost = replies.costs[self._rows][:, seats].sum(axis=1)
        if JUDGE in order:
            cost += replies.judge_costs[self._rows]
        return Outcomes(
            np.array(chosen), np.array(confidences), cost, np.full(len(cost), len(order))
        )


def policy_of(rule: Rule, weights: Weights, calibration: tuple[float, float] = (1, 0)) -> Policy:
    """The rule for the graph. Calibration moves the limits too, so no decision changes."""
    slope, shift = calibration

    def calibrated(limit: float) -> float:
        if limit in (0, 1):
            return limit
        moved = float(expit(slope * logit(limit) + shift))
        return round(moved, 5 - math.floor(math.log10(min(moved, 1 - moved))))

    stages, solvers = [], rule.solvers
    limits = [*zip(rule.stop_above, rule.give_up_below, strict=True), (1.0, 0.0)]
    for count, (stop, give_up) in enumerate(limits[: len(solvers)], 1):
        # Solvers with no way out between them are asked at once.
        if (stop, give_up) != (1, 0) or count == len(solvers):
            ways_out = {"stop_above": calibrated(stop), "give_up_below": calibrated(give_up)}
            stages.append(weights.stage(solvers[:count]).model_copy(update=ways_out))
    uses_length = any(stage.length_weights for stage in stages)
    by_label = {name: votes[list(solvers)].tolist() for name, votes in weights.by_label.items()}
    return Policy(
        min_confidence=calibrated(rule.threshold),
        typical_lengths=tuple(weights.typical_lengths[n] for n in solvers) if uses_length else (),
        judge_weight=weights.judge if JUDGE in rule.order else 0.0,
        calibration_slope=slope,
        calibration_shift=shift,
        label_weights=by_label if any(stage.label_scale for stage in stages) else {},
        stages=tuple(stages),
    )
