"""Prometheus metrics: YuniKorn's under their own names, and `moorage_*`."""

from aiohttp import web

from moorage.config.queues.schema import RuleName, RuleSpec
from moorage.web import health
from moorage.web.access.audience import for_anyone
from moorage.web.access.gate import GATE
from moorage.web.metrics.exporter import Exporter
from moorage.web.metrics.exposition import CONTENT_TYPE
from moorage.web.responses import CLOCK, VIEW

EXPORTER = web.AppKey("exporter", Exporter)


def install(app: web.Application) -> None:
    app[EXPORTER] = Exporter(app[VIEW], lambda: app[health.HEALTH].mismatches, app[CLOCK])
    app.add_routes([web.get("/ws/v1/metrics", _metrics), web.get("/metrics", _metrics)])


@for_anyone
async def _metrics(request: web.Request) -> web.Response:
    config = request.app[VIEW].queue_config
    may_name_users = config is not None and any(map(_names_queues_after_users, config.rules))
    is_known = not may_name_users or await request.app[GATE].knows(request)
    body = await request.app[EXPORTER].scrape(with_dynamic_queues=is_known)
    return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE})


def _names_queues_after_users(rule: RuleSpec) -> bool:
    is_by_user = rule.name is RuleName.USER and rule.create
    return is_by_user or (rule.parent is not None and _names_queues_after_users(rule.parent))
