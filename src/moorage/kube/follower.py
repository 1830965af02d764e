"""Following one kind: list it, then watch from the list's version for as long as the server remembers that far back.

A watch is asked to end within a minute and is then renewed. Silence is normal, so that ending is the only sign of life
that a server promises, and a connection on which it does not come is dead.
"""

import asyncio
import math
from collections.abc import Callable
from contextlib import aclosing
from dataclasses import dataclass
from http import HTTPStatus
from typing import NoReturn

import structlog

from moorage.engine.events import Changed, Deleted, Event, Listed, Unavailable, WatchLost, WatchResumed
from moorage.kube.client import ApiClient
from moorage.kube.decoding import Notice, Page, decode_or_skip, identify, lines, unwrap
from moorage.kube.errors import ApiError
from moorage.kube.listing import PAGE_DEADLINE_S, pages_of, read_page
from moorage.kube.outages import Outages
from moorage.kube.scope import Scope
from moorage.kube.waiting import backoff_s, jittered
from moorage.model.meta import Object

_DECODED_AT_ONCE = 50  # A few milliseconds' worth, after which bindings and the next page get their turn.
_BOOKMARKED_WATCH_S = 4  # The server sends a bookmark two seconds before a watch ends.

log = structlog.get_logger("shim.client")


@dataclass(frozen=True, slots=True)
class Timing:
    page_deadline_s: float = PAGE_DEADLINE_S
    watch_s: float = 50  # How long the server is asked to keep a watch open, at most.
    watch_grace_s: float = 5  # How much longer we wait for it to end.
    settle_s: float = 0.2  # A watch that has expired opens like any other, so one is trusted only after this long.
    quick_to_list: int = 2000  # Objects.
    # Between full lists. After etcd is restored a watch is just silent, and only a list shows that.
    audit_s: float = 3600
    unavailable_s: float = 60  # Between tries for an optional kind that we may not read.
    unserved_s: float = 10  # The same for one that is not served. An operator may install its definition at any time.


class Follower:
    def __init__(
        self,
        client: ApiClient,
        scope: Scope,
        *,
        deliver: Callable[[Event], None],
        clock: Callable[[], float],
        outages: Outages,
        timing: Timing,
    ) -> None:
        self._client = client
        self._scope = scope
        self._kind = scope.kind
        self._deliver = deliver
        self._clock = clock
        self._outages = outages
        self._timing = timing
        self._version = ""  # Everything up to here has been delivered.
        self._list_due_s = -math.inf
        self._listed = 0  # Objects in the last list, and added since.
        self._failures = 0
        self._reported: type[Listed | Unavailable | WatchLost] | None = None  # The state that the engine knows of.

    async def run(self) -> NoReturn:
        while True:
            try:
                if self._clock() >= self._list_due_s:
                    await self._list()
                await self._watch()
            except ApiError as error:
                await asyncio.sleep(self._recover(error))

    async def catch_up(self) -> None:
        """Return once all that the server had stored at the call has been delivered. `run` must not be running."""
        while True:
            try:
                if not (self._is_large and await self._watch_up_to_present()):
                    await self._list()
            except ApiError as error:
                pause_s = self._recover(error)
                if self._reported is not Unavailable:
                    await asyncio.sleep(pause_s)
                    continue
            return

    async def _watch_up_to_present(self) -> bool:
        """Spare a long list. A quiet watch proves nothing, but a short one ends with a bookmark of the server's cache.

        A current read brings that cache up to date, unless etcd is older than 3.4.31 or 3.5.13.
        """
        present = await self._read_version(cached=False)
        if not int(self._version) <= present <= await self._read_version(cached=True):
            return False
        if int(self._version) < present:
            path = self._scope.watch_path(self._version, _BOOKMARKED_WATCH_S)
            async with self._client.stream(path, _BOOKMARKED_WATCH_S + self._timing.watch_grace_s) as chunks:
                async for line in lines(chunks):
                    self._apply(unwrap(line, Notice))
                    if int(self._version) >= present:
                        break
        return int(self._version) >= present

    async def _read_version(self, *, cached: bool) -> int:
        return int((await self._read_page(self._scope.version_path(cached=cached))).metadata.resource_version)

    async def _read_page(self, path: str) -> Page:
        return await read_page(self._client, path, self._timing.page_deadline_s)

    @property
    def _is_large(self) -> bool:
        return self._listed >= self._timing.quick_to_list and self._clock() < self._list_due_s

    async def _list(self) -> None:
        started_s = self._clock()
        objects: list[Object] = []
        async with aclosing(pages_of(self._scope, self._read_page)) as pages:
            async for page in pages:
                for index, item in enumerate(page.items or ()):
                    if index % _DECODED_AT_ONCE == 0:
                        await asyncio.sleep(0)
                    if (subject := decode_or_skip(self._kind, item)) is not None and self._scope.includes(subject):
                        objects.append(subject)
        log.debug("listed", kind=self._kind.title, objects=len(objects), seconds=round(self._clock() - started_s, 3))
        self._version = page.metadata.resource_version
        self._list_due_s = self._clock() + jittered(self._timing.audit_s)
        self._reported, self._listed = Listed, len(objects)
        self._deliver(Listed(self._kind, objects, started_s))

    async def _watch(self) -> None:
        timeout_s, first_version = math.ceil(jittered(self._timing.watch_s)), self._version
        path = self._scope.watch_path(first_version, timeout_s)
        async with self._client.stream(path, timeout_s + self._timing.watch_grace_s) as chunks:
            settled_s = self._clock() + self._timing.settle_s
            settling = asyncio.get_running_loop().call_later(self._timing.settle_s, self._trust)
            try:
                async for line in lines(chunks):
                    self._apply(unwrap(line, Notice))
            finally:
                settling.cancel()
        if self._version == first_version and self._clock() < settled_s:
            raise ApiError("the watch ended as soon as it began")
        self._trust()

    def _apply(self, notice: Notice) -> None:
        if notice.type == "ERROR":
            raise ApiError.answered(bytes(notice.object))
        decoded = None if notice.type == "BOOKMARK" else decode_or_skip(self._kind, notice.object)
        subject = decoded or identify(notice.object)
        self._version = str(subject.version)
        if not self._scope.includes(subject):
            return
        self._listed += (notice.type == "ADDED") - (notice.type == "DELETED")
        if notice.type == "DELETED":  # Even if it cannot be read now, an earlier copy may be holding room.
            self._deliver(Deleted(self._kind, subject))
        elif decoded is not None:
            self._deliver(Changed(self._kind, decoded))

    def _trust(self) -> None:
        self._failures = 0
        self._outages.working(self._kind)
        if self._reported is WatchLost:
            self._reported = Listed
            self._deliver(WatchResumed(self._kind))

    def _recover(self, error: ApiError) -> float:
        """Say what the failure means, and return how long to pause."""
        if self._kind.optional and error.status in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND):
            self._do_without(error)
            is_served = error.status == HTTPStatus.FORBIDDEN
            return jittered(self._timing.unavailable_s if is_served else self._timing.unserved_s)
        if self._reported is Listed:
            self._reported = WatchLost
            self._deliver(WatchLost(self._kind))
        expired = _is_out_of_reach(error)
        self._client.traffic.note_restart(self._kind, expired=expired)
        if expired:
            log.debug("listing again", kind=self._kind.title, cause=str(error))
            self._list_due_s = -math.inf
        else:
            self._outages.failed(self._scope, error)
        self._failures += 1
        return max(error.retry_after_s, backoff_s(self._failures))

    def _do_without(self, error: ApiError) -> None:
        self._list_due_s = -math.inf
        self._outages.working(self._kind)
        if self._reported is not Unavailable:
            self._reported = Unavailable
            if error.status == HTTPStatus.FORBIDDEN:
                remedy = (
                    f"grant the scheduler's account list and watch on {self._kind.plural} of {self._kind.api_version}"
                )
                log.warning("what needs this kind stays off", kind=self._kind.title, cause=str(error), remedy=remedy)
            self._deliver(Unavailable(self._kind, str(error)))


def _is_out_of_reach(error: ApiError) -> bool:
    """Whether the server has forgotten our version or continue token, or has never got that far."""
    return error.status == HTTPStatus.GONE or "Too large resource version" in str(error)
