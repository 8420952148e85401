"""Does tune keep its promise? Tune on draws from recorded replies, and measure on all of them.

    python -m benchmarks.risk DATA_DIR [--draws 100] [--rows 400] [--keep DIR] [--only gsm]

DATA_DIR holds ZeroEval's replies as gsm.jsonl, math-l5.jsonl and crux.jsonl, with prices.json.
They are served on loopback and collected once, by tune's own run. Each draw is searched by tune's
own code, and the config that it writes is read back and run on every row of the task.
"""

import argparse
import json
import os
import re
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from statistics import fmean, geometric_mean, median

import numpy as np

from jh_graph.answers import equality, maths, read_gold
from jh_graph.evals.tuning import GoalNotMet, Job, risk
from jh_graph.evals.tuning.replies import Row
from jh_graph.evals.tuning.search import Goal
from jh_graph.files.case import Case
from jh_graph.graph.settings import Settings
from jh_graph.graph.votes import tally
from jh_graph.runs.budget import Limits
from tests.provider import Provider, Request

# The answer format and the error allowed.
TASKS = {"gsm": ("number", 0.04), "math-l5": ("math", 0.15), "crux": ("exact", 0.05)}
WITHIN = 0.03


@dataclass
class Measured:
    """By row. The confidence is NaN where there is none."""

    answered: np.ndarray
    right: np.ndarray
    cost: np.ndarray
    confidence: np.ndarray

    @property
    def error(self) -> float:
        return float(1 - self.right[self.answered].mean()) if self.answered.any() else 0.0


def run_config(job: Job, config: Path, rows: Sequence[Row]) -> Measured:
    """Ask the policy what the graph asks it, row by row."""
    settings = Settings.check(config=config)
    assert settings.policy and settings.lost_promise is None
    policy, threshold = settings.policy, settings.threshold
    seats = [job.candidates.solvers.index(solver) for solver in settings.solvers]
    ends = []
    for row in rows:
        solutions, groups = [], []
        while count := policy.solvers_needed(solutions, groups, threshold):
            solutions = [row.solutions[seat] for seat in seats[: len(solutions) + count]]
            groups = tally(solutions, settings.answer_type)
        spends, verdicts = [row.spends[seat] for seat in seats[: len(solutions)]], []
        if policy.needs_judge(solutions, groups, threshold):
            spends, verdicts = [*spends, row.judge_spend], row.verdicts
        chosen, confidence = policy.weigh(solutions, groups, verdicts)
        cost = sum(map(cost_of, spends))
        if chosen is None:
            ends.append((False, False, cost, np.nan))
        else:
            right = row.right[int(chosen["solver"])]
            ends.append((policy.answers(confidence, threshold), right, cost, confidence))
    return Measured(*map(np.array, zip(*ends, strict=True)))


def cost_of(spend) -> float:
    return spend["cost"] or 0.0


def calibration_error(measured: Measured) -> float:
    """Expected calibration error in ten bins of equal width, over every row with a confidence."""
    known = ~np.isnan(measured.confidence)
    confidence, right = measured.confidence[known], measured.right[known]
    bins = np.minimum((confidence * 10).astype(int), 9)
    return float(np.abs(np.bincount(bins, confidence - right)).sum() / len(bins))


def collect(data: Path, task: str, folder: Path) -> tuple[Job, list[Row]]:
    answer_format, limit = TASKS[task]
    lines = [json.loads(line) for line in (data / f"{task}.jsonl").read_text("utf-8").splitlines()]
    prices = json.loads((data / "prices.json").read_text("utf-8"))
    by_start = {}
    for line in lines:
        by_start.setdefault(line["question"].strip()[:20], []).append(line)

    def respond(request: Request) -> str:
        known = by_start[request.text[:20]]
        asked = (line for line in known if request.text.startswith(line["question"].strip()))
        reply = max(asked, key=lambda line: len(line["question"]))["replies"][request.model]
        if request.role != "extraction":
            return reply or "(nothing)"
        # No extraction was recorded. This stands for one that repeats what the reply stated.
        stated = re.findall(r'"answer"\s*:\s*"?(.*?)"?,?\s*}?$', reply, re.M)
        stated = stated or re.findall(r"\\boxed\{(.*)\}", reply)
        return json.dumps({"answer": stated[-1].replace("\\\\", "\\") if stated else None})

    cases = [
        Case(line["id"], task, line["question"].strip(), gold, answer_format)
        for line in lines
        if (gold := read_gold(line["answer"], line["question"], answer_format))
    ]
    models = list(lines[0]["replies"])
    options = {
        "solvers": [f"openai:{model}" for model in models],
        "prices": {f"openai:{model}": prices[model] for model in models},
        "answer_format": answer_format,
    }
    goal = {"max_error": limit, "match": None, "within": None}
    job = Job.check(lambda **_: cases, options, **goal, output=folder / f"{task}.toml")
    with Provider(respond, port=48613, record=False) as provider:  # A run keeps to one port.
        os.environ |= {"OPENAI_BASE_URL": provider.url, "OPENAI_API_KEY": "none"}
        job.ask(folder / task, Limits())
    rows = job.stored_rows(folder / task)
    print(f"\n{task}: {len(rows)} of {len(lines)} rows, {len(models)} models", flush=True)
    return job, rows


def agreement_rules(job: Job, rows: Sequence[Row]) -> dict[str, list[Measured]]:
    """Simpler rules, each as a sequence from strict to loose that needs no fitting."""
    costs = np.array([list(map(cost_of, row.spends)) for row in rows])
    by_price = [int(seat) for seat in np.argsort(costs.mean(axis=0))]
    answer_type = job.candidates.settings().answer_type

    def at_least(votes: int, seats: list[int]) -> Measured:
        tops = [tally([row.solutions[n] for n in seats], answer_type)[:1] for row in rows]
        answered = [bool(top) and len(top[0]) >= votes for top in tops]
        right = [
            bool(top) and row.right[int(top[0][0]["solver"])]
            for top, row in zip(tops, rows, strict=True)
        ]
        cost = costs[:, seats].sum(axis=1)
        return Measured(np.array(answered), np.array(right), cost, np.full(len(rows), np.nan))

    best = int(np.mean([row.right for row in rows], axis=0).argmax())
    return {
        "the best model alone": [at_least(1, [best])],
        "the 3 cheapest agree": [at_least(votes, by_price[:3]) for votes in (3, 2)],
        "k of all agree": [at_least(k, by_price) for k in range(len(by_price) - 1, 0, -1)],
    }


def last_to_pass(rules: list[Measured], draw: list[int], limit: float) -> Measured | None:
    """Fixed-sequence testing on all rows of the draw."""
    passed = None
    for rule in rules:
        answered = rule.answered[draw]
        if not risk.shows_error_within((answered & ~rule.right[draw]).sum(), answered.sum(), limit):
            break
        passed = rule
    return passed


def tuned(job: Job, rows: Sequence[Row], draw: list[int], population: Sequence[Row]):
    try:
        tuning = job.search([rows[n] for n in draw])
    except GoalNotMet:
        return None
    return run_config(job, tuning.path, population)


def show_error_goal(name: str, ends: list[Measured | None], limit: float, best_cost: float) -> None:
    kept = [end for end in ends if end]
    shares = [end.answered.mean() if end else 0.0 for end in ends]
    line = f"  {name:22} answered: mean {fmean(shares):.1%}, median {median(shares):.1%}"
    line += f"; refused {len(ends) - len(kept)}; broken {sum(end.error > limit for end in kept)}"
    if kept:
        costs = [end.cost.mean() / best_cost for end in kept]
        line += f"; cost: mean {fmean(costs):.2f}, median {median(costs):.2f}"
    if kept and not np.isnan(kept[0].confidence).all():
        errors = list(map(calibration_error, kept))
        line += f"; calibration error: mean {fmean(errors):.3f}, worst {max(errors):.3f}"
        line += f", over 0.05 in {sum(error > 0.05 for error in errors)}"
    print(line, flush=True)


def show_match(name: str, ends: list[Measured], accuracy: float, best_cost: float) -> float:
    cost = fmean(end.cost.mean() for end in ends) / best_cost
    broken = sum((end.answered & end.right).mean() < accuracy - WITHIN for end in ends)
    print(f"  {name:22} cost {cost:.2f}; broken {broken} of {len(ends)}", flush=True)
    return cost


def measure(job: Job, rows: list[Row], draws: list[list[int]], only_match: bool) -> float:
    """Print a task's figures, and return the cost of matching its best model."""
    accuracy = np.mean([row.right for row in rows], axis=0)
    best, limit = int(accuracy.argmax()), job.goal.limit
    best_cost = fmean(cost_of(row.spends[best]) for row in rows)
    print(f"  The best, {job.candidates.names[best]}, is {1 - accuracy[best]:.1%} wrong.")
    if not only_match:
        print(f"  At most {limit:.0%} error. A refusal answers 0%. Costs are shares of the best's.")
        show_error_goal("tune", [tuned(job, rows, draw, rows) for draw in draws], limit, best_cost)
        for name, rules in agreement_rules(job, rows).items():
            show_error_goal(name, [last_to_pass(rules, d, limit) for d in draws], limit, best_cost)

    print(f"  Within {WITHIN * 100:g} points of the best:")
    matching = replace(job, goal=Goal(WITHIN, best))
    ends = [tuned(matching, rows, draw, rows) for draw in draws]
    cost = show_match("tune", ends, accuracy[best], best_cost)
    unlabelled = replace(job, goal=Goal(WITHIN, best, has_gold=False))
    answer_type = job.candidates.settings().answer_type
    against = [row.scored_against(best, answer_type) for row in rows]
    ends = [tuned(unlabelled, rows, draw, against) for draw in draws[:30]]
    show_match("tune, with no gold", ends, fmean(row.right[best] for row in against), best_cost)
    return cost


def time_search(job: Job, folder: Path) -> None:
    """CPU for reading, scoring and searching 2,000 stored rows, of which some repeat."""
    maths.same_value.cache_clear()
    maths._parsed.cache_clear()
    equality._same_expression.cache_clear()
    started = time.process_time()
    rows = []
    while len(rows) < 2000:
        rows += job.stored_rows(folder)
    job.search(rows[:2000])
    seconds = time.process_time() - started
    print(f"  {len(job.candidates.solvers)} candidates on 2,000 rows: {seconds:.1f} s of CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--draws", type=int, default=100)
    parser.add_argument("--rows", type=int, default=400)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="keep the collected replies here")
    parser.add_argument("--only", choices=TASKS)
    parser.add_argument("--only-match", action="store_true", help="skip the goal of an error rate")
    args = parser.parse_args()
    costs = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        for task in [args.only] if args.only else TASKS:
            job, rows = collect(args.data, task, folder)
            random = Random(f"{task} {args.seed}")
            draws = [random.choices(range(len(rows)), k=args.rows) for _ in range(args.draws)]
            if not args.only_match:
                time_search(job, folder / task)
            costs.append(measure(job, rows, draws, args.only_match))
    print(f"\nThe cost of matching, as a geometric mean: {geometric_mean(costs):.2f}")


if __name__ == "__main__":
    main()
