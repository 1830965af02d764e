"""Usage of one resource by day, by queue and by user, and the budgets."""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass

from aiohttp import web

from moorage.engine.view import Account, Reading, day_of
from moorage.model.resources import CPU, hourly_unit, is_gpu
from moorage.web.access.audience import VIEWER, for_tenants
from moorage.web.dashboard.listing import Document, Listing, page_route, shown_resources
from moorage.web.pacing.steps import Steps, chosen, parts
from moorage.web.responses import CLOCK, VIEW
from moorage.web.usage.budgets import budget_rows
from moorage.web.usage.question import Selection, days_asked
from moorage.web.usage.routes import NAMERS, iso_date, warnings_for
from moorage.web.usage.rows import BudgetRow, Grouping
from moorage.web.usage.totals import TOTALS, Sums

_SPANS = "30d", "7d", "90d", "this", "last"  # The first is the usual one.
_QUEUES_COLOURED = 6
_RANKED_MAX = 12

routes = web.RouteTableDef()


@dataclass(frozen=True, slots=True)
class _DayAndQueue:
    """Only the largest queues are kept apart, which bounds the rows."""

    apart: frozenset[str]

    def __call__(self, day: int, account: Account) -> tuple[int, str]:
        return day, account.queue if account.queue in self.apart else ""


@page_route(routes, "usage")
@for_tenants
def _usage(request: web.Request) -> Steps[Document]:
    view, viewer, totals, now_s = request.app[VIEW], request[VIEWER], request.app[TOTALS], request.app[CLOCK]()
    span = asked if (asked := request.query.get("span", "")) in _SPANS else _SPANS[0]
    reading, selection = view.usage(now_s), Selection.read(request.query, viewer)
    days = _days(span, reading)
    yield
    by_queue = yield from totals.of(reading, days, selection, NAMERS[Grouping.QUEUE])
    by_user = yield from totals.of(reading, days, selection, NAMERS[Grouping.USER])

    # A GPU pool that is scaled to zero has still been used.
    used = sorted({name for each in by_queue.values() for name in each if is_gpu(name)})
    resources = list(dict.fromkeys([*used, *shown_resources(request)]))[:_RANKED_MAX]
    resource = asked if (asked := request.query.get("resource", "")) in resources else resources[0]
    coloured = sorted((yield from _largest(by_queue, by_queue, resource, _QUEUES_COLOURED)))
    by_day = yield from totals.of(reading, days, selection, _DayAndQueue(frozenset(coloured)))
    budgets = yield from chosen((yield from budget_rows(view, viewer, now_s)), selection.is_bound_by)
    return {
        "span": span,
        "resource": resource,
        "resources": resources,
        "unit": hourly_unit(resource).name,
        "warnings": warnings_for(view, viewer),
        "total": _hours(resource, sum(each.get(resource, 0) for each in by_queue.values())),
        "days": [iso_date(day) for day in days],
        "series": [
            {"queue": queue, "hours": [_hours(resource, by_day.get((day, queue), {}).get(resource, 0)) for day in days]}
            for queue in (*coloured, "")
        ],
        "queues": (yield from _ranking(request, by_queue, resource)),
        "users": (yield from _ranking(request, by_user, resource)),
        "budgets": (yield from _BUDGETS.page(request, budgets)),
    }


def _days(span: str, reading: Reading) -> range:
    if not span.endswith("d"):
        return days_asked({"month": span}, reading)
    today = day_of(reading.now_s)
    return range(today + 1 - int(span.removesuffix("d")), today + 1)


def _largest(sums: Sums[str], names: Iterable[str], resource: str, count: int) -> Steps[list[str]]:
    largest: list[str] = []
    for some in parts(names):
        using = (name for name in some if sums[name].get(resource))
        largest = heapq.nlargest(count, [*largest, *using], lambda name: sums[name][resource])
        yield
    return largest


def _ranking(request: web.Request, sums: Sums[str], resource: str) -> Steps[Document]:
    using = yield from chosen(sums, lambda name: sums[name].get(resource))
    found = yield from _NAMES.search(request, using)
    largest = yield from _largest(sums, found, resource, _RANKED_MAX)
    rows = [{"name": name, "hours": _hours(resource, sums[name][resource])} for name in largest]
    return {"rows": rows, "more": len(found) - len(rows)}


def _hours(resource: str, amount_s: float) -> float:
    return float(amount_s) / hourly_unit(resource).size / 3600


def _budget(row: BudgetRow) -> Document:
    scale = 1000 if row.resource == CPU else 1  # The row is in core-seconds.
    return {
        "queue": row.queue,
        "user": row.user,
        "resource": row.resource,
        "unit": hourly_unit(row.resource).name,
        "used": _hours(row.resource, scale * row.used_seconds),
        "limit": _hours(row.resource, scale * row.limit_seconds),
        "part": row.part_used,
        "period": row.period,
        "renews": row.renews,
        "goesLast": row.when_spent == "last",
    }


_NAMES = Listing[str](str, {}, "", lambda _: {})
_BUDGETS = Listing[BudgetRow](
    lambda row: f"{row.queue} {row.user}",
    {"queue": lambda row: (row.queue, row.user), "user": lambda row: row.user, "used": lambda row: row.part_used},
    "-used",
    _budget,
)
