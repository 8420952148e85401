"""Work through a plan: bounded, resumable, and paying once for each call."""

import asyncio
import hashlib
import json
import sqlite3
from collections import Counter, deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import count
from random import Random
from typing import Any, NamedTuple, Protocol, cast
from uuid import uuid4

from jh_graph.errors import FATAL, ProviderError
from jh_graph.files.case import Case
from jh_graph.graph.context import ModelCall, RunOptions, Send
from jh_graph.graph.state import Result
from jh_graph.models.client import ModelClient
from jh_graph.models.reply import Reply
from jh_graph.models.request import Request
from jh_graph.runs.budget import Limits, OverBudget
from jh_graph.runs.concurrency import Concurrency
from jh_graph.runs.gate import Tab, Traffic
from jh_graph.runs.outage import Outage, now
from jh_graph.runs.plan import Plan, equal_votes, waits_for_budget
from jh_graph.runs.progress import Progress, Watch
from jh_graph.runs.records import Arm, Record
from jh_graph.runs.replies import QuestionCalls
from jh_graph.runs.store import RESUMES
from jh_graph.runs.tasks import cancel, run_to_end
from jh_graph.runs.writer import RunWriter

__all__ = ["Ask", "Grader", "Progress", "Watch", "check_plan", "run_plan"]

_MORE_PASSES = 3  # Over the failed questions, for as long as each pass cures some.
# After so many failed questions in a row the rest are shuffled. If those fail too, all would.
_SHUFFLE_AFTER, _STOP_AFTER, _STOP_AFTER_WITHOUT_WAITING = 10, 100, 30

Ask = Callable[[ModelClient, Request], Awaitable[Reply]]


class Grader(Protocol):
    """Marks each result right or wrong, in place of the built-in check."""

    @property
    def name(self) -> str | None:
        """Changes when grades would. With None, each command grades afresh."""

    @property
    def clients(self) -> list[ModelClient]: ...

    async def grade(self, record: Record, ask: Ask) -> bool | None:
        """`ask` makes a call within the run's pace and budget, and stores its reply."""


class _Job(NamedTuple):
    case_id: int
    case: Case
    repeat: int
    arms: list[Arm]
    failed_before: bool = False
    is_begun: bool = False  # It has stored replies, so it may need no call at all.


def check_plan(plan: Plan, limits: Limits, grader: Grader | None = None) -> None:
    """Raise for a missing key or price before any file is made."""
    for arm in plan.arms:
        plan.graph(arm)
    for client in grader.clients if grader else ():
        client.check()
    limits.check_prices(_clients(plan, grader))


def run_plan(
    plan: Plan,
    writer: RunWriter,
    limits: Limits,
    watch: Watch | None = None,
    grader: Grader | None = None,
    outcome: Callable[[Record], str] | None = None,
) -> Progress:
    """Make every try that has no result yet. Raises ProviderError if going on is pointless.

    With `outcome`, the progress counts each arm's "correct" results.
    """
    runner = _Runner(plan, writer, limits, watch, grader, outcome)
    try:
        run_to_end(runner.run)
    except BaseException as error:
        with suppress(sqlite3.Error):  # That must not hide what stopped the run.
            runner.close(error)
        raise
    runner.close(None)
    return runner.progress


def _clients(plan: Plan, grader: Grader | None) -> list[ModelClient]:
    return [*plan.clients(), *(grader.clients if grader else ())]


class _Runner:
    def __init__(
        self,
        plan: Plan,
        writer: RunWriter,
        limits: Limits,
        watch: Watch | None,
        grader: Grader | None,
        outcome: Callable[[Record], str] | None,
    ) -> None:
        clients = _clients(plan, grader)
        self.progress = Progress(len(plan.cases) * plan.repeats * len(plan.arms))
        self._plan, self._writer, self._watch, self._grader = plan, writer, watch, grader
        self._outcome = outcome
        self._grader_name = grader and (grader.name or uuid4().hex)
        self._traffic = Traffic(writer, limits, clients)
        self._concurrency = Concurrency(limits.concurrency, clients)
        self._waits = any(map(limits.wait_for, clients))
        self._ranks = count()
        self._failed: list[_Job] = []
        self._failed_in_a_row = 0
        self._over_budget: OverBudget | None = None

    async def run(self) -> None:
        plan, writer = self._plan, self._writer
        first = [arm for arm in plan.arms if not waits_for_budget(arm)]
        late = list(filter(waits_for_budget, plan.arms))
        if writer.has_older_reader() and self._is_unfinished():
            writer.drop_results()
        await self._work_and_retry(self._jobs(first))
        if late:
            plan.votes = equal_votes(plan.arms, writer.records())
            await self._work_and_retry(self._jobs(late))

    def close(self, error: BaseException | None) -> None:
        """Store how the command ended, and count the results."""
        writer, progress = self._writer, self.progress
        if isinstance(error, KeyboardInterrupt):
            writer.put_status("interrupt", "it was interrupted", RESUMES)
        elif isinstance(error, Outage):
            writer.put_status("outage", str(error), f"Wait until the model is back. {RESUMES}")
        elif error:
            why = str(error) if isinstance(error, ProviderError) else type(error).__name__
            writer.put_status("error", why, f"Put that right. {RESUMES}")
        elif self._over_budget:
            advice = f"Run the same command with a higher {self._over_budget.flag}."
            writer.put_status("budget", self._over_budget.why, advice)
        else:
            again = "The same command tries the failed questions again."
            writer.put_status("done", resume=again if progress.failed else None)
        progress.bill, progress.by_model = writer.bill, writer.spent_by_model
        for record in writer.records():
            if record.result:
                progress.count(record.result)

    def _is_unfinished(self) -> bool:
        plan, writer = self._plan, self._writer
        results = sum(record.result is not None for record in writer.records())
        return results < len(plan.cases) * plan.repeats * len(plan.arms)

    def _jobs(self, arms: list[Arm]) -> list[_Job]:
        """Begun questions go first and failed ones last. Datasets take turns, to cover each."""
        plan, begun, ranked = self._plan, self._writer.begun(), []
        for repeat in range(plan.repeats):
            turns = Counter[str]()
            for case_id, case in zip(self._writer.case_ids, plan.cases, strict=True):
                turns[case.dataset] += 1
                left, failure = self._left_to_do(_Job(case_id, case, repeat, arms))
                if left:
                    is_begun = (case_id, repeat) in begun
                    job = _Job(case_id, case, repeat, left, failure > 0, is_begun)
                    ranked.append(((failure, not is_begun, repeat, turns[case.dataset]), job))
        return [job for _, job in sorted(ranked, key=lambda pair: pair[0])]

    def _left_to_do(self, job: _Job) -> tuple[list[Arm], int]:
        """The arms that lack a result or its grade, and how recent their last failure is."""
        plan, writer, left, last_failure = self._plan, self._writer, [], 0
        tries = writer.tries(job.case_id, job.repeat)
        for arm in job.arms:
            if waits_for_budget(arm) and (arm.name, job.case.dataset) not in plan.votes:
                continue  # The ensemble has no result on this dataset yet.
            stored = tries.get(arm.name)
            if stored and stored.failure:
                last_failure = max(last_failure, stored.failure)
            elif stored and stored.variant != plan.variant(arm, job.case, job.repeat):
                writer.drop_record(job.case_id, job.repeat, arm.name)
            elif stored and stored.graded_by == self._graded_by(job.case):
                self.progress.resumed += 1
                self.progress.done += 1
                continue
            left.append(arm)
        return left, last_failure

    def _graded_by(self, case: Case) -> str | None:
        """A grade holds for one grader and one expected answer."""
        if not self._grader:
            return None
        text = json.dumps([self._grader_name, asdict(case)], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    async def _work_and_retry(self, jobs: list[_Job]) -> None:
        self._failed = []
        await self._work(jobs)
        for _ in range(_MORE_PASSES if self._waits else 0):
            again, self._failed = self._failed, []
            if not again or self._over_budget:
                return
            await self._work(again, retrying=True)
            if len(self._failed) == len(again):
                return

    async def _work(self, jobs: list[_Job], retrying: bool = False) -> None:
        waiting, shuffled = deque(jobs), False
        running: set[asyncio.Task[None]] = set()
        ended = asyncio.Queue[asyncio.Task[None]]()
        try:
            while waiting or running:
                self._show()
                while waiting and (not running or self._has_room(len(running) + 1)):
                    if self._failed_in_a_row >= _SHUFFLE_AFTER and not shuffled:
                        waiting, shuffled = deque(Random(0).sample([*waiting], len(waiting))), True
                    job = waiting.popleft()
                    if job.is_begun or not self._over_budget:
                        task = asyncio.create_task(self._answer(job, retrying))
                        task.add_done_callback(ended.put_nowait)
                        running.add(task)
                if running:
                    task = await self._next_ended(ended)
                    running.remove(task)
                    task.result()
            self._show()
        except BaseException:
            await self._traffic.wind_down()
            raise
        finally:
            await cancel(list(running))

    async def _next_ended(self, ended: asyncio.Queue[asyncio.Task[None]]) -> asyncio.Task[None]:
        while True:
            try:
                async with asyncio.timeout(1):
                    return await ended.get()
            except TimeoutError:
                if self.progress.waiting or self._traffic.news():
                    self._show()

    def _has_room(self, questions: int) -> bool:
        return questions <= self._concurrency.questions and self._traffic.budget.covers(questions)

    async def _answer(self, job: _Job, retrying: bool) -> None:
        """The arms go one after another, and each finds the replies that the others got."""
        tab, started = Tab(next(self._ranks), job.failed_before), now()
        calls = QuestionCalls(self._traffic, job.case_id, job.repeat, tab)
        errors: dict[str, ProviderError] = {}
        try:
            for arm in job.arms:
                try:
                    error = await self._try(job, arm, calls)
                except OverBudget as limit:
                    self._over_budget, self.progress.stopped = limit, str(limit)
                    continue
                if error:
                    errors[arm.name] = error
                if error and not retrying:
                    self.progress.failed += 1
                elif retrying and not error:
                    self.progress.failed -= 1
            await calls.finish()
        finally:
            await calls.cancel()
        self._traffic.budget.note_question(tab.calls, tab.cost)
        if errors and not tab.too_costly:
            failed_arms = [arm for arm in job.arms if arm.name in errors]
            self._failed.append(job._replace(arms=failed_arms, failed_before=True))
        elif tab.calls:
            self._concurrency.note(now() - started)
        if len(errors) < len(job.arms):
            self._failed_in_a_row = 0
        elif not job.failed_before:
            self._note_failed_question(errors[job.arms[-1].name])

    def _note_failed_question(self, error: ProviderError) -> None:
        if error.kind == "context_length":  # That says nothing about the other questions.
            return
        self._failed_in_a_row += 1
        could_be_outage = not self._waits and error.kind != "bad_request"
        limit = _STOP_AFTER_WITHOUT_WAITING if could_be_outage else _STOP_AFTER
        if self._failed_in_a_row >= limit:
            why = f"Stopped after {limit} failed questions in a row. {error}"
            raise ProviderError(why, error.kind, error.status)

    async def _try(self, job: _Job, arm: Arm, calls: QuestionCalls) -> ProviderError | None:
        """Store the arm's result or its error, and return the error."""
        case, progress, writer = job.case, self.progress, self._writer
        variant = self._plan.variant(arm, case, job.repeat)
        record = Record(
            case, arm.name, job.repeat, writer.result(job.case_id, job.repeat, arm.name)
        )
        calls.failures.clear()
        try:
            if record.result is None:
                record = replace(record, result=await self._ask(arm, variant, case, calls))
            if self._grader:
                record = replace(record, graded=await self._grader.grade(record, calls.ask_grader))
        except OverBudget:
            if record.result:  # Without its grade, it could be scored as wrong.
                writer.drop_record(job.case_id, job.repeat, arm.name)
            raise
        except ProviderError as error:
            # Stored even if it ends the run, so that a resume begins with other questions.
            writer.add_record(job.case_id, variant, replace(record, result=None, error=str(error)))
            progress.last_error = str(error)
            self._stop_if_hopeless(error, calls.failures)
            return error
        writer.add_record(job.case_id, variant, record, self._graded_by(case))
        progress.done += 1
        if self._outcome and case.gold is not None:
            progress.scored[arm.name] += 1
            progress.correct[arm.name] += self._outcome(record) == "correct"
        return None

    async def _ask(self, arm: Arm, variant: str, case: Case, calls: QuestionCalls) -> Result:
        """A judge whose replies were all empty has failed, which is not "Can't answer"."""
        judge_spoke = False

        async def listen(call: ModelCall, send: Send) -> Reply:
            nonlocal judge_spoke
            reply = await calls.intercept(call, send)
            judge_spoke |= call.role == "judge" and not reply.is_empty
            return reply

        request: Any = case.as_input()
        config = RunOptions(intercept=listen).config()
        result = cast(Result, await self._plan.graph(arm, variant).ainvoke(request, config))
        if result["reason"] == "judge_unreadable" and not judge_spoke:
            raise ProviderError("Every judge reply was empty.", "malformed")
        return result

    def _stop_if_hopeless(self, error: ProviderError, failures: list[ProviderError]) -> None:
        if failures and all(isinstance(failure, Outage) for failure in failures):
            raise failures[0]
        # Moderation and firewalls answer 403 to one question's text.
        key_works = self._traffic.budget.bill.calls > 0
        if error.kind in FATAL and not (key_works and error.status == 403):
            raise error

    def _show(self) -> None:
        self.progress.bill, self.progress.waiting = self._traffic.budget.bill, self._traffic.news()
        if self._watch:
            self._watch(self.progress)
