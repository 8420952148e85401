"""What every candidate said on every row, whether it was right, and what it cost."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from jh_graph.answers import AnswerType, is_correct
from jh_graph.answers.formats import built_in_name
from jh_graph.evals.scoring import accepted_answers, matches_gold
from jh_graph.files.case import Case
from jh_graph.graph.policy import as_scored
from jh_graph.graph.state import Result, Solution, Verdict, answer_of
from jh_graph.graph.votes import tally
from jh_graph.usage import Spend, no_spend

Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]

_FREE_TOKEN = 1e-15  # Among models that cost nothing, the one with fewer tokens is cheaper.


@dataclass(frozen=True, slots=True)
class Row:
    """One question. The lists have an entry for each candidate."""

    solutions: list[Solution]  # Each is named by its candidate's index.
    right: list[bool]
    spends: list[Spend]
    verdicts: list[Verdict]  # On the first two candidates, where a judge was asked.
    judge_spend: Spend

    @classmethod
    def of(
        cls,
        case: Case,
        results: Sequence[Result],
        judged: Result | None,
        own_type: AnswerType | None,
    ) -> Self:
        """From each candidate's result alone, and that of the first two with a judge."""
        solutions: list[Solution] = [
            {**result["solutions"][0], "solver": str(n)} for n, result in enumerate(results)
        ]
        right = [_is_right(solution, case, own_type) for solution in solutions]
        spends: list[Spend] = [result["usage"] for result in results]
        if judged is None or not judged["rounds"]:
            return cls(solutions, right, spends, [], no_spend())
        names = {each["solver"]: str(n) for n, each in enumerate(judged["solutions"])}
        verdicts: list[Verdict] = [
            {
                **verdict,
                "order": [names[name] for name in verdict["order"]],
                "winner": names.get(verdict["winner"] or ""),
            }
            for verdict in judged["rounds"][0]["verdicts"]
        ]
        return cls(solutions, right, spends, verdicts, judged["usage"]["by_role"]["judge"])

    def scored_against(self, reference: int, answer_type: AnswerType) -> Self:
        """With one candidate's answer in place of a gold one."""
        pairs = ([solution, self.solutions[reference]] for solution in self.solutions)
        groups = [tally(pair, answer_type) for pair in pairs]
        if built_in_name(answer_type):  # A user's own type is scored by its key.
            groups = list(map(as_scored, groups))
        right = [any(len(group) == 2 for group in each) for each in groups]
        return replace(self, right=right)


def _is_right(solution: Solution, case: Case, own_type: AnswerType | None) -> bool:
    answer = answer_of(solution)
    if answer is None:
        return False
    if own_type:
        return any(is_correct(answer, gold, own_type) for gold in accepted_answers(case))
    return matches_gold(answer, case)


class Replies:
    """Rows in a random order, with arrays of one line a row and one column a candidate."""

    def __init__(self, rows: Sequence[Row], answer_type: AnswerType) -> None:
        self.rows, self.answer_type = rows, answer_type
        self.right: Bools = np.array([row.right for row in rows])
        self.candidates: int = self.right.shape[1]
        self.has_judge = any(row.verdicts for row in rows)

        spends = [[*row.spends, row.judge_spend] for row in rows]
        tokens = np.array([[s["input_tokens"] + s["output_tokens"] for s in row] for row in spends])
        dollars = np.array([[s["cost"] for s in row] for row in spends], dtype=float)
        self.unit: Literal["dollars", "tokens", "calls"]
        self.lacks_a_price = bool(np.isnan(dollars).any())
        if not self.lacks_a_price and dollars.any():
            self.unit, costs = "dollars", dollars + _FREE_TOKEN * (tokens + 1)
        elif tokens[:, :-1].any(axis=0).all():
            self.unit, costs = "tokens", tokens.astype(float)
        else:
            self.unit, costs = (
                "calls",
                np.array([[s["calls"] for s in row] for row in spends], float),
            )
        self.costs: Floats = costs[:, :-1]
        self.judge_costs: Floats = costs[:, -1]

    def __len__(self) -> int:
        return len(self.rows)
