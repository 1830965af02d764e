"""What a shadow has made of the real scheduler's decisions."""

from aiohttp import web

from moorage.engine.actions.shadow import Matter, Shadow
from moorage.web.responses import ENGINE, RequestError, answer

routes = web.RouteTableDef()


@routes.get("/api/v1/shadow")
async def _report(request: web.Request) -> web.Response:
    shadow = shadow_of(request)
    return answer(totals(shadow) | {"disagreements": list(reversed(shadow.latest))})


def shadow_of(request: web.Request) -> Shadow:
    if (shadow := request.app[ENGINE].shadow) is None:
        raise RequestError(404, "This scheduler is no shadow. Start one with --shadow.")
    return shadow


def totals(shadow: Shadow) -> dict[str, object]:
    return {
        "bindingsJudged": shadow.bindings,
        "queuesComparedAt": shadow.queues_compared_s,
        "counts": {matter: shadow.counts[matter] for matter in Matter},
    }
