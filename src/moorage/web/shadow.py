"""What a shadow has made of the real scheduler's decisions."""

from aiohttp import web

from moorage.engine.view import Matter, ShadowView
from moorage.web.responses import VIEW, RequestError, answer

routes = web.RouteTableDef()


@routes.get("/api/v1/shadow")
async def _report(request: web.Request) -> web.Response:
    shadow = shadow_of(request)
    return answer(totals(shadow) | {"disagreements": list(reversed(shadow.latest))})


def shadow_of(request: web.Request) -> ShadowView:
    if (shadow := request.app[VIEW].shadow) is None:
        raise RequestError(404, "This scheduler is no shadow. Start one with --shadow.")
    return shadow


def totals(shadow: ShadowView) -> dict[str, object]:
    return {
        "bindingsJudged": shadow.bindings,
        "queuesComparedAt": shadow.queues_compared_s,
        "counts": {matter: shadow.counts.get(matter, 0) for matter in Matter},
    }
