"""YuniKorn's event records. They are not Kubernetes Events."""

from aiohttp import web

from moorage.web.events.recorder import EventRecorder
from moorage.web.events.ring import Ring
from moorage.web.events.routes import EventRoutes
from moorage.web.responses import VIEW

_ROUTES = web.AppKey("event routes", EventRoutes)


def install(app: web.Application) -> None:
    view = app[VIEW]
    ring = Ring(view.settings.events_kept)
    view.subscribe(EventRecorder(view, ring).hear)
    routes = app[_ROUTES] = EventRoutes(ring)
    app.add_routes([web.get("/ws/v1/events/batch", routes.batch), web.get("/ws/v1/events/stream", routes.stream)])


def open_streams(app: web.Application) -> list[dict[str, object]]:
    return app[_ROUTES].open_streams
