"""The stored replies: each case stands for a kind of fault."""

import json
from pathlib import Path

import pytest

from jh_graph.reading import read_extraction, read_persona, read_solution, read_verdict, same_answer


def load(name):
    lines = (Path(__file__).parent / "data" / name).read_text("utf-8").split("\n")
    return [json.loads(line) for line in lines if line]


def cases(kind):
    found = [case for case in load("reply-cases.jsonl") if case["kind"] == kind]
    return pytest.mark.parametrize("case", found, ids=[case["why"] for case in found])


@cases("extract")
@pytest.mark.parametrize("read", [read_solution, read_extraction])
@pytest.mark.parametrize("auto", [False, True])
def test_extract(case, read, auto):
    answer = read(case["reply"], case["question"], "auto" if auto else case["format"])
    assert (answer.value if answer else None) == case["expected"]


@cases("equal")
def test_equal(case):
    other = case["question"].removeprefix("Same answer as: ")
    a, b = (read_solution(text, "How much?", case["format"]) for text in (case["reply"], other))
    assert same_answer(a, b) is case["expected"]


@cases("verdict")
def test_verdict(case):
    assert read_verdict(case["reply"], ("A", "B")) == case["expected"]


@cases("persona")
def test_persona(case):
    assert read_persona(case["reply"]) == case["expected"]


def test_small_model_personas_are_read_from_the_reply_itself():
    rows = [row for row in load("small-model-replies.jsonl") if row["role"] == "persona"]
    read = [(read_persona(r["reply"], truncated=r["finish_reason"] == "length"), r) for r in rows]
    titles = [(title, row) for title, row in read if title]
    assert len(titles) >= 130
    assert all(f'{title}"' in row["reply"] for title, row in titles)


def test_small_model_verdicts_are_read_where_no_option_could_be_meant():
    rows = [row for row in load("small-model-replies.jsonl") if row["role"] == "judge"]
    finished = [r for r in rows if r["finish_reason"] == "stop" and not r["question_has_options"]]
    assert all(read_verdict(row["reply"], ("A", "B")) for row in finished)
