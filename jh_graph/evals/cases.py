"""Questions from a named dataset, a file or a list, all checked before any paid call."""

import csv
import json
from pathlib import Path
from random import Random
from typing import Any

from jh_graph.evals.datasets import DATASETS, dataset_file
from jh_graph.evals.records import Case
from jh_graph.reading import read_gold


def load_cases(
    source: Any,
    *,
    data_dir: Any = None,
    limit: int | None = None,
    seed: int = 0,
    question_column: str | None = None,
    answer_column: str | None = None,
    options_column: str | None = None,
    answer_format: Any = "auto",
    sheet: str | None = None,
    need_gold: bool = True,
) -> list[Case]:
    """Load questions, in their source's order."""
    name, rows = "cases", source
    if isinstance(source, str) and source in DATASETS:
        name, answer_format = source, DATASETS[source].answer_format
        pairs = DATASETS[name].word(_records(dataset_file(name, data_dir)))
        rows = [{"question": question, "answer": gold} for question, gold in pairs]
    elif isinstance(source, str | Path):
        path = Path(__file__).with_name("sample.jsonl") if source == "sample" else Path(source)
        name, rows = path.stem, _records(path)
    cases = []
    for number, row in enumerate(rows, 1):
        if isinstance(row, Case):
            cases.append(row)
            continue
        cells = {"question": row} if isinstance(row, str) else dict(row)
        question = cells.pop(question_column or "question")
        kind = cells.get("answer_format") or answer_format
        gold = (
            read_gold(str(cells.pop(answer_column or "answer")), question, kind)
            if need_gold
            else None
        )
        cases.append(Case(str(number), name, question, gold, kind, cells))
    random = Random(seed)
    drawn = sorted(range(len(cases)), key=lambda _: random.random())[:limit]
    return [cases[index] for index in sorted(drawn)]


def _records(path: Path) -> Any:
    text = path.read_text(encoding="utf-8-sig")
    if path.suffix == ".csv":
        return list(csv.DictReader(text.splitlines(keepends=True)))
    try:
        value = json.loads(text)
    except ValueError:
        return [json.loads(line) for line in text.split("\n") if line.strip()]
    return value.get("examples", [value]) if isinstance(value, dict) else value
