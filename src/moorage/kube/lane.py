"""A queue of writes of one priority, and the slots in which they run.

A failed write is reported at once, but its slot backs off before it is used again. If all writes fail, every slot backs
off and the server is spared. If only one pod's writes fail, the other slots carry on.
"""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Sequence

from moorage.kube.errors import ApiError
from moorage.kube.window import Window

Write = Callable[[], Awaitable[ApiError | None]]  # Makes one attempt, and returns what went wrong.

STUCK_MAX = 128  # How many stuck writes may be left out of the window's count.
_TRICKLE = 1  # The slots left to a lane while a more urgent one is full, so that it never stops altogether.
TRICKLE_REST_S = 0.1


class Lane:
    def __init__(
        self, wake: Callable[[], None], stuck_after_s: float, window: Window, yields_to: Sequence["Lane"] = ()
    ) -> None:
        self.waiting: deque[Write] = deque()
        self.window = window
        self._wake = wake
        self._stuck_after_s = stuck_after_s
        self._yields_to = yields_to
        self._in_flight = 0
        self._stuck: set[Write] = set()  # Among those in flight.
        self._resting = 0

    @property
    def idle(self) -> bool:
        return not self.waiting and not self._in_flight

    @property
    def room(self) -> int:
        """How many more writes may start now."""
        slots = self.window.size
        for lane in self._yields_to:
            slots = 0 if lane.full else slots - lane.slots_used
        return max(slots, _TRICKLE) - self.slots_used

    @property
    def slots_used(self) -> int:
        return self._in_flight - min(len(self._stuck), STUCK_MAX) + self._resting

    @property
    def full(self) -> bool:
        return self.slots_used >= self.window.size

    def add(self, write: Write) -> None:
        self.waiting.append(write)
        self._wake()

    def start_next(self, tasks: asyncio.TaskGroup) -> None:
        self._in_flight += 1
        tasks.create_task(self._attempt(self.waiting.popleft()))

    async def _attempt(self, write: Write) -> None:
        loop = asyncio.get_running_loop()
        sent_s, filled_window = loop.time(), self.full
        overdue = loop.call_later(self._stuck_after_s, self._excuse, write)
        try:
            error = await write()
        finally:
            overdue.cancel()
        if error is not None and error.transient:
            self._rest(self.window.failed(error, sent_s, loop.time()))
        else:
            self.window.answered(loop.time() - sent_s, full=filled_window)
            if any(lane.full for lane in self._yields_to):
                self._rest(TRICKLE_REST_S)
        self._in_flight -= 1
        self._stuck.discard(write)
        self._wake()

    def _excuse(self, write: Write) -> None:
        self._stuck.add(write)
        self._wake()

    def _rest(self, seconds: float) -> None:
        self._resting += 1
        asyncio.get_running_loop().call_later(seconds, self._end_rest)

    def _end_rest(self) -> None:
        self._resting -= 1
        self._wake()
