"""How long to wait, how to be woken sooner, and how to wait for a thread."""

import asyncio
import math
import random
import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

BACKOFF_FIRST_S = 0.1
BACKOFF_MAX_S = 5.0  # Low, because this is how late a recovery can be noticed.
_TIMER_RESOLUTION_S = 0.001

_Result = TypeVar("_Result")


def backoff_s(failures: int) -> float:
    """The pause after so many failures in a row."""
    return jittered(min(BACKOFF_FIRST_S * 2 ** min(failures - 1, 16), BACKOFF_MAX_S))


def jittered(longest_s: float) -> float:
    """Keeps the retries and renewals of many requests from falling into step."""
    return longest_s * random.uniform(0.6, 1)


class Wakeup:
    """Lets one task sleep until it has work. Any number of calls to `set` wake it once."""

    def __init__(self) -> None:
        self._due = asyncio.Event()

    def set(self) -> None:
        self._due.set()

    async def wait(self, timeout_s: float = math.inf) -> None:
        """Other tasks get a turn even if there is nothing to wait for."""
        if timeout_s <= 0 or self._due.is_set():
            await asyncio.sleep(0)
        elif timeout_s == math.inf:
            await self._due.wait()
        else:
            timer = asyncio.get_running_loop().call_later(max(timeout_s, _TIMER_RESOLUTION_S), self._due.set)
            try:
                await self._due.wait()
            finally:
                timer.cancel()
        self._due.clear()


async def in_thread(call: Callable[[], _Result]) -> _Result:
    """Like `asyncio.to_thread`, except that a call which hangs cannot keep the process from exiting."""
    result: Future[_Result] = Future()
    result.set_running_or_notify_cancel()

    def work() -> None:
        try:
            result.set_result(call())
        except Exception as error:  # noqa: BLE001 - It is raised again in the caller.
            result.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return await asyncio.wrap_future(result)
