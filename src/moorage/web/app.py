"""The routes. All of them only read."""

from aiohttp import web

from moorage.engine.view import View
from moorage.web import chargeback, dashboard, events, explain, health, history, metrics, samples, shadow
from moorage.web.access import origins
from moorage.web.access.audience import for_anyone
from moorage.web.access.gate import GATE, Gate
from moorage.web.compression import compressed
from moorage.web.config import config_routes
from moorage.web.conventions import unrouted
from moorage.web.pacing.streaming import READERS, Readers
from moorage.web.responses import CLOCK, STARTED_S, VIEW, Clock, errors_as_json, readiness
from moorage.web.rest import debug
from moorage.web.rest import routes as rest
from moorage.web.tables import routes as tables
from moorage.web.usage import routes as usage

_routes = web.RouteTableDef()


def create_app(view: View, clock: Clock) -> web.Application:
    gate = Gate(view)
    app = web.Application(middlewares=[compressed, errors_as_json, gate.admit, unrouted])
    app[GATE] = gate
    app.on_response_prepare.append(origins.add_headers)
    app[VIEW], app[CLOCK], app[STARTED_S], app[READERS] = view, clock, clock(), Readers()
    app.add_routes(
        [*_routes, *rest.routes, *debug.routes, *config_routes(), *tables.routes, *explain.routes, *shadow.routes]
    )
    for part in (health, events, samples, chargeback, metrics, history, usage, dashboard):
        part.install(app)
    return app


@_routes.get("/healthz")
@for_anyone
async def _alive(_request: web.Request) -> web.Response:
    return web.Response(text="ok\n")


@_routes.get("/readyz")
@for_anyone
async def _ready(request: web.Request) -> web.Response:
    view = request.app[VIEW]
    if not view.unseen_kinds and not view.ready:
        return web.Response(status=503, text="reading the queues, and the groups of the running pods' users\n")
    return readiness(view.unseen_kinds)
