"""One use of tune: ask the candidates once, then search what they said."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from random import Random
from typing import Any, Self

from jh_graph.answers import FORMATS
from jh_graph.errors import ConfigError, InputError
from jh_graph.evals.tuning import findings
from jh_graph.evals.tuning.candidates import Candidates
from jh_graph.evals.tuning.config import check_config, write_config
from jh_graph.evals.tuning.findings import GoalNotMet, Tuning
from jh_graph.evals.tuning.replies import Replies, Row
from jh_graph.evals.tuning.search import Goal, Search
from jh_graph.files.case import Case
from jh_graph.graph.policy import input_kinds
from jh_graph.graph.settings import Settings
from jh_graph.runs.budget import Limits
from jh_graph.runs.plan import Plan
from jh_graph.runs.runner import Progress, Watch, check_plan, run_plan
from jh_graph.runs.store import Run
from jh_graph.runs.writer import RunWriter

DEFAULT_WITHIN = 0.01
FEWEST_ROWS = 8
_MOST_KINDS = 12
_MOST_FAILED = 0.05  # Beyond this share, the rows that are left may be the easy ones.


@dataclass
class Job:
    cases: list[Case]  # In a random order, so that any first part is a fair sample.
    candidates: Candidates
    goal: Goal
    output: Path | None
    remarks: list[str]

    @classmethod
    def check(
        cls,
        load: Callable[..., list[Case]],
        options: Mapping[str, Any],
        *,
        max_error: float | None,
        match: object,
        within: float | None,
        output: Path | None,
    ) -> Self:
        """Raise for anything wrong before a call is made. `load` takes keywords of `load_cases`."""
        limit = _limit(max_error, match, within)
        candidates = Candidates.of(options, match)
        loaded = load(**candidates.settings().loading(), need_gold=True if match is None else None)
        labelled = sum(case.gold is not None for case in loaded)
        if 0 < labelled < len(loaded):
            raise InputError(
                f"Only {labelled:,} of {len(loaded):,} rows have a right answer. Give it for every "
                "row, or for none."
            )
        cases = _without_copies(loaded)
        remarks = []
        if len(cases) < len(loaded):
            remarks.append(
                f"The {len(loaded):,} rows are copies of {len(cases):,}, which were counted once."
            )
        Random(0).shuffle(cases)
        cases, candidates = _in_one_format(cases, candidates)
        if output:
            check_config(output, candidates.options | {"solvers": candidates.solvers})
        goal = Goal(limit, candidates.reference, labelled > 0)
        return cls(cases, candidates, goal, output, remarks)

    def plan(self) -> Plan:
        return self.candidates.plan(self.cases)

    def ask(self, folder: Path, limits: Limits, watch: Watch | None = None) -> Progress:
        """Get the replies that the run in `folder` doesn't hold yet."""
        check_plan(self.plan(), limits)
        with RunWriter.lock(folder) as writer:
            if writer.kind and not writer.get("tuning"):
                raise ConfigError(f"{folder} holds a run that tune did not make. Name another.")
            writer.put("tuning", True)
            if writer.kind and writer.has_older_reader():  # The config will run on this one.
                writer.drop_results()
            if self.candidates.needs_title() and not writer.get("tuned persona"):
                naming = self.candidates.naming_plan(self.cases[0])
                writer.adopt(naming)
                progress = run_plan(naming, writer, limits)
                results = [record.result for record in writer.records() if record.result]
                if not results:
                    return progress
                writer.put("tuned persona", results[0]["solutions"][0]["persona"] or "Expert")
            if self.candidates.needs_title():
                self.candidates = self.candidates.with_title(writer.get("tuned persona"))
            plan = self.plan()
            writer.adopt(plan)
            return run_plan(plan, writer, limits, watch)

    def stored_rows(self, folder: Path) -> list[Row]:
        """The rows on which every candidate has a result. A failure is not a wrong answer."""
        candidates, rows, failed = self.candidates, [], 0
        names = candidates.names
        arms = [*names, candidates.judge_name] if candidates.with_judge else names
        own_type = candidates.own_type()
        with Run.open(folder) as run:
            for case, records in run.by_case():
                results = {record.arm: record.result for record in records if record.result}
                if all(arm in results for arm in arms):
                    judged = results[arms[-1]] if candidates.with_judge else None
                    rows.append(Row.of(case, [results[name] for name in names], judged, own_type))
                elif any(record.error for record in records):
                    failed += 1
        if failed > _MOST_FAILED * (failed + len(rows)):
            raise GoalNotMet(
                f"A call failed on {failed:,} of {failed + len(rows):,} rows, so the rest may not "
                "be typical. The same command tries those again."
            )
        if failed:
            self.remarks.append(f"Rows left out because a call failed: {failed:,}.")
        if failed + len(rows) < len(self.cases):
            self.remarks.append(
                f"The budget covered {len(rows):,} of {len(self.cases):,} rows, drawn at random. "
                "With a larger one, the same command goes on."
            )
        return rows

    def search(self, rows: Sequence[Row]) -> Tuning:
        """Find the setting, and write it. No model is called."""
        candidates = self.candidates
        goal = replace(self.goal, opening=candidates.generating)
        if len(rows) < FEWEST_ROWS:
            raise findings.too_few(len(rows), goal.limit, self.remarks)
        answer_type = candidates.settings().answer_type
        if goal.reference is not None and not goal.has_gold:
            rows = [row.scored_against(goal.reference, answer_type) for row in rows]
        search = Search(Replies(rows, answer_type), goal)
        rule = search.best(goal.limit)
        if rule is None:
            raise findings.shortfall(search, self.remarks)
        policy = search.policy(rule)
        options = candidates.options | {"solvers": [candidates.solvers[n] for n in rule.solvers]}
        signed = {
            "promise": findings.promise(search, candidates.names),
            "inputs": _input_kinds(self.cases),
            "tuned_for": Settings.check(**options, policy=policy).tuning_digest,
        }
        options["policy"] = policy.model_copy(update=signed)
        tuning = findings.describe(search, rule, candidates.names, options)
        tuning = replace(tuning, sentences=[*tuning.sentences, *self.remarks], path=self.output)
        if self.output:
            write_config(self.output, options, tuning.sentences[1:])
        return tuning


def _limit(max_error: float | None, match: object, within: float | None) -> float:
    if (max_error is None) == (match is None):
        raise ConfigError("Name one goal: --max-error, such as 0.05, or --match MODEL.")
    if within is not None and match is None:
        raise ConfigError("--within goes with --match.")
    name, limit = ("max_error", max_error) if match is None else ("within", within)
    if limit is None:
        return DEFAULT_WITHIN
    if not (isinstance(limit, int | float) and 1e-6 <= limit < 1):
        raise ConfigError(f"Bad {name}: give a share above 0 and below 1, such as 0.05 for 5%.")
    return limit


def _without_copies(cases: Sequence[Case]) -> list[Case]:
    """A question that often comes up should count often. Copies of a file are no new evidence."""
    keys = [repr([case.question, case.messages]) for case in cases]
    counts = Counter(keys)
    copies, kept = math.gcd(*counts.values()), []
    for key, case in zip(keys, cases, strict=True):
        if counts[key] % copies == 0:
            kept.append(case)
        counts[key] -= 1
    return kept


def _input_kinds(cases: Sequence[Case]) -> tuple[str, ...]:
    """Each system message by its digest, unless so many differ that new rows will too."""
    kinds = [input_kinds(case.answer_format, case.messages) for case in cases]
    exact, loose = map(set, zip(*kinds, strict=True))
    return tuple(sorted(exact if len(exact) <= _MOST_KINDS else loose))


def _in_one_format(cases: list[Case], candidates: Candidates) -> tuple[list[Case], Candidates]:
    """A dataset's own format goes into the config, so that new rows are read the same way."""
    settings, formats = candidates.settings(), {case.answer_format for case in cases}
    if settings.has_format or settings.structure or formats == {"auto"}:
        return cases, candidates
    if len(formats) > 1 or not formats <= set(FORMATS):
        return cases, candidates
    options = candidates.options | {"answer_format": cases[0].answer_format}
    return cases, replace(candidates, options=options)
