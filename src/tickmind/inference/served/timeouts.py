"""Giving up on a request without hanging up on a server that is loading its model.

Ollama loads a model for the request that needs it, and gives the load up when that client leaves. So a load that takes
longer than the time-out would never end, unless one request stays.
"""

import asyncio
import math
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

T = TypeVar("T")

_STAY_S = 300.0  # which is how long Ollama itself lets a load take
_IDLE_S = 60.0  # after which a server may have unloaded its model
_SLOW_S = 1.0


class Timer:
    """One request's time-out."""

    def __init__(self, timeout_s: float) -> None:
        self.timeout = asyncio.timeout(timeout_s)
        self.has_response = self.is_given_up = False
        self._timeout_s = timeout_s

    def restart(self) -> None:
        if not (self.is_given_up or self.timeout.expired()):
            self.timeout.reschedule(asyncio.get_running_loop().time() + self._timeout_s)


class Timeouts:
    def __init__(self) -> None:
        self._staying: asyncio.Task[Any] | None = None
        self._answered_s = -math.inf

    async def run(self, request: Callable[[Timer], Coroutine[Any, Any, T]], timeout_s: float) -> T:
        """Raises `TimeoutError` on time, even if the request stays."""
        loop, timer = asyncio.get_running_loop(), Timer(timeout_s)
        began_s, task = loop.time(), loop.create_task(request(timer))
        task.add_done_callback(lambda _: task.cancelled() or task.exception())  # or a late one would be printed
        try:
            async with timer.timeout:
                result = await asyncio.shield(task)
        except (TimeoutError, asyncio.CancelledError) as end:
            timer.is_given_up = True
            is_cold = loop.time() - began_s > _SLOW_S and began_s - self._answered_s > _IDLE_S
            may_be_loading = not timer.has_response and (isinstance(end, TimeoutError) or is_cold)
            if may_be_loading and (self._staying is None or self._staying.done()):
                self._staying = task
                loop.call_later(_STAY_S, task.cancel)
            else:
                task.cancel()
            raise
        self._answered_s = loop.time()
        if self._staying:
            self._staying.cancel()
        return result
