"""Carrying out the engine's commands, the most urgent first.

There are three lanes: whatever a pod's placement waits for, then conditions, then Events. Each has its own window, so
that the failures of one never take a slot from another, and each yields to those before it.
"""

import asyncio
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from typing import NoReturn

from moorage.engine.commands import Announce, Bind, Delete, MarkPreempted, Patch, Read, Request, SetCondition
from moorage.engine.events import Outcome, Replied
from moorage.kube.calls import call_for
from moorage.kube.client import ApiClient
from moorage.kube.errors import ApiError
from moorage.kube.http import Call
from moorage.kube.lane import Lane
from moorage.kube.paths import object_path
from moorage.kube.protobuf_patch import PROTOBUF, applied, can_apply
from moorage.kube.rate import RateLimit
from moorage.kube.recorder import Recorder
from moorage.kube.waiting import Wakeup
from moorage.kube.window import WINDOW_FIRST_COSTLY, Window
from moorage.model.kinds import DEVICE_CLAIM, POD
from moorage.model.meta import Object

_ASK_AGAIN_S = 0.25


@dataclass(frozen=True, slots=True)
class Limits:
    deadline_s: float = 15
    stuck_after_s: float = 2  # A write that takes longer stops counting against its window.
    event_backlog: int = 50_000
    event_repeat_s: float = 30  # From its third time on, an Event's count is written at most this often.


class Writer:
    def __init__(
        self, client: ApiClient, limits: Limits, *, deliver: Callable[[Replied], None], on_room: Callable[[], None]
    ) -> None:
        """`on_room` is called whenever the writer may have more room than before, or may have fallen idle."""
        self.rate = RateLimit()
        self.time_for_write_s: Callable[[], float] = lambda: math.inf  # While it gives zero, writes wait.
        self._client, self._deadline_s = client, limits.deadline_s
        self._doubt_ends_s = -math.inf
        self._deliver = deliver
        self._on_room = on_room
        self._work = Wakeup()
        lane = partial(Lane, self._work.set, limits.stuck_after_s)
        self._urgent = lane(Window())
        self._conditions = lane(Window(WINDOW_FIRST_COSTLY), yields_to=[self._urgent])
        self._events = lane(Window(), yields_to=[self._urgent, self._conditions])
        self._lanes = (self._urgent, self._conditions, self._events)
        self.recorder = Recorder(self._send, self._events, limits.event_backlog, limits.event_repeat_s)

    @property
    def room_for_bindings(self) -> int:
        """Enough to refill the window at once, and no more: a pod that arrives later may deserve to go first."""
        return self._room_in_queue(self._urgent, self._urgent.window.size)

    @property
    def room_for_conditions(self) -> int:
        """Only as many as can be sent now, because a condition that waits goes stale."""
        return self._room_in_queue(self._conditions, self._conditions.room)

    @property
    def idle(self) -> bool:
        return all(lane.idle for lane in self._lanes)

    @property
    def has_requests(self) -> bool:
        """Whether anything but an Event is waiting or on its way."""
        return not (self._urgent.idle and self._conditions.idle)

    @property
    def has_write_in_doubt(self) -> bool:
        """Whether the API server may still be at work on a request that was given up."""
        return asyncio.get_running_loop().time() < self._doubt_ends_s

    def submit(self, command: Request | Announce) -> None:
        match command:
            case Announce():
                self.recorder.record(command)
            case SetCondition(fence=False):
                self._conditions.add(partial(self._attempt, command))
            case _:
                self._urgent.add(partial(self._attempt, command))

    async def run(self) -> NoReturn:
        async with asyncio.TaskGroup() as tasks:
            while True:
                pause_s = self._start_writes(tasks)
                self._on_room()
                await self._work.wait(pause_s)

    def _room_in_queue(self, lane: Lane, length: int) -> int:
        if not self.time_for_write_s():
            return 0
        one_second_of_writes = math.ceil(min(length, self.rate.per_s))
        return max(one_second_of_writes - len(lane.waiting), 0)

    def _start_writes(self, tasks: asyncio.TaskGroup) -> float:
        """Start all that may start, and return how long the rate limit holds back the next."""
        if not self.time_for_write_s():
            return _ASK_AGAIN_S
        now_s = asyncio.get_running_loop().time()
        for lane in self._lanes:
            while lane.waiting and lane.room > 0:
                if pause_s := self.rate.take(now_s):
                    return pause_s
                lane.start_next(tasks)
        return math.inf

    async def _send(self, call: Call) -> bytes:
        if not (time_s := self.time_for_write_s()):  # The process may have been paused since this write was started.
            raise ApiError("this replica's Lease is overdue", Outcome.DEFERRED)
        return await self._client.send_small(call, min(time_s, self._deadline_s))

    async def _carry_out(self, request: Request) -> bytes:
        try:
            return await self._send(call_for(request))
        except ApiError as error:
            is_invalid = error.status == HTTPStatus.UNPROCESSABLE_ENTITY
            if not (is_invalid and isinstance(request, Patch) and request.kind is DEVICE_CLAIM and can_apply(request)):
                raise
            return await self._patch_as_protobuf(request)

    async def _patch_as_protobuf(self, patch: Patch) -> bytes:
        read = Call("GET", object_path(patch.kind, patch.subject), headers=(("Accept", PROTOBUF),))
        try:
            body = applied(patch, await self._client.send(read, self._deadline_s))
        except ValueError as error:
            raise ApiError(str(error), Outcome.REFUSED) from None
        return await self._send(Call("PUT", object_path(patch.kind, patch.subject, patch.subresource), body, PROTOBUF))

    async def _attempt(self, request: Request) -> ApiError | None:
        try:
            subject = _returned_by(request, await self._carry_out(request))
        except ApiError as error:
            is_over = error.status == HTTPStatus.INTERNAL_SERVER_ERROR  # The API server's own word, not a gateway's.
            if error.outcome is Outcome.UNKNOWN and not (is_over or isinstance(request, Read)):
                self._doubt_ends_s = asyncio.get_running_loop().time() + self._deadline_s
            self._deliver(Replied(request, error.outcome, detail=str(error), retry_after_s=error.retry_after_s))
            return error
        self._deliver(Replied(request, Outcome.DONE, subject))
        return None


def _returned_by(request: Request, body: bytes) -> Object | None:
    if isinstance(request, (Bind, Delete, MarkPreempted)):
        return None
    kind = POD if isinstance(request, SetCondition) else request.kind
    try:
        return kind.decode(body)
    except Exception as error:  # noqa: BLE001 - The request is owed its reply, whatever the object holds.
        raise ApiError(f"the answer cannot be read: {error}") from None
