"""A shadow's disagreements with the real scheduler."""

from operator import attrgetter

import msgspec
from aiohttp import web

from moorage.engine.view import Disagreement
from moorage.web.dashboard.listing import Document, Listing, clipped, page_route
from moorage.web.pacing.steps import Steps
from moorage.web.shadow import shadow_of, totals

routes = web.RouteTableDef()


def _row(each: Disagreement) -> Document:
    row: Document = msgspec.to_builtins(each)
    return row | {"application": clipped(each.application), "message": clipped(each.message)}


_LISTING = Listing[Disagreement](
    text=lambda each: f"{each.namespace}/{each.pod} {each.application} {each.node} {each.message}",
    orders={"time": attrgetter("time")},
    usual_order="-time",
    row=_row,
)


@page_route(routes, "shadow")
def _disagreements(request: web.Request) -> Steps[Document]:
    shadow, kind = shadow_of(request), request.query.get("kind", "")
    shown = [each for each in shadow.latest if kind in ("", each.kind)]
    return (yield from _LISTING.page(request, shown)) | totals(shadow)
