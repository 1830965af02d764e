"""Slow work that the engine asks for, done where it holds up no binding."""

import asyncio
from collections.abc import Callable
from functools import cache
from typing import NoReturn

from moorage.engine.commands import Errand, ReadQueues, ResolveGroups
from moorage.engine.events import Event, GroupsResolved, QueuesRead
from moorage.service.groups import GroupLookupError, UnknownUserError, resolver_for
from moorage.web.pacing.aside import read_queues_aside

LOOKUPS_AT_ONCE = 4


class Errands:
    def __init__(self, deliver: Callable[[Event], None]) -> None:
        self._deliver = deliver
        self._errands = asyncio.Queue[Errand]()
        self._lookups = asyncio.Semaphore(LOOKUPS_AT_ONCE)
        self._resolver_for = cache(resolver_for)

    def submit(self, errand: Errand) -> None:
        self._errands.put_nowait(errand)

    async def run(self) -> NoReturn:
        async with asyncio.TaskGroup() as group:
            while True:
                group.create_task(self._run(await self._errands.get()))

    async def _run(self, errand: Errand) -> None:
        if isinstance(errand, ReadQueues):
            self._deliver(QueuesRead(errand, await read_queues_aside(errand.text)))
        else:
            async with self._lookups:
                self._deliver(await self._resolve(errand))

    async def _resolve(self, errand: ResolveGroups) -> GroupsResolved:
        try:
            return GroupsResolved(
                errand, await asyncio.to_thread(self._resolver_for(errand.resolver).groups_of, errand.user)
            )
        except GroupLookupError as error:
            return GroupsResolved(errand, error=str(error), is_final=isinstance(error, UnknownUserError))
