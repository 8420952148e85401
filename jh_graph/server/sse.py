"""Event streams that stay alive when idle, outlast SIGTERM and end a failure with an error."""

import asyncio
import json
import math
from collections.abc import AsyncIterator, Callable

from sse_starlette import EventSourceResponse

from jh_graph.server.failures import HttpError, explain

KEEP_ALIVE_SECONDS = 10.0
_SEND_SECONDS = 60  # A client that stops reading gives up its place.

Event = dict[str, str]


def langserve_error(failure: HttpError) -> Event:
    data = {"status_code": failure.status, "message": str(failure)}
    return {"event": "error", "data": json.dumps(data)}


def event_stream(
    events: AsyncIterator[Event], on_error: Callable[[HttpError], Event] = langserve_error
) -> EventSourceResponse:
    return EventSourceResponse(
        _relay(events, on_error),
        ping=KEEP_ALIVE_SECONDS,
        send_timeout=_SEND_SECONDS,
        # By default SIGTERM ends a stream at once, and in a way that looks complete.
        shutdown_grace_period=math.inf,
    )


async def _relay(
    events: AsyncIterator[Event], on_error: Callable[[HttpError], Event]
) -> AsyncIterator[Event]:
    """The run has a task of its own: one cancellation reaches it, and it is free to clean up."""
    queue: asyncio.Queue[Event | None] = asyncio.Queue()

    async def produce() -> None:
        try:
            async for event in events:
                # LangServe sends a bare 500 for any failure, and then raises the real one.
                if event.get("event") != "error":
                    queue.put_nowait(event)
        except Exception as error:  # The status has gone out, so the stream has to say it.
            queue.put_nowait(on_error(explain(error)))
        finally:
            queue.put_nowait(None)

    producer = asyncio.create_task(produce())
    try:
        while event := await queue.get():
            yield event
    finally:
        producer.cancel()
