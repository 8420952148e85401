"""The verdict and the main table, for a terminal."""

from textwrap import fill
from typing import Any

from jh_graph.evals.report import words

WIDTH = 100


def render(data: dict[str, Any]) -> str:
    verdict = data["verdict"]
    paragraphs = [fill(text, WIDTH) for text in (verdict["detail"], *verdict["caveats"])]
    rows = [_row(arm, data["baseline"]) for arm in (*data["methods"], *data["sweeps"])]
    columns = []
    for heading in rows[0] if rows else ():
        cells = [heading, *(row[heading] for row in rows)]
        pad = str.ljust if heading == "Method" else str.rjust
        if any(cell != words.NOTHING for cell in cells[1:]):
            columns.append([pad(cell, max(map(len, cells))) for cell in cells])
    lines = ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
    return "\n".join([verdict["headline"], *paragraphs, "", *lines])


def _row(arm: dict[str, Any], baseline: str | None) -> dict[str, str]:
    accuracy, gain, spend = arm["accuracy"], arm["gain"], arm["per_question"]
    outcomes = arm["outcomes"]
    cells = {
        "Method": arm["name"],
        "Accuracy": accuracy and words.percent(accuracy["mean"]),
        f"Gain on {baseline}": gain and f"{words.points(gain['mean'])} ({words.gain_span(gain)})",
        "p": gain and words.p_value(gain["p"]),
        "Calls": spend and f"{spend['calls']:.1f}",
        "Tokens": spend and spend["tokens"] and f"{spend['tokens']:,.0f}",
        "Per 1,000": spend and spend["cost"] and words.per_thousand(spend["cost"]),
        "No answer": (none := outcomes["unreadable"] + outcomes["cant_answer"]) and f"{none:,}",
        "Errors": outcomes["error"] and f"{outcomes['error']:,}",
    }
    return {heading: cell or words.NOTHING for heading, cell in cells.items()}
