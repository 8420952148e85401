"""Whether two expressions have the same value, by math-verify."""

import cmath
import logging
import math
import re
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from itertools import accumulate, count
from typing import Any

from jh_graph.answers.markup import closing_brace
from jh_graph.errors import needs_extra

_COMMANDS = (
    "frac dfrac tfrac sqrt pi cdot times div pm infty circ left right text mathrm sin cos tan cot "
    "sec csc arcsin arccos arctan log ln le leq ge geq ne neq in cup cap begin end alpha beta "
    "theta lambda phi omega mathbb emptyset quad"
)
_SIGNS = {"**": "^", "π": "\\pi ", "×": "\\times ", "∞": "\\infty ", "²": "^2", "³": "^3", "−": "-"}
_LONGEST, _LARGEST_POWER, _CPU_SECONDS = 300, 100_000, 10
_MUST_MATCH = (r"(?<=\d)_\{?(\d+)", r"(?<![\w{])[A-DF-Z]\b", r"(\w*) ?: ?(\w*)")
_WORD = re.compile(r"(?<![\\A-Za-z])[A-Za-z](?:\.?[A-Za-z])+")
_UNIT = re.compile(r"(?:\\text\{|(?<=[\w})])\s)\s*([A-Za-z]+)\}?(?:\^\{\d\})?$")
_LOCK = threading.Lock()  # Its LaTeX parser shares state between calls.


class _TooSlow(BaseException):
    """Not an Exception, which math-verify would swallow."""


@cache
def load_math_verify() -> Any:
    with needs_extra("math"):
        import math_verify
    logging.getLogger("math_verify").setLevel(logging.ERROR)  # It warns that its timeouts are off.
    return math_verify


@lru_cache(maxsize=65536)
def same_value(first: str, second: str, *, scoring: bool = False) -> bool:
    """For scoring, `second` is the expected answer, and six decimal places are enough."""
    first, second = _as_latex(first), _as_latex(second)
    if first == second:
        return True
    if not (_is_small(first) and _is_small(second)) or _differ_unnoticed(first, second):
        return False
    library = load_math_verify()
    options = {"float_rounding": 6 if scoring else 15, "timeout_seconds": None}
    with _LOCK, suppress(_TooSlow), _time_limit():
        a, b = _parsed(first), _parsed(second)
        if not (a and b) or _are_far_apart(a[0], b[0], has_percent="%" in first + second):
            return False
        is_equal = library.verify(b, a, **options) and (scoring or library.verify(a, b, **options))
        return bool(is_equal)
    return False


@contextmanager
def _time_limit() -> Iterator[None]:
    """The library's own timeouts use signals, which only the main thread gets."""
    deadline, events = time.thread_time() + _CPU_SECONDS, count()

    def stop_if_late(frame: object, event: str, argument: object) -> None:
        if next(events) % 1000 == 0 and time.thread_time() > deadline:
            raise _TooSlow

    tracer = sys.gettrace()
    sys.settrace(stop_if_late)  # It hears only of calls, where a profiler hears four times as much.
    try:
        yield
    finally:
        sys.settrace(tracer)


def _differ_unnoticed(first: str, second: str) -> bool:
    """math-verify drops units, bases and case, divides 4:30, and reads x + y = 9 as 9."""
    if any(re.findall(kept, first) != re.findall(kept, second) for kept in _MUST_MATCH):
        return True
    if _words_differ(first, second) or _lists_differ(first, second):
        return True
    units = [_UNIT.findall(text) for text in (first, second)]
    if all(units) and units[0] != units[1]:
        return True
    sides = [text.partition("=")[0].strip() for text in (first, second) if "=" in text]
    if len(sides) == 1:
        return len(sides[0]) > 1
    if sides and all(len(side) == 1 for side in sides):
        return sides[0] != sides[1]
    return bool(sides) and not re.search(r"(?<![\\a-z])[a-z]", first + second)


def _words_differ(first: str, second: str) -> bool:
    """It multiplies the letters of a word, so that Amy is May."""
    a, b = (sorted(_WORD.findall(text.lower())) for text in (first, second))
    return bool(a and b) and a != b


def _lists_differ(first: str, second: str) -> bool:
    """It takes a list for a set, in which nothing repeats, and a set for a tuple."""
    texts = [re.sub(r"\\left|\\right|\s", "", text) for text in (first, second)]
    if any(text.startswith(("(", "[")) and "," in text for text in texts):
        return any(text.startswith(("\\{", "{")) for text in texts)
    a, b = (sorted(re.split(r",(?!\d{3})", text.strip("\\{}"))) for text in texts)
    return a != b and (len(set(a)) < len(a) or len(set(b)) < len(b))


def _are_far_apart(a: Any, b: Any, *, has_percent: bool) -> bool:
    """It is slow to tell two constants apart, and rounds any two small ones to the same."""
    scales = (1, 100, 0.01) if has_percent else (1,)  # It takes 9% for 9 too.
    try:
        return not any(cmath.isclose(complex(a * by), complex(b), rel_tol=1e-3) for by in scales)
    except (TypeError, ValueError, OverflowError):
        return False


@lru_cache(maxsize=1024)
def _parsed(latex: str) -> Any:
    library = load_math_verify()
    config = [library.LatexExtractionConfig(boxed_match_priority=0)]
    return library.parse(
        f"$\\boxed{{{latex}}}$", config, extraction_mode="first_match", parsing_timeout=None
    )


def _as_latex(text: str) -> str:
    if len(text) > _LONGEST:
        return text
    for sign, latex in _SIGNS.items():
        text = text.replace(sign, latex)
    text = re.sub(r"(?:(?<!\\)sqrt|√)(?:\(([^()]*)\)|(\d+))", r"\\sqrt{\1\2}", text)
    text = re.sub(r"\^(?:\(([^()]*)\)|(-?\d+))", r"^{\1\2}", text)
    return re.sub(r"(?<![\\a-z])pi\b", r"\\pi", text).strip()


def _is_small(latex: str) -> bool:
    """Whether no single step can take long. Nothing interrupts the arithmetic of 9^{9^9}."""
    if len(latex) > _LONGEST or re.search(r"\d[eE][-+]?\d{4}|\d{4}\s*!|[^\d\\]!|!\W*\^", latex):
        return False
    if not set(re.findall(r"\\([A-Za-z]+)", latex)) <= set(_COMMANDS.split()):
        return False
    if max(accumulate((sign in "({[") - (sign in ")}]") for sign in latex), default=0) > 8:
        return False  # The parser is slow on deep nesting.
    size = 1
    for power in re.finditer(r"\^\s*(\{|[A-Za-z](?!\s*\^)|\\circ)?", latex):
        end = closing_brace(latex, power.end()) if power[1] == "{" else power.end()
        if not power[1] or end is None or latex[end + 1 :].lstrip().startswith("^"):
            return False
        exponent = latex[power.end() : end]
        if re.search(r"[\^!]|\d[eE]|\.\d*0{3}", exponent):
            return False
        size *= math.prod(max(int(digits), 1) for digits in re.findall(r"\d+", exponent))
    return size <= _LARGEST_POWER
