"""Charts as standalone SVG. This module places the marks; `chart.svg` draws them."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from jh_graph.evals.report import words
from jh_graph.evals.report.templating import template

_LEFT, _RIGHT, _TOP, _BOTTOM = 46, 18, 28, 46
_LETTER, _LINE = 7.0, 15.0  # The room that a label's letter and line take.
_COST_AXES = {
    "cost": ("Dollars per 1,000 questions", 1000),
    "tokens": ("Tokens per question", 1),
    "calls": ("Calls per question", 1),
}
_SWEEP_AXES = {"max_attempts": "Most judge attempts, k", "judge_temperature": "Judge temperature"}

Box = tuple[float, float, float, float]


@dataclass(frozen=True)
class Point:
    label: str
    x: float
    accuracy: dict[str, float]  # Its mean, low and high.
    chosen: bool = False


def cost_chart(data: dict[str, Any], width: int = 720) -> str:
    """Accuracy against cost, from `Report.to_dict()` or a loaded report.json."""
    unit, chosen = data["cost_unit"], data["verdict"]["method"]
    axis, scale = _COST_AXES[unit]
    points = [
        Point(
            arm["name"], arm["per_question"][unit] * scale, arm["accuracy"], arm["name"] == chosen
        )
        for arm in data["methods"]
        if arm["accuracy"]
    ]
    frontier: list[Point] = []
    for point in sorted(points, key=lambda point: (point.x, -point.accuracy["mean"])):
        if not frontier or point.accuracy["mean"] > frontier[-1].accuracy["mean"]:
            frontier.append(point)
    ticks = _ticks(0, max((point.x for point in points), default=1) * 1.08, width // 110 + 1)
    return _draw("Accuracy against cost", axis, ticks, points, frontier, width, 360)


def sweep_chart(arms: list[dict[str, Any]], width: int = 360) -> str:
    """Accuracy along one swept option (the paper's Figure 6)."""
    option = arms[0]["sweep"]
    points = [
        Point(words.percent(arm["accuracy"]["mean"]), arm["options"][option], arm["accuracy"])
        for arm in sorted(arms, key=lambda arm: arm["options"][option])
    ]
    ticks, axis = [point.x for point in points], _SWEEP_AXES[option]
    return _draw(f"Accuracy by {option}", axis, ticks, points, points, width, 280, inset=24)


def _draw(
    title: str,
    axis: str,
    x_ticks: Sequence[float],
    points: list[Point],
    line: list[Point],
    width: int,
    height: int,
    inset: int = 0,
) -> str:
    low = min((point.accuracy["low"] for point in points), default=0) * 100
    high = max((point.accuracy["high"] for point in points), default=1) * 100
    y_ticks = _ticks(low, high, 6)
    x = _scale(x_ticks, _LEFT + inset, width - _RIGHT - inset)
    y = _scale(y_ticks, height - _BOTTOM, _TOP)
    places = [(x(point.x), y(point.accuracy["mean"] * 100)) for point in points]
    taken = [(px - 5, py - 5, px + 5, py + 5) for px, py in places]
    frame = (_LEFT, _TOP - _LINE / 2, width - 2, height - _BOTTOM)
    marks = [
        {
            "point": point,
            "x": px,
            "y": py,
            "low": y(point.accuracy["low"] * 100),
            "high": y(point.accuracy["high"] * 100),
            **_place_label(point.label, px, py, taken, frame),
        }
        for point, (px, py) in zip(points, places, strict=True)
    ]
    return template("chart.svg").render(
        title=title,
        axis=axis,
        width=width,
        height=height,
        left=_LEFT,
        right=width - _RIGHT,
        bottom=height - _BOTTOM,
        x_ticks=[(x(tick), f"{tick:,g}") for tick in x_ticks],
        y_ticks=[(y(tick), f"{tick:g}%") for tick in y_ticks],
        line=" ".join(f"{x(p.x)},{y(p.accuracy['mean'] * 100)}" for p in line),
        marks=marks,
    )


def _ticks(low: float, high: float, most: int) -> list[float]:
    """Round numbers that cover the range in about `most` steps or fewer."""
    rough = (high - low) / most
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(size * power for size in (1, 2, 5, 10) if size * power >= rough)
    return [n * step for n in range(math.floor(low / step), math.ceil(high / step) + 1)]


def _scale(ticks: Sequence[float], start: float, end: float) -> Callable[[float], float]:
    low, extent = ticks[0], ticks[-1] - ticks[0]
    return lambda value: round(
        start + (end - start) * ((value - low) / extent if extent else 0.5), 1
    )


def _place_label(label: str, x: float, y: float, taken: list[Box], frame: Box) -> dict[str, Any]:
    """The nearest spot beside a point that covers no other point or label. It joins `taken`."""
    size = len(label) * _LETTER
    spots = [
        (left, y + (rise - 0.5) * _LINE, left + size, y + (rise + 0.5) * _LINE)
        for rise in sorted((n / 2 for n in range(-16, 17)), key=abs)
        for left in (x + 9, x - 9 - size)
    ]
    box = min(spots, key=lambda spot: (not _inside(spot, frame), _overlaps(spot, taken)))
    taken.append(box)
    on_right, middle = box[0] > x, (box[1] + box[3]) / 2
    return {
        "label_x": round(box[0] if on_right else box[2], 1),
        "label_y": round(middle, 1),
        "anchor": "start" if on_right else "end",
        "leader": abs(middle - y) > _LINE * 0.75,
    }


def _inside(box: Box, frame: Box) -> bool:
    return frame[0] <= box[0] and frame[1] <= box[1] and box[2] <= frame[2] and box[3] <= frame[3]


def _overlaps(a: Box, others: list[Box]) -> int:
    return sum(a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3] for b in others)
