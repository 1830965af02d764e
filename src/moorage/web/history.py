"""The job history's route, health check and metrics."""

from functools import partial
from http import HTTPStatus

from aiohttp import web

from moorage.history.keeper import Keeper
from moorage.history.location import HistoryError
from moorage.history.query import PATH, Query
from moorage.model.errors import UserError
from moorage.web.access.audience import VIEWER, for_tenants
from moorage.web.health import HEALTH, Check
from moorage.web.metrics import EXPORTER
from moorage.web.metrics.exposition import Family, Text
from moorage.web.responses import CLOCK, RequestError, answer

KEEPER = web.AppKey("history", Keeper)

_FAILING = Family("moorage_history_failing", "gauge", "1 while jobs cannot be written to the history's database.")
_BACKLOG = Family("moorage_history_backlog", "gauge", "Changes to pods and nodes that wait to be written.")
_DROPPED = Family("moorage_history_dropped_pods_total", "counter", "Pods whose end found no room in the backlog.")


def install(app: web.Application) -> None:
    app.router.add_get(PATH, _history)
    app[EXPORTER].others.append(partial(_metrics, app))


def attach(app: web.Application, keeper: Keeper) -> None:
    app[KEEPER] = keeper
    description = "Jobs are being written to the history's database"
    app[HEALTH].others.append(Check("Job history", description, lambda: [keeper.trouble] if keeper.trouble else []))


def _metrics(app: web.Application) -> Text:
    keeper = app.get(KEEPER)
    yield _FAILING.only(bool(keeper and keeper.trouble))
    yield _BACKLOG.only(keeper.backlog if keeper else 0)
    yield _DROPPED.only(keeper.recorder.dropped_pods if keeper else 0)


@for_tenants
async def _history(request: web.Request) -> web.Response:
    viewer = request[VIEWER]
    if (keeper := request.app.get(KEEPER)) is None:
        raise RequestError(400, "this scheduler keeps no history; start it with --history, or set history.secret")
    try:
        page = await keeper.find(Query.read(request.query, request.app[CLOCK](), viewer.namespaces))
    except HistoryError as error:  # Where the database is, and as whom the scheduler signs in, is no tenant's concern.
        cause = str(error) if viewer.is_administrator else "the history cannot be read now; tell your administrator"
        raise RequestError(HTTPStatus.SERVICE_UNAVAILABLE, cause) from None
    except UserError as error:
        raise RequestError(400, str(error)) from None
    return answer(page)
