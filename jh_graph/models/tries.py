"""The tries of one call: the only place that retries, falls back and adds up the bill."""

import random
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from jh_graph.errors import ProviderError
from jh_graph.models.backend import Backend, Prepared
from jh_graph.models.failures import Fault, diagnose
from jh_graph.models.providers import LOCAL, OTHER
from jh_graph.models.reading import as_asked, is_broken_off, read_reply, with_label_as_json
from jh_graph.models.reply import Reply
from jh_graph.models.request import Request
from jh_graph.usage import Spend, add_spend, no_spend

FIRST_WAIT = 0.5  # Seconds, which double with each failure.
LONGEST_WAIT = 120.0  # A provider that asks for more gets no further try.

_EMPTY = "the reply was empty"
_NO_TOOLS = re.compile(
    r"not support (tool|function)|support tool use|tool (use|calling).{0,30}not supported"
    r"|enable-auto-tool-choice|tools param requires",
    re.IGNORECASE,
)


def backoff(first_wait: float, doublings: int) -> float:
    """Seconds to wait, spread so that calls which failed together don't return together."""
    return first_wait * 2.0**doublings * random.uniform(0.75, 1)


class Tries:
    def __init__(self, backends: Sequence[Backend], request: Request, empty_retries: int) -> None:
        self._backends, self._request, self._empty_retries = backends, request, empty_retries
        self._billed = no_spend()
        self.last_error: ProviderError | None = None
        self.start_over()

    def start_over(self) -> None:
        self._given_up: list[tuple[Fault, ProviderError]] = []
        self._turn_to(self._backends[0])

    def send(self, config: RunnableConfig) -> Reply:
        """Make one request. The reply or the ProviderError holds its bill alone."""
        (model, options, dropped), messages = self._prepare()
        try:
            message = model.invoke(messages, config, **options)
        except Exception as error:  # Client libraries share no error type.
            return self._after_error(error)
        return self._after_reply(message, dropped)

    async def asend(self, config: RunnableConfig) -> Reply:
        (model, options, dropped), messages = self._prepare()
        try:
            message = await model.ainvoke(messages, config, **options)
        except Exception as error:
            return self._after_error(error)
        return self._after_reply(message, dropped)

    def total(self, reply: Reply) -> Reply:
        return reply.after(self._billed)

    def next_wait(self, may_retry: bool = True) -> float | None:
        """After a failed try: the seconds to wait before the next, or None if none is left."""
        assert self.last_error is not None
        if self._refused:
            self._refusals[self._refused] = self._fault
            self._left_out.add(self._refused)
            return 0.0
        wait = self._backoff() if may_retry else None
        if wait is not None:
            self._failures += 1
            return wait
        self._given_up.append((self._fault, self.last_error))
        if isinstance(self._fault.cause or self.last_error, self._backend.part.falls_back_on):
            self._turn_to(self._backends[len(self._given_up)])
            return 0.0
        return None

    def passing_error(self) -> ProviderError | None:
        """With no try left: an error that waiting may cure, if there was one."""
        return next((error for fault, error in self._given_up if fault.may_pass), None)

    def final_error(self) -> ProviderError:
        error = self.passing_error() or self._given_up[0][1]
        final = ProviderError(str(error), error.kind, error.status, error.retry_after)
        final.billed, final.may_pass = self._billed, error.may_pass
        return final

    def _turn_to(self, backend: Backend) -> None:
        self._backend, self._failures = backend, 0
        self._left_out = backend.known_refusals(self._request)
        self._refusals: dict[str, Fault] = {}

    def _prepare(self) -> tuple[Prepared, list[dict[str, Any]]]:
        backend, request, left_out = self._backend, self._request, self._left_out
        try:
            return backend.prepare(request, left_out), backend.messages(request, left_out)
        except Exception as error:  # The client library's own checks.
            raise self._rejected(Fault("bad_request", str(error), error), no_spend()) from None

    def _backoff(self) -> float | None:
        fault, backend = self._fault, self._backend
        if fault.said == _EMPTY:
            return 0.0 if self._failures < self._empty_retries else None
        asked_for = fault.kind == "malformed" and backend.part.retries is not None
        if self._failures >= backend.retries or not (fault.may_pass or asked_for):
            return None
        if fault.wait is not None:
            return fault.wait if fault.wait <= LONGEST_WAIT else None
        return backoff(FIRST_WAIT, min(self._failures, 4))

    def _after_reply(self, message: BaseMessage, dropped: tuple[str, ...]) -> Reply:
        backend, request, metadata = self._backend, self._request, message.response_metadata
        traits = backend.traits
        billed = traits.pricing.bill(getattr(message, "usage_metadata", None) or {}, metadata)
        if billed["output_tokens"] > traits.output_limit(request.max_tokens):
            traits.writes_past_limit = True
        marker = backend.provider.end_marker
        if is_broken_off(message) or (marker and not metadata.get(marker)):
            fault = Fault("malformed", "the provider broke off its reply", may_pass=True)
            raise self._failed(fault, billed)
        if metadata.get("system_fingerprint") == "fp_ollama" and _was_cut(request, billed):
            advice = "read only a part of the prompt. Name it as ollama:NAME, or raise its context"
            raise self._failed(Fault("context_length", "", advice=advice), billed)
        if self._refusals:
            backend.remember(request, self._refusals)
            self._refusals = {}
        reply = read_reply(message, billed)
        if reply.is_empty and request.needs_text:
            raise self._failed(Fault("malformed", _EMPTY, may_pass=True), billed)
        if backend.provider is LOCAL and request.schema:
            reply = with_label_as_json(reply, request.schema)
        return as_asked(reply, request, dropped)

    def _after_error(self, error: Exception) -> Reply:
        backend = self._backend
        fault = diagnose(error, parses_replies=backend.named or backend.provider is not OTHER)
        usage = fault.body.get("usage")
        billed = no_spend()
        if isinstance(usage, dict):
            billed = backend.traits.pricing.bill(usage, fault.body)
        elif fault.may_be_billed:
            billed = backend.traits.pricing.bill({}, {})
        if fault.filtered:
            return Reply(
                "", "refused", billed["input_tokens"], billed["output_tokens"], billed["cost"]
            )
        raise self._rejected(fault, billed) from None  # Its cause can quote a key.

    def _rejected(self, fault: Fault, billed: Spend) -> ProviderError:
        lacks_tools = isinstance(fault.cause, NotImplementedError) or _NO_TOOLS.search(fault.said)
        if self._request.tools and lacks_tools:
            advice = "can't call tools. Choose a model that can, or send no tools"
            fault = replace(fault, kind="bad_request", may_pass=False, advice=advice)
            return self._failed(fault, billed)
        refused = self._backend.refusal(self._request, fault, self._left_out)
        if refused:  # So that a gate takes it neither for an outage nor for a wrong key.
            fault.kind, billed = "bad_request", no_spend()
        return self._failed(fault, billed, refused)

    def _failed(self, fault: Fault, billed: Spend, refused: str | None = None) -> ProviderError:
        self._fault, self._refused = fault, refused
        self._billed = add_spend(self._billed, billed)
        if fault.kind == "auth":
            fault.advice = self._backend.key_advice
        self.last_error = fault.error(self._backend.traits.name, self._backend.keys)
        self.last_error.billed, self.last_error.may_pass = billed, fault.may_pass
        return self.last_error


def _was_cut(request: Request, billed: Spend) -> bool:
    """Ollama's OpenAI endpoint silently cuts a long prompt to its context, or to half of it."""
    read = billed["input_tokens"]
    words = sum(len(str(message.get("content")).split()) for message in request.messages)
    return read in (2050, 4095, 4096) or 2048 <= read < words
