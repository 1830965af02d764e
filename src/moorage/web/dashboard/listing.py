"""Searching, sorting and paging, in steps that leave the scheduler its turn.

The engine moves on between steps, so what an answer says of different rows may be a few milliseconds apart.
"""

import heapq
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial, wraps
from itertools import islice
from typing import Any, Generic, TypeVar

from aiohttp import web

from moorage.model.words import shortened
from moorage.queues.quota import Usage
from moorage.web.pacing.steps import PART, Steps, chosen, finished, parts
from moorage.web.responses import VIEW, answer

PREFIX = "/api/v1/dashboard"
PAGE_ROWS = 50
_WORDS_MAX = 8
_TEXT_MAX = 1000

Document = dict[str, Any]
_Page = Callable[[web.Request], Steps[Document]]
_Item = TypeVar("_Item")


def page_route(routes: web.RouteTableDef, name: str) -> Callable[[_Page], None]:
    """Serve the document that a generator returns."""

    def add(document_for: _Page) -> None:
        @routes.get(f"{PREFIX}/{name}")
        @wraps(document_for, assigned=())  # Copies the attribute that says whom the route is for.
        async def handle(request: web.Request) -> web.Response:
            return answer(await finished(document_for(request)))

    return add


def clipped(text: str) -> str:
    """A tenant can put 256 KiB into an annotation, and so into a name or a message."""
    return shortened(text, _TEXT_MAX)


def shown_resources(request: web.Request) -> list[str]:
    """Those that the nodes offer, with the ones that people look for first."""
    offered = request.app[VIEW].capacity.named()
    devices = [name for name in offered if "/" in name]
    return list(
        dict.fromkeys(["cpu", "memory", *sorted(devices, key=lambda name: ("gpu" not in name, name)), *offered])
    )


def by_use(request: web.Request) -> dict[str, Callable[[Any], Any]]:
    """For each resource, an order of anything that is a `Usage`."""
    return {name: partial(_in_use, name) for name in shown_resources(request)}


def _in_use(resource: str, usage: Usage) -> int:
    return usage.allocated[resource] - usage.nominated[resource]


@dataclass(frozen=True)
class Listing(Generic[_Item]):
    """Reads `q`, `sort` and `page`. Links outlive what they showed, so a value that makes no sense is not an error."""

    text: Callable[[_Item], str]  # What a search looks in.
    orders: Mapping[str, Callable[[_Item], Any]]
    usual_order: str  # With a leading "-", descending.
    row: Callable[[_Item], Document]

    def page(self, request: web.Request, items: Iterable[_Item]) -> Steps[Document]:
        found = yield from self.search(request, items)
        return (yield from self.page_of_found(request, found))

    def search(self, request: web.Request, items: Iterable[_Item]) -> Steps[list[_Item]]:
        words = request.query.get("q", "").casefold().split()[:_WORDS_MAX]
        if not words:
            return list(items)
        return (yield from chosen(items, lambda item: all(map(self.text(item).casefold().__contains__, words))))

    def page_of_found(self, request: web.Request, found: list[_Item]) -> Steps[Document]:
        order, asked = request.query.get("sort", ""), request.query.get("page", "")
        if order.removeprefix("-") not in self.orders:
            order = self.usual_order
        pages = max(-(-len(found) // PAGE_ROWS), 1)
        page = min(max(int(asked[:9]), 1), pages) if asked.isdecimal() else 1
        first = yield from self._first(found, order, page * PAGE_ROWS)
        rows = [self.row(found[index]) for index in first[(page - 1) * PAGE_ROWS :]]
        return {"rows": rows, "total": len(found), "page": page, "pages": pages, "size": PAGE_ROWS, "sort": order}

    def _first(self, items: list[_Item], order: str, count: int) -> Steps[list[int]]:
        """A merge sort, because one `sorted` over every pod of a large cluster would be a stall."""
        key_of, reverse = self.orders[order.removeprefix("-")], order.startswith("-")
        keys: list[Any] = []
        runs = []
        for part in parts(items):
            start = len(keys)
            keys += map(key_of, part)
            runs.append(sorted(range(start, len(keys)), key=keys.__getitem__, reverse=reverse))
            yield
        merged = islice(heapq.merge(*runs, key=keys.__getitem__, reverse=reverse), count)
        first: list[int] = []
        while indexes := list(islice(merged, PART)):
            first += indexes
            yield
        return first
