"""Prometheus metrics: YuniKorn's under their own names, and `moorage_*`."""

from aiohttp import web

from moorage.web import health
from moorage.web.metrics.exporter import Exporter
from moorage.web.metrics.exposition import CONTENT_TYPE
from moorage.web.responses import ENGINE

EXPORTER = web.AppKey("exporter", Exporter)


def install(app: web.Application) -> None:
    app[EXPORTER] = Exporter(app[ENGINE], lambda: app[health.HEALTH].mismatches)
    app.add_routes([web.get("/ws/v1/metrics", _metrics), web.get("/metrics", _metrics)])


async def _metrics(request: web.Request) -> web.Response:
    return web.Response(body=await request.app[EXPORTER].scrape(), headers={"Content-Type": CONTENT_TYPE})
