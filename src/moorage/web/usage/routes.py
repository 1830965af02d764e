"""The routes of usage and budgets."""

from collections.abc import Mapping
from functools import lru_cache

from aiohttp import web

from moorage.engine.view import Reading, View, Viewer, date_of
from moorage.model.errors import UserError
from moorage.model.resources import is_gpu
from moorage.web.access.audience import VIEWER, for_tenants
from moorage.web.pacing.steps import Steps, chosen
from moorage.web.pacing.streaming import in_steps
from moorage.web.responses import CLOCK, VIEW, RequestError
from moorage.web.usage.budgets import budget_rows
from moorage.web.usage.question import Selection, days_asked
from moorage.web.usage.rows import BUDGETS_PATH, USAGE_PATH, Grouping, UsageRow, resource_seconds
from moorage.web.usage.totals import TOTALS, Namer, Totals

UNKNOWN_MODEL = "(unknown)"


@lru_cache(maxsize=1024)
def iso_date(day: int) -> str:
    return date_of(day).isoformat()


NAMERS: dict[str, Namer[str]] = {
    Grouping.QUEUE: lambda _, account: account.queue,
    Grouping.USER: lambda _, account: account.user,
    Grouping.NAMESPACE: lambda _, account: account.namespace,
    Grouping.DAY: lambda day, _: iso_date(day),
    Grouping.GPU_MODEL: lambda _, account: account.gpu_model or UNKNOWN_MODEL,
}

_routes = web.RouteTableDef()


def install(app: web.Application) -> None:
    app[TOTALS] = Totals()
    app.add_routes(_routes)


def days_for(query: Mapping[str, str], reading: Reading) -> range:
    try:
        return days_asked(query, reading)
    except UserError as error:
        raise RequestError(400, str(error)) from None


def warnings_for(view: View, viewer: Viewer) -> list[str]:
    problems = view.usage_problems
    if problems and not viewer.is_administrator:  # They quote the API server, and name the scheduler's own objects.
        problems = ["The usage record has a fault; tell your administrator"]
    return problems if view.ready else ["The scheduler is not ready", *problems]


@_routes.get(USAGE_PATH)
@for_tenants
@in_steps
def _usage(request: web.Request) -> Steps[object]:
    """A `Usage`, whose rows are made as they are sent."""
    view, viewer, by = request.app[VIEW], request[VIEWER], request.query.get("by") or Grouping.QUEUE
    if by not in NAMERS:
        raise RequestError(400, f"by must be one of {', '.join(NAMERS)}")
    reading = view.usage(request.app[CLOCK]())
    days = days_for(request.query, reading)
    yield
    sums = yield from request.app[TOTALS].of(reading, days, Selection.read(request.query, viewer), NAMERS[by])

    def row(name: str) -> UsageRow | None:
        # Pods without a GPU have no model either, so the other resources would not add up to anything.
        shown = (each for each in sums[name] if by != Grouping.GPU_MODEL or is_gpu(each))
        seconds = {each: resource_seconds(each, sums[name][each]) for each in shown}
        return UsageRow(name, seconds) if seconds else None

    return {
        "by": by,
        "firstDay": iso_date(days[0]) if days else None,
        "lastDay": iso_date(days[-1]) if days else None,
        "asOf": reading.now_s,
        "warnings": warnings_for(view, viewer),
        "rows": map(row, sorted(sums)),
    }


@_routes.get(BUDGETS_PATH)
@for_tenants
@in_steps
def _budgets(request: web.Request) -> Steps[object]:
    """`Budgets`, likewise."""
    view, viewer, now_s = request.app[VIEW], request[VIEWER], request.app[CLOCK]()
    wanted = Selection.read(request.query, viewer)
    rows = yield from chosen((yield from budget_rows(view, viewer, now_s)), wanted.is_bound_by)
    return {"asOf": int(now_s), "warnings": warnings_for(view, viewer), "rows": iter(rows)}
