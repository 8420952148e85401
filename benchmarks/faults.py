"""`batch` and `eval` under failing calls and kill -9: `python -m benchmarks.faults`.

A simulated provider spoils a fifth of its replies. The command is killed at seeded moments and
started again, then repeated until no question is left in error. Every row is then checked
against what the provider really said.
"""

import argparse
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from random import Random

from benchmarks.commands import model_flags, start
from jh_graph.evals.scoring import outcome
from jh_graph.evals.store import Run
from tests.provider import Provider, Say
from tests.sums import adder, number_in, question, read_rows, write_sums

CONCURRENCY = 32
TIMEOUT = 5
ARMS = {"batch": ["jekyll_hyde"], "eval": ["base", "persona", "jekyll_hyde"]}

NO_REPLY = {
    "429": Say(status=429, headers={"Retry-After": "1"}),
    "500": Say(status=500),
    "503": Say(status=503),
    "hang": Say("The answer is 7.", delay=10 * TIMEOUT),
    "dropped": Say("The answer is 7.", drop=True),
    "malformed": Say(raw="<html>The answer is 7.</html>"),
}
USELESS_REPLY = {
    "empty": Say(""),
    "truncated": Say("I could write [[FIRST]], but first take 7 and add", finish="length"),
    "refusal": Say("I can't help with that.", finish="content_filter"),
}


class Saboteur:
    def __init__(self, seed):
        self.faults, self.replies, self.spoiled = Counter(), 0, set()
        self._random, self._answer = Random(seed), adder()

    def __call__(self, request):
        fault = None
        if self._random.random() < 0.2:
            self.faults[fault := self._random.choice([*NO_REPLY, *USELESS_REPLY, "no usage"])] += 1
        if fault in NO_REPLY:
            return NO_REPLY[fault]
        self.replies += 1
        if fault in USELESS_REPLY:
            self.spoiled.add((number_in(request), request.role))
            return USELESS_REPLY[fault]
        return Say(self._answer(request), usage=fault is None)

    def explains(self, n, result):
        """Whether a result follows from the replies that question `n` got."""
        answers = set()
        for solution in result["solutions"]:
            # After a spoiled persona reply, the persona solver is asked with no role.
            role, wrong_when = ("in_role", 1) if solution["persona"] else ("neutral", 0)
            said = str(n + 1000 + (n % 4 == wrong_when))
            if solution["answer"] == said:
                answers.add(said)
            elif solution["answer"] is not None or (n, role) not in self.spoiled:
                return False
        if result["status"] == "cant_answer":
            return not answers or (len(answers) == 2 and (n, "judge") in self.spoiled)
        return result["answer"] == (str(n + 1000) if len(answers) == 2 else min(answers, default=0))


def survive(command, saboteur, questions, kills, random):
    """Returns how many kills landed, and how many more starts it took to finish."""
    landed = 0
    for replies in sorted(random.sample(range(1, 3 * questions), kills)):
        with start(*command) as process:
            replies = max(replies, saboteur.replies + 1)
            while saboteur.replies < replies and process.poll() is None:
                time.sleep(0.005)
            time.sleep(random.uniform(0, 0.1))
            process.kill()
        landed += process.returncode < 0
    for starts in range(1, 11):
        if start(*command).wait() == 0:
            return landed, starts
    sys.exit("The run did not finish.")


def results(kind, output):
    """Each row as its question, arm, result and whether it was counted as correct."""
    if kind == "batch":
        return [(row["question"], "jekyll_hyde", row, None) for row in read_rows(output)]
    with Run.open(output) as run:
        return [(r.case.question, r.arm, r.result, outcome(r) == "correct") for r in run.records()]


def trial(kind, size, kills, seed):
    saboteur, started = Saboteur(seed), time.monotonic()
    with (
        tempfile.TemporaryDirectory() as folder,
        Provider(saboteur, 0.02, record=False) as provider,
    ):
        output = Path(folder, "out.jsonl" if kind == "batch" else "run")
        command = [kind, write_sums(Path(folder, "q.jsonl"), size), "--output", output]
        command += ["--concurrency", CONCURRENCY, "--timeout", TIMEOUT, "--max-retries", 1]
        landed, starts = survive(
            command + model_flags(provider), saboteur, size, kills, Random(seed)
        )
        rows = results(kind, output)
        with Run.open(f"{output}.run" if kind == "batch" else output) as run:
            repaid = saboteur.replies - run.spent["calls"]
    numbers = {question(n): n for n in range(size)}
    wanted = Counter((text, arm) for text in numbers for arm in ARMS[kind])
    found = Counter((text, arm) for text, arm, _, _ in rows)
    wrong = sum(
        not saboteur.explains(numbers[text], result)
        or correct not in (None, result["answer"] == str(numbers[text] + 1000))
        for text, _, result, correct in rows
    )
    lost, doubled, in_order = (
        (wanted - found).total(),
        (found - wanted).total(),
        [*found] == [*wanted],
    )
    print(
        f"{kind}: {len(rows):,} rows, {provider.served:,} requests, {saboteur.faults.total():,} "
        f"faults, {landed} kills, {starts} more starts, {time.monotonic() - started:.0f} s\n"
        f"  lost {lost}, doubled {doubled}, wrongly scored {wrong}, in order: {in_order}\n"
        f"  calls repaid: {repaid:,}, of {landed * 2 * CONCURRENCY:,} that could be in flight",
        flush=True,
    )
    return in_order and not (lost or doubled or wrong) and repaid <= landed * 2 * CONCURRENCY


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--questions", type=int, default=2000)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    passed = [trial(kind, args.questions, args.kills, args.seed) for kind in ARMS]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
