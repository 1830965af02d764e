"""The routes. All of them only read."""

from urllib.parse import unquote

from aiohttp import web

from moorage.config.queues.schema import QUEUE_NAME
from moorage.engine.engine import Engine
from moorage.web import chargeback, dashboard, documents, events, explain, health, metrics, samples
from moorage.web.config import config_routes
from moorage.web.responses import CLOCK, ENGINE, Clock, RequestError, answer, errors_as_json

_ACTIVE_STATUSES = ("new", "accepted", "running", "completing", "failing", "resuming")

_routes = web.RouteTableDef()


def create_app(engine: Engine, clock: Clock) -> web.Application:
    app = web.Application(middlewares=[errors_as_json])
    app[ENGINE] = engine
    app.add_routes([*_routes, *explain.routes])
    app[CLOCK] = clock
    app.add_routes(config_routes())
    for part in (health, events, samples, chargeback, metrics, dashboard):
        part.install(app)
    return app


@_routes.get("/healthz")
async def _alive(_request: web.Request) -> web.Response:
    return web.Response(text="ok\n")


@_routes.get("/readyz")
async def _ready(request: web.Request) -> web.Response:
    engine = request.app[ENGINE]
    if unseen := engine.sight.unseen:
        return web.Response(status=503, text=f"waiting for the API server to list or watch: {', '.join(unseen)}\n")
    if not engine.ready:
        return web.Response(status=503, text="reading the queues, and the groups of the running pods' users\n")
    return web.Response(text="ok\n")


@_routes.get("/ws/v1/partition/{partition}/queues")
async def _queues(request: web.Request) -> web.Response:
    engine = _partition(request)
    return answer(documents.queue(engine, engine.tree.root, subtree=True) | {"partition": documents.PARTITION})


@_routes.get("/ws/v1/partition/{partition}/queue/{queue:[^/]+}")  # The default pattern leaves braces out.
async def _queue(request: web.Request) -> web.Response:
    engine, path = _partition(request), unquote(request.match_info["queue"])
    if not all(QUEUE_NAME.fullmatch(name) for name in path.split(".")):
        raise RequestError(400, "invalid queue name: each part must be 1 to 64 of a-z A-Z 0-9 _ : # / @ -")
    if (queue := engine.tree.find(path)) is None:
        raise RequestError(404, "Queue not found")
    return answer(documents.queue(engine, queue, subtree="subtree" in request.query))


@_routes.get("/ws/v1/partition/{partition}/applications/{state}")
async def _applications(request: web.Request) -> web.Response:
    engine, status = _partition(request), request.query.get("status", "").lower()
    match request.match_info["state"].lower():
        case "active" if status and status not in _ACTIVE_STATUSES:
            raise RequestError(400, f"Only following active statuses are allowed: {','.join(_ACTIVE_STATUSES)}")
        case "active":
            ids = documents.public_ids(engine.applications.active.values())
            chosen = {each: id_ for each, id_ in ids.items() if status in ("", each.state.lower())}
        case "completed":
            chosen = {each: each.id for each in engine.applications.completed}
        case "rejected":
            return answer([documents.rejection(each) for each in engine.applications.rejected])
        case _:
            raise RequestError(400, "Only following application states are allowed: active, rejected, completed")
    return answer([documents.application(engine, each, id_) for each, id_ in chosen.items()])


def _partition(request: web.Request) -> Engine:
    if request.match_info["partition"] != documents.PARTITION:
        raise RequestError(404, "Partition not found")
    return request.app[ENGINE]
