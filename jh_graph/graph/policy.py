"""A tuned rule: how to weigh the solvers' answers, when to stop asking, and when to hold back.

Each distinct answer scores the sum of its solvers' votes. Its confidence is its share of a softmax
over the answers and `doubt`, which stands for "none of them is right".
"""

import hashlib
import math
from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from jh_graph.answers.texts import NOT_A_LITERAL, exact_key, literal
from jh_graph.graph.state import Solution, Verdict

# Raise it when the same policy would give the same replies another confidence.
RULE_VERSION = 2
# Signals are clipped, so that one odd reply can't outvote the rest.
MAX_SURENESS = 14.0
MAX_LENGTH = 2.0
_MAX_ODDS = 25.0  # No confidence is 0 or 1, so a limit of 0 or 1 is never crossed.

Share = Annotated[float, Field(ge=0, le=1)]
Weight = Annotated[float, Field(ge=0)]
Groups = Sequence[Sequence[Solution]]


def sureness(logprob: float) -> float:
    """The log-odds of an answer's tokens, which tell 0.99 from 0.9999."""
    logprob = min(logprob, -1e-12)
    odds = logprob - math.log(-math.expm1(logprob))
    return max(-MAX_SURENESS, min(MAX_SURENESS, odds))


def relative_length(characters: int, typical: int) -> float:
    """The logarithm of a reply's length over its solver's typical length."""
    return max(-MAX_LENGTH, min(MAX_LENGTH, math.log(max(characters, 1) / typical)))


def input_kinds(answer_format: str, messages: Sequence[Mapping[str, Any]]) -> tuple[str, str]:
    """What a question brings with it that changes the task: with its system message, and with any.

    A promise covers the kinds that were tuned on.
    """
    system = [turn["content"] for turn in messages if turn["role"] == "system"]
    kind = f"{answer_format} with a history" if len(messages) > len(system) else answer_format
    if not system:
        return kind, kind
    digest = hashlib.sha256("\n".join(system).encode()).hexdigest()[:12]
    return f"{kind} with the system message {digest}", f"{kind} with a system message"


def as_scored(groups: Groups) -> list[list[Solution]]:
    """Join exact answers that scoring can't tell apart: 'a' and a, or [1,2] and [1, 2]."""
    joined: dict[object, list[Solution]] = {}
    for index, group in enumerate(groups):
        is_exact = group[0]["kind"] == "exact" and len(groups) > 1
        key = _literal_key(group[0]["answer"] or "") if is_exact else index
        joined.setdefault(key, []).extend(group)
    return list(joined.values())


@lru_cache(maxsize=4096)  # Tuning weighs each row many times.
def _literal_key(text: str) -> Hashable:
    value = literal(text)
    if value is NOT_A_LITERAL:
        return "string", text
    return ("string", value) if isinstance(value, str) else ("other", exact_key(text))


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Stage(_Table):
    """The rule once the first `len(weights)` solvers have replied."""

    weights: tuple[float, ...] = Field(min_length=1)
    logprob_weights: tuple[Weight, ...] = ()
    length_weights: tuple[float, ...] = ()
    label_scale: Weight = 0.0
    doubt: float = 0.0
    stop_above: Share = 1.0
    give_up_below: Share = 0.0

    @model_validator(mode="after")
    def _one_weight_for_each_solver(self) -> Self:
        for name in ("logprob_weights", "length_weights"):
            if len(getattr(self, name)) not in (0, len(self.weights)):
                raise ValueError(f"{name} must be as long as weights")
        return self


class Policy(_Table):
    """The `[policy]` table of a config file, as `jh-graph tune` writes it."""

    promise: str = ""
    tuned_for: str = ""
    inputs: tuple[str, ...] = ("auto",)
    min_confidence: Share
    typical_lengths: tuple[Annotated[int, Field(gt=0)], ...] = ()
    judge_weight: Weight = 0.0
    calibration_slope: float = Field(1.0, gt=0)
    calibration_shift: float = 0.0
    label_weights: dict[str, tuple[float, ...]] = {}
    stages: tuple[Stage, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _stages_fit_together(self) -> Self:
        sizes = [len(stage.weights) for stage in self.stages]
        if sizes != sorted(set(sizes)):
            raise ValueError("each stage must have more weights than the one before")
        uses_length = any(stage.length_weights for stage in self.stages)
        if uses_length and len(self.typical_lengths) != self.solver_count:
            raise ValueError("typical_lengths must have one entry for each solver")
        if any(len(weights) != self.solver_count for weights in self.label_weights.values()):
            raise ValueError("label_weights must have one entry for each solver")
        if self.judge_weight and self.solver_count < 2:
            raise ValueError("a judge needs two solvers")
        return self

    @property
    def solver_count(self) -> int:
        return len(self.stages[-1].weights)

    @property
    def uses_logprobs(self) -> bool:
        return any(any(stage.logprob_weights) for stage in self.stages)

    def weigh(
        self, solutions: Sequence[Solution], groups: Groups, verdicts: Sequence[Verdict] = ()
    ) -> tuple[Solution | None, float]:
        """The likeliest answer's first solution, and the chance that it is right."""
        groups = as_scored(groups)
        seats = {solution["solver"]: seat for seat, solution in enumerate(solutions)}
        members = sorted(sorted(seats[each["solver"]] for each in group) for group in groups)
        if not members:
            return None, 0.0
        stage = self._stage(len(solutions))
        votes = [self._vote(stage, seat, each, verdicts) for seat, each in enumerate(solutions)]
        lowest = [sum(votes[seat][0] for seat in group) for group in members]
        highest = [sum(votes[seat][1] for seat in group) for group in members]
        odds = [
            score - _log_sum_exp([stage.doubt, *highest[:index], *highest[index + 1 :]])
            for index, score in enumerate(lowest)
        ]
        # Rounded, so that a tie goes to the earlier solver and not to a floating-point error.
        best = max(range(len(odds)), key=lambda index: round(odds[index], 9))
        calibrated = self.calibration_slope * odds[best] + self.calibration_shift
        calibrated = max(-_MAX_ODDS, min(_MAX_ODDS, calibrated))
        return solutions[members[best][0]], 1 / (1 + math.exp(-calibrated))

    def solvers_needed(
        self, solutions: Sequence[Solution], groups: Groups, threshold: float
    ) -> int:
        """How many more solvers to ask at once. 0 means stop."""
        asked = len(solutions)
        if asked >= self.solver_count:
            return 0
        at_a_stage = len(self._stage(asked).weights) == asked
        if at_a_stage and self._is_settled(solutions, groups, threshold):
            return 0
        return len(self._stage(asked + 1).weights) - asked

    def needs_judge(self, solutions: Sequence[Solution], groups: Groups, threshold: float) -> bool:
        """Whether the judge should now compare the first two solutions, once in each order."""
        if not self.judge_weight or len(solutions) < self.solver_count:
            return False
        pair = {solution["solver"] for solution in solutions[:2]}
        sides = [group for group in groups if any(each["solver"] in pair for each in group)]
        return len(sides) == 2 and not self._is_settled(solutions, groups, threshold)

    def answers(self, confidence: float, threshold: float) -> bool:
        """Whether the chosen solution is given, and not held back."""
        return confidence >= threshold

    def _stage(self, asked: int) -> Stage:
        return next(stage for stage in self.stages if len(stage.weights) >= asked)

    def _is_settled(self, solutions: Sequence[Solution], groups: Groups, threshold: float) -> bool:
        stage = self._stage(len(solutions))
        chosen, confidence = self.weigh(solutions, groups)
        if confidence < min(stage.give_up_below, threshold):
            return True
        return chosen is not None and confidence >= max(stage.stop_above, threshold)

    def _vote(
        self, stage: Stage, seat: int, solution: Mapping[str, Any], verdicts: Sequence[Verdict]
    ) -> tuple[float, float]:
        """A solver's vote, at its lowest and its highest.

        They differ when a log-probability is missing. An answer is then scored at its lowest and
        its rivals at their highest, so that the loss of a signal never raises a confidence.
        """
        vote = stage.weights[seat]
        if stage.length_weights:
            length = relative_length(len(solution["explanation"]), self.typical_lengths[seat])
            vote += stage.length_weights[seat] * length
        if stage.label_scale and solution["answer"] in self.label_weights:
            vote += stage.label_scale * self.label_weights[solution["answer"]][seat]
        vote += self.judge_weight * net_wins(solution["solver"], verdicts)
        weight = stage.logprob_weights[seat] if stage.logprob_weights else 0.0
        logprob = solution.get("logprob")
        if logprob is None or math.isnan(logprob):
            return vote - weight * MAX_SURENESS, vote + weight * MAX_SURENESS
        vote += weight * sureness(logprob)
        return vote, vote


def net_wins(solver: str, verdicts: Sequence[Verdict]) -> int:
    """The verdicts that a solver won, less those that it lost."""
    decided = [v for v in verdicts if solver in v["order"] and v["winner"] in v["order"]]
    return sum(1 if verdict["winner"] == solver else -1 for verdict in decided)


def _log_sum_exp(scores: Sequence[float]) -> float:
    top = max(scores)
    return top + math.log(sum(math.exp(score - top) for score in scores))
