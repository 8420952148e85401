"""What stands around each request of a run: the budget, the pace, the bill and the retries."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from functools import lru_cache

from jh_graph.errors import ProviderError
from jh_graph.models.client import ModelClient
from jh_graph.models.reply import Reply
from jh_graph.models.request import Request
from jh_graph.models.tries import backoff
from jh_graph.runs.budget import Budget, Limits
from jh_graph.runs.outage import ModelQueue, Outage, now
from jh_graph.runs.pace import Pace
from jh_graph.runs.writer import RunWriter
from jh_graph.usage import Spend, no_spend

_UNAVAILABLE = (502, 503, 529)
_FIRST_WAIT = 0.25  # Seconds, which double with each failure.
_LONGEST_WINDOW = 65  # Seconds. Refusals that last longer come from no limit by the minute.
_CHECKS_TO_SINGLE_OUT = 2
_CHECK_TOKENS = 16
# A question is given up after so many tries of unknown cost, if it has used this share of the cap.
_LOSSES_A_QUESTION, _SHARE_FOR_LOSSES = 3, 0.1
_TESTS_BETWEEN_CHECKS = 20
_SECONDS_TO_WIND_DOWN = 5  # Well within the ten that `docker stop` allows.


@dataclass
class Tab:
    """What one question has been billed in this command."""

    rank: int  # The lowest is served first when the budget is short.
    failed_before: bool = False
    calls: int = 0
    cost: float = 0.0
    losses: int = 0  # Failed tries of unknown cost, outside an outage.
    too_costly: ProviderError | None = None
    refusals_after_checks: int = 0  # Each came right after a check had got through.

    @property
    def is_singled_out(self) -> bool:
        return self.refusals_after_checks >= _CHECKS_TO_SINGLE_OUT


class Traffic:
    """What all of a run's requests share."""

    def __init__(self, writer: RunWriter, limits: Limits, clients: list[ModelClient]) -> None:
        dearest = max((client.most_cost(Request([])) or 0.0 for client in clients), default=0.0)
        if limits.max_cost:
            writer.bound_unknown_bills(dearest)
        self.writer, self.limits = writer, limits
        self.budget = Budget(limits, writer.bill, dearest)
        self.queues: dict[tuple[str, ...], ModelQueue] = {}
        self.earlier_max_tokens: list[int | None] = writer.get("earlier max_tokens") or []
        self.sharing = asyncio.Lock()  # Held while a reply for every question is fetched.
        self.in_flight, self.is_ending = 0, False
        self.queue = lru_cache(maxsize=64)(self._queue)
        self._next_start = 0.0

    def _queue(self, client: ModelClient) -> ModelQueue:
        key = (client.name, *client.addresses)
        if key not in self.queues:
            self.queues[key] = ModelQueue(client.name, self.limits.wait_for(client))
        return self.queues[key]

    async def keep_rate_limit(self) -> None:
        """The user's own, over all models."""
        if self.limits.rate_limit:
            start = max(self._next_start, now())
            self._next_start = start + 60 / self.limits.rate_limit
            await asyncio.sleep(start - now())

    async def wind_down(self) -> None:
        """Send nothing more, and give the replies that are being paid for a moment to arrive."""
        self.is_ending, end = True, now() + _SECONDS_TO_WIND_DOWN
        while self.in_flight and now() < end:
            await asyncio.sleep(0.05)

    def news(self) -> str | None:
        """What holds the run up."""
        news = [queue.news() for queue in self.queues.values()]
        if self.budget.is_holding_calls:
            news.append(f"the budget allows {max(1, self.in_flight):,} at once")
        return "; ".join(filter(None, news)) or None


class RunGate:
    """The gate of one call."""

    def __init__(self, traffic: Traffic, client: ModelClient, request: Request, tab: Tab) -> None:
        self._traffic, self._client, self._request, self._tab = traffic, client, request, tab
        self.queue = traffic.queue(client)
        self._failures = self._tests = self._passed_over = 0
        self._refused_at: float | None = None
        self._first_failure = 0.0
        self._was_checked = False
        self._was_lost = False  # The last try failed, and may have been billed in full.

    async def attempt(self, send: Callable[[], Awaitable[Reply]]) -> Reply:
        traffic, most = self._traffic, self._client.most_cost(self._request)
        if self._tab.too_costly:
            raise self._tab.too_costly
        await self._wait_for_turn(most)
        billed = no_spend()
        try:
            if traffic.is_ending:
                await asyncio.Future()  # Until this task is cancelled.
            bill_id = traffic.writer.open_bill(self._client.name, most)
            billed = {**no_spend(), "calls": 1, "cost": None}  # Unless we hear otherwise.
            try:
                reply = await self._send(send)
            except ProviderError as error:
                billed = self._bill_of(error)
                traffic.writer.settle_bill(bill_id, billed)
                raise
            billed = reply.spend
            traffic.writer.settle_bill(bill_id, billed)
            return reply
        finally:
            traffic.budget.settle(most, billed)
            self._tab.calls += billed["calls"]
            self._tab.cost += (most or 0.0) if billed["cost"] is None else billed["cost"]

    async def _wait_for_turn(self, most: float | None) -> None:
        """Returns with the request reserved. Nothing else is sent while a check is made."""
        budget, queue = self._traffic.budget, self.queue
        while True:
            await budget.reserve(most, self._tab.rank)
            may_go = False
            try:
                await queue.turn(self._traffic.keep_rate_limit)
                may_go = isinstance(self, _Check) or not queue.in_doubt
            finally:
                if not may_go:
                    budget.settle(most, no_spend())
            if may_go:
                return
            queue.unused()
            async with queue.checking:
                pass

    async def _send(self, send: Callable[[], Awaitable[Reply]]) -> Reply:
        queue, sent_at = self.queue, now()
        pace = queue.pace
        number = pace.start(sent_at)
        self._traffic.in_flight += 1
        try:
            reply = await send()
        except ProviderError as error:
            if not error.may_pass:
                queue.unused()
                raise
            if error.kind == "rate_limit" and queue.max_wait and not self._tab.is_singled_out:
                pace.refused(number, sent_at, now(), error.retry_after)
            queue.failed(error)
            raise
        finally:
            self._traffic.in_flight -= 1
        queue.answered(self._request, sent_at, reply.input_tokens + reply.output_tokens)
        return reply

    def _bill_of(self, error: ProviderError) -> Spend:
        billed, budget = error.billed, self._traffic.budget
        self._was_lost = billed["calls"] > 0 and not billed["input_tokens"]
        has_replied = self.queue.answered_at > -math.inf or budget.bill.known_cost > 0
        if self._was_lost and error.kind == "malformed" and not has_replied:
            return no_spend()  # Whatever listens at that address is no model.
        if self._was_lost:
            budget.last_loss = str(error)
        return billed

    async def retries(self, error: ProviderError) -> bool:
        queue = self.queue
        if queue.given_up:
            raise queue.given_up.with_traceback(None)
        if self._was_lost and queue.max_wait:
            return await self._retries_loss(error)
        if queue.is_down:
            return await self._wait_out()
        if (error.retry_after or 0) > max(queue.max_wait, 60):
            return False
        if error.kind == "rate_limit" and queue.max_wait:
            return await self._retries_refusal(error)
        if self._has_retries():
            return await self._back_off(error)
        if self._was_checked or not self._may_be_outage(error):
            return False
        self._was_checked = True
        async with queue.checking:
            if not queue.is_down and queue.answered_at < self._first_failure:
                await self._check()
        # If it is up, one more try follows, since an outage may just have ended.
        return await self._wait_out() if queue.is_down else True

    async def _retries_loss(self, error: ProviderError) -> bool:
        """Each such try counts at its whole reservation, so only checks test the model."""
        queue, tab, failed_at, outages = self.queue, self._tab, now(), self.queue.outages
        async with queue.checking:
            queue.in_doubt = True
            try:
                if queue.answered_at < failed_at and not queue.given_up:
                    await self._check()
                while queue.is_down and not queue.given_up:
                    await self._check()
            finally:
                queue.in_doubt = False
        if queue.outages > outages:
            return True
        tab.losses += 1
        cap = self._traffic.limits.max_cost or math.inf
        if tab.losses >= _LOSSES_A_QUESTION and tab.cost > _SHARE_FOR_LOSSES * cap:
            tab.too_costly = ProviderError(str(error), error.kind, error.status)
            return False
        return self._has_retries() and await self._back_off(error)

    async def _retries_refusal(self, error: ProviderError) -> bool:
        """The pace decides when it goes again, unless this question alone is refused."""
        queue, tab = self.queue, self._tab
        if tab.is_singled_out:
            return False
        if self._refused_at is not None:
            self._passed_over += queue.answered_at > self._refused_at
            tab.refusals_after_checks += queue.check_passed_at > self._refused_at
        if tab.refusals_after_checks == _CHECKS_TO_SINGLE_OUT:
            queue.pace = Pace()  # It has learnt a limit that is not there.
            return False
        self._refused_at = now()
        await asyncio.sleep(error.retry_after or 0)
        is_suspect = tab.failed_before or tab.refusals_after_checks or self._passed_over >= 5
        has_lasted = now() - (queue.pace.refusing_since or math.inf) > _LONGEST_WINDOW
        if (is_suspect or has_lasted) and not queue.checking.locked():
            async with queue.checking:
                if await self._check():
                    queue.check_passed_at = now()
        return True

    def _has_retries(self) -> bool:
        if not self._failures:
            self._first_failure = now()
        self._failures += 1
        return self._failures <= self._client.connection.max_retries

    async def _back_off(self, error: ProviderError) -> bool:
        wait = backoff(_FIRST_WAIT, min(self._failures - 1, 5))
        await asyncio.sleep(max(wait, error.retry_after or 0))
        return True

    def _may_be_outage(self, error: ProviderError) -> bool:
        """Not if the model has answered another call since this one began to fail."""
        says_so = error.kind == "connection" or error.status in _UNAVAILABLE
        return (
            self.queue.max_wait > 0
            and self.queue.answered_at < self._first_failure
            and (says_so or not self._tab.failed_before)
        )

    async def _wait_out(self) -> bool:
        """Failures during an outage are not the call's own. Its next turn does the waiting."""
        self._failures, self._was_checked = 0, False
        self._tests += 1
        if self._tests % _TESTS_BETWEEN_CHECKS == 0:  # Each waiting call may have its own fault.
            await self._check()
        return True

    async def _check(self) -> bool:
        """Whether a small request that is sure to work does. If not, no question is at fault."""
        request = replace(self.queue.sure_request, max_tokens=_CHECK_TOKENS)
        gate = _Check(self._traffic, self._client, request, Tab(self._tab.rank))
        try:
            await self._client.asend(request, {"run_name": "check"}, gate)
        except Outage:
            return False
        except ProviderError as error:
            if error.may_pass:
                if error.kind != "rate_limit":
                    self.queue.went_down(error)
                return False
            self.queue.came_up()  # It is there to reject the request.
        return True


class _Check(RunGate):
    async def retries(self, error: ProviderError) -> bool:
        return False
