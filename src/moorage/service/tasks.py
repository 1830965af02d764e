"""Slow work that the engine asks for, done where it holds up no binding."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import NoReturn

import structlog

from moorage.engine.commands import ListEnded, ReadQueues, ResolveGroups, Task
from moorage.engine.events import EndedListed, Event, GroupsResolved, QueuesRead
from moorage.kube.client import ApiClient
from moorage.kube.errors import ApiError
from moorage.kube.listing import listed
from moorage.kube.scope import Scope
from moorage.model.ended_pod import EndedPod, ended_after
from moorage.model.kinds import POD
from moorage.service.groups import GroupLookupError, UnknownUserError, resolver_for
from moorage.web.pacing.aside import read_queues_aside

LOOKUPS_AT_ONCE = 4

log = structlog.get_logger("core.scheduler.usage")


class Tasks:
    def __init__(self, client: ApiClient, deliver: Callable[[Event], None]) -> None:
        self._client, self._deliver = client, deliver
        self._queue = asyncio.Queue[Task]()
        self._lookups = asyncio.Semaphore(LOOKUPS_AT_ONCE)
        self._resolver_for = cache(resolver_for)

    def submit(self, task: Task) -> None:
        self._queue.put_nowait(task)

    async def run(self) -> NoReturn:
        async with asyncio.TaskGroup() as group:
            while True:
                group.create_task(self._run(await self._queue.get()))

    async def _run(self, task: Task) -> None:
        if isinstance(task, ReadQueues):
            self._deliver(QueuesRead(task, await read_queues_aside(task.text)))
        elif isinstance(task, ListEnded):
            self._deliver(EndedListed(await self._list_ended(task.since_s)))
        else:
            async with self._lookups:
                self._deliver(await self._resolve(task))

    async def _list_ended(self, since_s: int) -> list[EndedPod]:
        found = []
        try:
            for phase in ("Succeeded", "Failed"):
                async for item in listed(
                    self._client, Scope(POD, field_selector=f"status.phase={phase}", page_size=250)
                ):
                    with suppress(ValueError):
                        found.append(ended_after(item, since_s))
        except ApiError as error:
            log.warning("pods that ended while no scheduler ran are charged to the last checkpoint", error=str(error))
        return list(filter(None, found))

    async def _resolve(self, task: ResolveGroups) -> GroupsResolved:
        try:
            return GroupsResolved(task, await asyncio.to_thread(self._resolver_for(task.resolver).groups_of, task.user))
        except GroupLookupError as error:
            return GroupsResolved(task, error=str(error), is_final=isinstance(error, UnknownUserError))
