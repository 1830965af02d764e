"""Slow work that the engine asks for, done where it holds up no binding."""

import asyncio
from collections.abc import Callable
from functools import cache
from typing import NoReturn

from moorage.engine.commands import ReadQueues, ResolveGroups, Task
from moorage.engine.events import Event, GroupsResolved, QueuesRead
from moorage.service.groups import GroupLookupError, UnknownUserError, resolver_for
from moorage.web.pacing.aside import read_queues_aside

LOOKUPS_AT_ONCE = 4


class Tasks:
    def __init__(self, deliver: Callable[[Event], None]) -> None:
        self._deliver = deliver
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
        else:
            async with self._lookups:
                self._deliver(await self._resolve(task))

    async def _resolve(self, task: ResolveGroups) -> GroupsResolved:
        try:
            return GroupsResolved(task, await asyncio.to_thread(self._resolver_for(task.resolver).groups_of, task.user))
        except GroupLookupError as error:
            return GroupsResolved(task, error=str(error), is_final=isinstance(error, UnknownUserError))
