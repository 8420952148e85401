"""What a reader returns."""

from dataclasses import dataclass
from typing import Literal

AnswerKind = Literal["number", "choice", "yes_no", "text"]
AnswerFormat = Literal["auto", "number", "choice", "yes_no", "text"]


@dataclass(frozen=True)
class Answer:
    """`value` is a plain decimal, an upper-case option letter, `yes` or `no`, or text as stated."""

    value: str
    kind: AnswerKind
    unit: str | None = None
