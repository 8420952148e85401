"""Questions that carry their own answers, and a model that errs on them in a known pattern."""

import json
import re

from tests.provider import prefer, script

MODEL = "openai:gpt-4o-mini"


def question(n):
    return f"What is {n} plus 1000?"


def sums(count):
    return [{"question": question(n), "answer": str(n + 1000)} for n in range(count)]


def write_sums(path, count):
    path.write_text("".join(f"{json.dumps(row)}\n" for row in sums(count)))
    return path


def read_rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def number_in(request):
    return int(re.search(r"What is (\d+) plus", request.text)[1])


def solver(wrong_when):
    def solve(request):
        n = number_in(request)
        return f"I added them. The answer is {n + 1000 + (n % 4 == wrong_when)}."

    return solve


def judge(request):
    return prefer(str(number_in(request) + 1000))(request)


def adder(**replies):
    """Each solver is wrong on its own quarter of the questions, and the judge is always right."""
    roles = {"neutral": solver(0), "in_role": solver(1), "judge": judge, "score": judge}
    return script(**{**roles, **replies})
