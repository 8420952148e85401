"""The algorithm: whom to ask next, and which answer the replies so far support."""

from typing import Literal, NamedTuple

from jh_graph.errors import FATAL, ProviderError
from jh_graph.graph.context import Context
from jh_graph.graph.seating import Seat, enough_for
from jh_graph.graph.state import DecidedBy, FailedCall, Reason, Solution, is_unread
from jh_graph.graph.votes import can_count

SAME = "same"

Step = Literal["solvers", "judge", "strong", "finish"]


class Decision(NamedTuple):
    chosen: Solution | None
    how: DecidedBy | None = None
    reason: Reason | None = None  # Why it is held back, or why there is none.
    confidence: float | None = None


def next_step(context: Context) -> Step:
    """What follows a round of solvers."""
    if next_solvers(context):
        return "solvers"
    solutions, votes, judge = context.state["solutions"], context.votes, context.method.judge
    policy = context.settings.policy
    if policy:
        needed = policy.needs_judge(solutions, votes.groups, context.settings.threshold)
        return "judge" if needed else "finish"
    if judge and len(solutions) > 1:
        is_tie = len(votes.groups) > 1 and votes.lead == 0
        return "judge" if is_tie or judge.as_published else "finish"
    strong = context.seating.strong
    if strong and not is_settled(context) and strong not in _asked(context):
        return "strong"
    return "finish"


def next_solvers(context: Context) -> list[Seat]:
    """As many of the waiting solvers as could settle the vote."""
    waiting = _waiting(context)
    if not waiting:
        return []
    solutions, votes, settled = context.state["solutions"], context.votes, context.method.settled
    policy = context.settings.policy
    if policy:
        return waiting[: policy.solvers_needed(solutions, votes.groups, context.settings.threshold)]
    if is_settled(context):
        return []
    if not failed_seats(context) and not (votes.groups and can_count(solutions)):
        # More samples of one model would only repeat a refusal, or add more paragraphs.
        is_new = waiting[0].client not in [seat.client for seat in _asked(context)]
        if votes.groups or not is_new:
            return []
    if settled is None or callable(settled):
        return waiting[:1]
    weight_left = sum(seat.solver.weight for seat in waiting)
    if context.method.judge or context.method.then == "majority":
        could_matter = votes.lead <= weight_left + _failed_weight(context)
    else:
        could_matter = votes.lead + weight_left >= settled
    return waiting[: enough_for(settled - votes.lead, waiting)] if could_matter else []


def is_settled(context: Context) -> bool:
    settled, votes = context.method.settled, context.votes
    if callable(settled):
        return bool(votes.groups) and bool(settled(context.state["solutions"]))
    return votes.lead > 0 if settled is None else votes.lead >= settled


def check_failures(context: Context) -> None:
    """Raise if a solver that failed could have changed the result, and none can take its seat."""
    failures = list(failed_seats(context).values())
    if not failures:
        return
    fatal = [failure for failure in failures if failure["kind"] in FATAL]
    if fatal or context.settings.policy or not _stands_without_them(context):
        worst = (fatal or failures)[0]
        raise ProviderError(worst["message"], worst["kind"], worst["status"], worst["retry_after"])


def _stands_without_them(context: Context) -> bool:
    strong = context.seating.strong
    if strong in _asked(context):
        return context.state["solutions"][-1]["answer"] is not None
    if strong in failed_seats(context):
        return False
    if next_solvers(context):
        return True
    if context.method.settled is None:
        return context.votes.lead > _failed_weight(context)
    if is_settled(context):
        return True
    if strong:  # The last in line takes the seat.
        return True
    return context.method.then != "cant_answer" and context.votes.lead > _failed_weight(context)


def decide(context: Context) -> Decision:
    decision = _by_confidence(context) if context.settings.policy else _by_method(context)
    is_call = decision.chosen is not None and decision.chosen["kind"] == "tool_calls"
    if is_call and decision.reason is None and not _may_run(context, decision):
        return Decision(decision.chosen, reason="unsettled")
    return decision


def _by_method(context: Context) -> Decision:
    solutions, votes, method = context.state["solutions"], context.votes, context.method
    if not votes.leader:
        return _without_an_answer(context)
    answered = {solution["solver"]: solution for group in votes.groups for solution in group}
    strong = context.seating.strong
    if strong and strong.name in answered:
        return Decision(answered[strong.name], "strong_model")
    if method.then == "cant_answer" and not is_settled(context):
        return Decision(votes.leader, reason="unsettled")
    if len(answered) == 1:
        return Decision(votes.leader, "single")
    if context.state["rounds"]:
        return _by_judge(context, answered)
    if strong and not is_settled(context) and len(votes.groups) > 1:
        return Decision(votes.leader, reason=_why_no_answer(solutions))
    agreed = len(solutions) == 2 and len(votes.groups) == 1 and method.settled is not None
    return Decision(votes.leader, "agreement" if agreed else "vote")


def _may_run(context: Context, decision: Decision) -> bool:
    """A tool must not run on a tie, on one solver's word against a refusal, or on a guess."""
    if decision.how in ("judge", "strong_model") or len(context.state["solutions"]) == 1:
        return True
    if decision.how == "confidence" and context.is_as_tuned:
        return True
    votes = context.votes
    return decision.how != "single" and votes.lead > 0 and decision.chosen in votes.groups[0]


def _without_an_answer(context: Context) -> Decision:
    """An app that limits a reply's length gets the cut text, if every solver wrote the same."""
    solutions = context.state["solutions"]
    first, reason = solutions[0], _why_no_answer(solutions)
    texts = {solution["explanation"] for solution in solutions}
    is_for_app = context.run.whole_reply and context.app_owns_reply and not context.tools
    if (
        is_for_app
        and reason == "truncated"
        and len(solutions) > 1
        and len(texts) == 1
        and any(texts)
    ):
        text = first["explanation"]
        return Decision({**first, "answer": text, "value": text, "kind": "prose"}, "agreement")
    return Decision(None, reason=reason)


def finalists(context: Context) -> list[Solution]:
    """The two solutions that a judge compares."""
    solutions = context.state["solutions"]
    if len(solutions) == 2 or context.settings.policy:
        return solutions[:2]
    groups = context.votes.groups
    return [group[0] for group in groups[:2]] if len(groups) > 1 else solutions[:2]


def _by_judge(context: Context, answered: dict[str, Solution]) -> Decision:
    rounds = context.state["rounds"]
    winner = rounds[-1]["winner"]
    chosen = finalists(context)[0] if winner == SAME else answered.get(winner or "")
    if chosen:
        return Decision(chosen, "judge")
    if context.compares_whole_replies and len(context.votes.groups) == 1:
        return Decision(context.votes.leader, "agreement")
    named = [verdict["winner"] for attempt in rounds for verdict in attempt["verdicts"]]
    favourite = max(finalists(context), key=lambda solution: named.count(solution["solver"]))
    return Decision(favourite, reason="judge_inconsistent" if any(named) else "judge_unreadable")


def _by_confidence(context: Context) -> Decision:
    policy, state = context.settings.policy, context.state
    assert policy is not None
    if not context.votes.groups:
        return Decision(None, reason=_why_no_answer(state["solutions"]))
    verdicts = [verdict for attempt in state["rounds"] for verdict in attempt["verdicts"]]
    chosen, confidence = policy.weigh(state["solutions"], context.votes.groups, verdicts)
    shown = confidence if context.is_as_tuned else None
    if policy.answers(confidence, context.settings.threshold):
        return Decision(chosen, "confidence", confidence=shown)
    return Decision(chosen, reason="low_confidence", confidence=shown)


def _why_no_answer(solutions: list[Solution]) -> Reason:
    problems = {solution["problem"] for solution in solutions}
    if "truncated" in problems:
        return "truncated"
    return "refused" if "refused" in problems else "unreadable"


def failed_seats(context: Context) -> dict[Seat, FailedCall]:
    """The seats that a failed call has left without a reading, each with its last failure."""
    failures, by_name = context.state.get("failures"), context.seating.by_name
    if not failures:
        return {}
    solved = {s["solver"] for s in context.state["solutions"] if not is_unread(s)}
    return {
        by_name[name]: failure
        for failure in failures
        if (name := failure["solver"]) in by_name and name not in solved
    }


def _failed_weight(context: Context) -> float:
    return sum(seat.solver.weight for seat in failed_seats(context))


def _asked(context: Context) -> list[Seat]:
    """The seats that have a solution."""
    solved = {solution["solver"] for solution in context.state["solutions"]}
    return [seat for seat in context.seating.by_name.values() if seat.name in solved]


def _waiting(context: Context) -> list[Seat]:
    """The reserves that are still to be asked, less those whose model has only failed."""
    if not context.seating.reserves:
        return []
    asked, failed = _asked(context), failed_seats(context)
    down = {seat.client for seat in failed} - {seat.client for seat in asked}
    return [
        seat
        for seat in context.seating.reserves
        if seat not in asked and seat not in failed and seat.client not in down
    ]
