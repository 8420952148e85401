"""One reply of a model."""

from dataclasses import dataclass
from typing import Literal

from jh_graph.usage import Spend, no_spend


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    finish: Literal["stop", "truncated", "refused"] = "stop"
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    cached: bool = False

    @property
    def truncated(self) -> bool:
        return self.finish == "truncated"

    @property
    def spend(self) -> Spend:
        if self.cached:
            return {**no_spend(), "cached_calls": 1}
        return Spend(
            calls=1,
            cached_calls=0,
            input_tokens=self.input_tokens,
            output_tokens=self.output_tokens,
            cost=self.cost,
        )
