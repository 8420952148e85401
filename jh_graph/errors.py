"""Every error that the package raises on purpose."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any, Literal

from jh_graph.usage import Spend, Usage, no_spend, no_usage

Failure = Literal[
    "auth",
    "quota",
    "not_found",
    "rate_limit",
    "context_length",
    "bad_request",
    "timeout",
    "connection",
    "server",
    "malformed",
]
# A wrong key or name is the user's to fix. It must not hide behind other solvers or rows.
FATAL = ("auth", "quota", "not_found")


class JekyllHydeError(Exception):
    """The base error. Its message names the cause and the fix, and holds no key."""


class InputError(JekyllHydeError, ValueError):
    """A question, conversation or file can't be used. Raised before any paid call."""


class ConfigError(JekyllHydeError, ValueError):
    """An option, prompt or model name can't be used."""


class MissingExtraError(JekyllHydeError, ImportError):
    """An optional part of the package is not installed."""


class ProviderError(JekyllHydeError, RuntimeError):
    """A model call failed, after its retries."""

    def __init__(
        self,
        message: str,
        kind: Failure = "server",
        status: int | None = None,
        retry_after: float | None = None,
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.status = status  # The HTTP status, if the provider sent one.
        self.retry_after = retry_after  # Seconds, if the provider asked for a wait.
        self.may_pass = False  # Whether another try could go through.
        self.billed: Spend = no_spend()  # For this call's tries. Its cost is None if unknown.
        # What the question had finished and used by then.
        self.solutions: list[Any] = []
        self.usage: Usage = no_usage()


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turn a failed import inside the block into an error that names the install command."""
    try:
        yield
    except MissingExtraError:
        raise
    except ModuleNotFoundError as error:
        raise MissingExtraError(
            f"This needs the '{extra}' extra ({error.name} is not installed). "
            f'In a checkout of jh-graph, run: pip install ".[{extra}]"'
        ) from None


def unknown_name(what: str, name: object, known: Collection[str]) -> str:
    """A message for a name that isn't one of `known`, with the likely fix."""
    close = get_close_matches(str(name)[:60], known, n=1)
    fix = f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(known)}."
    return f"Unknown {what} {name!r:.60}. {fix}"


def check_names(
    what: str,
    names: Iterable[object],
    known: Collection[str],
    error: type[JekyllHydeError] = ConfigError,
) -> None:
    unknown = [name for name in names if name not in known]
    if unknown:
        raise error(unknown_name(what, unknown[0], known))
