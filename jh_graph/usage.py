"""Calls, tokens and cost, in total and by role."""

import math
from typing import Literal

from typing_extensions import TypedDict

Role = Literal[
    "persona", "neutral_solver", "persona_solver", "strong_solver", "extraction", "judge"
]


class Spend(TypedDict):
    calls: int
    cached_calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None  # US dollars; None when a price or a token count is unknown.


class Usage(Spend):
    by_role: dict[str, Spend]


def no_spend() -> Spend:
    return Spend(calls=0, cached_calls=0, input_tokens=0, output_tokens=0, cost=0.0)


def no_usage() -> Usage:
    return {**no_spend(), "by_role": {}}


def add_spend(a: Spend, b: Spend) -> Spend:
    return Spend(
        calls=a["calls"] + b["calls"],
        cached_calls=a["cached_calls"] + b["cached_calls"],
        input_tokens=a["input_tokens"] + b["input_tokens"],
        output_tokens=a["output_tokens"] + b["output_tokens"],
        cost=None if a["cost"] is None or b["cost"] is None else round(a["cost"] + b["cost"], 12),
    )


def add_usage(a: Usage, b: Usage) -> Usage:
    by_role = dict(a["by_role"])
    for role, spend in b["by_role"].items():
        by_role[role] = add_spend(by_role[role], spend) if role in by_role else spend
    return {**add_spend(a, b), "by_role": by_role}


def dollars(cost: float | None) -> str:
    """A small cost keeps two significant figures."""
    if cost is None:
        return "cost unknown"
    places = 2 if cost >= 0.1 or cost == 0 else 1 - math.floor(math.log10(cost))
    return f"${cost:,.{places}f}"
