"""Concurrency helpers that propagate cancellation."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from anyio import CapacityLimiter, to_thread
from anyio.from_thread import BlockingPortal
from starlette.requests import ClientDisconnect, Request


async def run_in_thread[Result](function: Callable[[BlockingPortal], Result], limiter: CapacityLimiter) -> Result:
    """Run blocking code in a worker thread, with a portal through which it calls coroutine functions.

    A thread cannot be interrupted. Cancellation closes the portal, so its current or next call raises.

    Args:
        function: The blocking code, which receives the portal.
        limiter: Bounds the number of threads.
    """
    with _unwrap_exception_group():
        async with BlockingPortal() as portal:
            result = await to_thread.run_sync(function, portal, abandon_on_cancel=True, limiter=limiter)
    return result


async def map_concurrently[Item, Result](
    function: Callable[[Item], Awaitable[Result]], items: Sequence[Item], max_concurrency: int
) -> list[Result]:
    """Return `function`'s result for each of `items`, in order. The first exception cancels the other calls."""
    pending_items = enumerate(items)
    results: dict[int, Result] = {}

    async def process_items() -> None:
        for index, item in pending_items:
            results[index] = await function(item)

    with _unwrap_exception_group():
        async with asyncio.TaskGroup() as task_group:
            for _ in range(min(max_concurrency, len(items))):
                task_group.create_task(process_items())
    return [results[index] for index in range(len(items))]


async def run_while_connected[Result](request: Request, coroutine: Coroutine[Any, Any, Result]) -> Result:
    """Await `coroutine`, or cancel it and raise ClientDisconnect if the client disconnects first.

    The body of `request` must have been read, so that the next ASGI message can only be `http.disconnect`.
    """
    result_task, disconnect_task = asyncio.ensure_future(coroutine), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait([result_task, disconnect_task], return_when=asyncio.FIRST_COMPLETED)
        if not result_task.done():
            raise ClientDisconnect
        return result_task.result()
    finally:
        result_task.cancel()
        disconnect_task.cancel()


@contextmanager
def _unwrap_exception_group() -> Iterator[None]:
    """Raise a task group's first exception itself, since its type determines the response's status code."""
    try:
        yield
    except ExceptionGroup as group:
        raise group.exceptions[0] from None
