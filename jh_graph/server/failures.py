"""What a client is told when a request fails, and what the log is told."""

import logging
import math
import traceback
from collections.abc import Mapping
from typing import Any

from starlette.responses import JSONResponse

from jh_graph.errors import FATAL, Failure, InputError, ProviderError

log = logging.getLogger("jh_graph.server")

# Our own words: a provider's can name the operator's account or hosts, or quote the question.
_UPSTREAM: dict[Failure, tuple[int, str]] = {
    "auth": (502, "refused the server's key. The operator must check it"),
    "quota": (503, "has no credit left for this server. The operator must check the billing"),
    "not_found": (502, "doesn't know the server's model. The operator must check its name"),
    "rate_limit": (503, "is over its rate limit. Try again later"),
    # ChatOpenAI knows this failure by the words "prompt is too long".
    "context_length": (400, "says that the prompt is too long. Shorten the question or history"),
    "bad_request": (502, "rejected the call. The operator must check the model's options"),
    "timeout": (504, "timed out. Try again"),
    "connection": (502, "can't be reached. Try again later"),
    "server": (502, "failed. Try again later"),
    "malformed": (502, "gave no usable reply. Try again later"),
}
_USUAL_WAIT = 5
_LASTING = (*FATAL, "bad_request")
# OpenAI's clients would repeat a 5xx, and pay for the good calls again.
NO_RETRY = {"X-Should-Retry": "false"}


class HttpError(Exception):
    """A failure with its status. Every route sends it in the OpenAI protocol's shape."""

    def __init__(
        self,
        status: int,
        code: str,
        message: str,
        *,
        param: str | None = None,
        headers: Mapping[str, str] | None = None,
        paid_work: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(message)
        self.status, self.headers, self.paid_work = status, dict(headers or {}), paid_work or {}
        kind = "server_error" if status >= 500 else "invalid_request_error"
        self.body: dict[str, Any] = {
            "error": {
                "message": message,
                "type": "rate_limit_error" if status == 429 else kind,
                "param": param,
                "code": code,
                **self.paid_work,
            }
        }

    def response(self) -> JSONResponse:
        return JSONResponse(self.body, self.status, self.headers)


def as_http_error(error: BaseException) -> HttpError:
    """The reply for any exception. Logs its kind but never its text, which can quote a question."""
    if isinstance(error, HttpError):
        return error
    if isinstance(error, InputError):
        return HttpError(422, "invalid_input", str(error))
    if isinstance(error, ProviderError):
        return _upstream(error)
    frames = "".join(traceback.format_tb(error.__traceback__))
    log.error("A request failed with %s:\n%s", type(error).__name__, frames)
    message = "The server failed. Its log says where."
    return HttpError(500, "internal_error", message, headers=NO_RETRY)


def in_our_words(error: ProviderError) -> ProviderError:
    """The same failure, with a message that any client may read."""
    public = ProviderError(_message(error.kind))
    vars(public).update(vars(error))
    return public


def _message(kind: Failure) -> str:
    return f"The model provider {_UPSTREAM[kind][1]}."


def _upstream(error: ProviderError) -> HttpError:
    kind, message = error.kind, _message(error.kind)
    log.warning("%s (%s)", message, kind)
    code = "context_length_exceeded" if kind == "context_length" else f"provider_{kind}"
    headers = {}
    if kind == "rate_limit":
        headers["Retry-After"] = str(math.ceil(error.retry_after or _USUAL_WAIT))
    if kind in _LASTING or error.usage["calls"] or error.billed["calls"]:
        headers |= NO_RETRY
    paid_work = {"solutions": error.solutions, "usage": error.usage}
    return HttpError(_UPSTREAM[kind][0], code, message, headers=headers, paid_work=paid_work)
