"""Searching, sorting and paging, in steps that leave the scheduler its turn.

The engine moves on between steps, so what an answer says of different rows may be a few milliseconds apart.
"""

import asyncio
import heapq
import time
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, Generic, TypeVar

from aiohttp import web

from moorage.queues.allowance import Usage
from moorage.web.responses import ENGINE

PREFIX = "/api/v1/dashboard"
PAGE_ROWS = 50
_STEP_S = 0.005
_CHUNK = 250
_WORDS_MAX = 8
_TEXT_MAX = 1000

Document = dict[str, Any]
_Item = TypeVar("_Item")


async def in_chunks(items: Iterable[_Item]) -> AsyncIterator[list[_Item]]:
    """`items` must not change meanwhile, so the engine's own collections are copied first."""
    rest, due_s = iter(items), time.perf_counter() + _STEP_S
    while chunk := list(islice(rest, _CHUNK)):
        yield chunk
        if time.perf_counter() >= due_s:
            await asyncio.sleep(0)
            due_s = time.perf_counter() + _STEP_S
    await asyncio.sleep(0)


async def those(items: Iterable[_Item], is_wanted: Callable[[_Item], object]) -> list[_Item]:
    return [item async for chunk in in_chunks(list(items)) for item in filter(is_wanted, chunk)]


def clipped(text: str) -> str:
    """A tenant can put 256 KiB into an annotation, and so into a name or a message."""
    return text if len(text) <= _TEXT_MAX else f"{text[: _TEXT_MAX - 1]}…"


def shown_resources(request: web.Request) -> list[str]:
    """Those that the nodes offer, with the ones that people look for first."""
    offered = request.app[ENGINE].cluster.table.capacity.named()
    devices = [name for name in offered if "/" in name]
    return list(
        dict.fromkeys(["cpu", "memory", *sorted(devices, key=lambda name: ("gpu" not in name, name)), *offered])
    )


def by_use(request: web.Request) -> dict[str, Callable[[Any], Any]]:
    """For each resource, an order of anything that is a `Usage`."""
    return {name: partial(_in_use, name) for name in shown_resources(request)}


def _in_use(resource: str, usage: Usage) -> int:
    return usage.allocated[resource] - usage.promised[resource]


@dataclass(frozen=True)
class Listing(Generic[_Item]):
    """Reads `q`, `sort` and `page`. Links outlive what they showed, so a value that makes no sense is not an error."""

    text: Callable[[_Item], str]  # What a search looks in.
    orders: Mapping[str, Callable[[_Item], Any]]
    usual_order: str  # With a leading "-", descending.
    row: Callable[[_Item], Document]

    async def page(self, request: web.Request, items: Iterable[_Item]) -> Document:
        return await self.page_of_found(request, await self.search(request, items))

    async def search(self, request: web.Request, items: Iterable[_Item]) -> list[_Item]:
        words = request.query.get("q", "").casefold().split()[:_WORDS_MAX]
        if not words:
            return list(items)
        return await those(items, lambda item: all(map(self.text(item).casefold().__contains__, words)))

    async def page_of_found(self, request: web.Request, found: list[_Item]) -> Document:
        order, asked = request.query.get("sort", ""), request.query.get("page", "")
        if order.removeprefix("-") not in self.orders:
            order = self.usual_order
        pages = max(-(-len(found) // PAGE_ROWS), 1)
        page = min(max(int(asked[:9]), 1), pages) if asked.isdecimal() else 1
        first = await self._first(found, order, page * PAGE_ROWS)
        rows = [self.row(found[index]) for index in first[(page - 1) * PAGE_ROWS :]]
        return {"rows": rows, "total": len(found), "page": page, "pages": pages, "size": PAGE_ROWS, "sort": order}

    async def _first(self, items: list[_Item], order: str, count: int) -> list[int]:
        """A merge sort, because one `sorted` over every pod of a large cluster would be a stall."""
        key_of, reverse = self.orders[order.removeprefix("-")], order.startswith("-")
        keys: list[Any] = []
        runs = []
        async for chunk in in_chunks(items):
            start = len(keys)
            keys += map(key_of, chunk)
            runs.append(sorted(range(start, len(keys)), key=keys.__getitem__, reverse=reverse))
        merged = islice(heapq.merge(*runs, key=keys.__getitem__, reverse=reverse), count)
        return [index async for chunk in in_chunks(merged) for index in chunk]
