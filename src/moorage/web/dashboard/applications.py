"""Applications: active, finished and rejected, and one in full."""

from collections import defaultdict

from aiohttp import web

from moorage.engine.facts import Rejection
from moorage.engine.view import BOUND, GangView, PodView, View, Viewer
from moorage.queues.application import Application
from moorage.web.access.audience import VIEWER, for_tenants
from moorage.web.dashboard import earlier, events
from moorage.web.dashboard.listing import Document, Listing, by_use, clipped, page_route
from moorage.web.dashboard.pods import page_with_estimates
from moorage.web.dashboard.standing import count_waiting
from moorage.web.kept import KeptRooms
from moorage.web.pacing.steps import Steps, chosen, parts
from moorage.web.public_ids import names_only
from moorage.web.responses import VIEW
from moorage.web.tables.orders import orders_in_words
from moorage.web.tables.rows import Kept
from moorage.web.usage.question import is_within

_GANGS_SHOWN_MAX = 20
_GROUPS_SHOWN_MAX = 20

routes = web.RouteTableDef()


@page_route(routes, "applications")
@for_tenants
def _applications(request: web.Request) -> Steps[Document]:
    view, query, viewer = request.app[VIEW], request.query, request[VIEWER]
    finished = list(viewer.only((yield from earlier.finished_applications(request))))
    active, rejected = list(viewer.only(view.active_applications)), list(viewer.only(view.rejections))
    counts = {"active": len(active), "finished": len(finished), "rejected": len(rejected)}
    if query.get("tab") == "rejected":
        rejections = yield from chosen(rejected, lambda each: _is_of(request, each))
        return (yield from _REJECTIONS.page(request, rejections)) | {"counts": counts}
    shown = finished if query.get("tab") == "finished" else active
    if path := query.get("queue"):
        shown = yield from chosen(shown, lambda each: is_within(each.queue.path, path))
    if "user" in query or "group" in query:
        shown = yield from chosen(shown, lambda each: _is_of(request, each))
    gangs, waiting = (yield from _gangs(view)), (yield from count_waiting(view, viewer))
    kept = KeptRooms(request)
    listing = Listing[Application](
        lambda each: f"{clipped(each.id)} {each.namespace} {each.queue.path} {clipped(each.user)} {each.state}",
        by_use(request)
        | {
            "name": lambda each: each.id,
            "state": lambda each: each.state,
            "queue": lambda each: each.queue.path,
            "user": lambda each: each.user,
            "waiting": lambda each: waiting[each],
            "age": lambda each: -each.submitted_s,
        },
        "age",
        lambda each: _row(view, viewer, each, gangs[each], kept) | {"waiting": waiting[each]},
    )
    return (yield from listing.page(request, shown)) | {"counts": counts}


@page_route(routes, "application")
@for_tenants
def _application(request: web.Request) -> Steps[Document]:
    view, query, viewer = request.app[VIEW], request.query, request[VIEWER]
    namespace, name = query.get("namespace"), query.get("id")
    known = viewer.only([*(yield from earlier.finished_applications(request)), *view.active_applications])
    namesakes = yield from chosen(known, lambda each: each.namespace == namespace and clipped(each.id) == name)
    if not namesakes:
        return {"application": None}
    # An id can be used again. A link that does not say which run it means gets the latest.
    found = next((each for each in namesakes if str(each.submitted_s) == query.get("submitted")), namesakes[-1])
    infos: list[PodView] = []
    for uids in parts(found.pods):
        infos += viewer.pods_of(filter(None, map(view.pods.get, uids)))
        yield
    ids = yield from names_only(view, viewer)
    details = {
        "publicId": clipped(ids.of(found)),
        "groups": [clipped(group) for group in found.groups[:_GROUPS_SHOWN_MAX]],
    }
    troubles = (yield from events.of_application(request, found)) + (yield from earlier.preemptions_of(request, found))
    document = {
        "pods": (yield from page_with_estimates(request, infos)),
        "events": troubles[: events.SHOWN_MAX],
    }
    gangs = yield from _gangs(view)
    return document | {"application": _row(view, viewer, found, gangs[found], KeptRooms(request)) | details}


def _is_of(request: web.Request, each: Application | Rejection) -> bool:
    user, group = request.query.get("user"), request.query.get("group")
    return user in (None, clipped(each.user)) and (group is None or group in each.groups)


def _gangs(view: View) -> Steps[defaultdict[Application, list[GangView]]]:
    """A PodGroup that spans applications is shown with that of its first member."""
    by_application = defaultdict[Application, list[GangView]](list)
    for part in parts(view.gangs):
        for gang in part:
            first = next(iter(gang.members.values()), None)
            if gang.progress[1] and first is not None and first.application is not None:
                by_application[first.application].append(gang)
        yield
    return by_application


def _row(view: View, viewer: Viewer, application: Application, gangs: list[GangView], kept: KeptRooms) -> Document:
    neediest = sorted(gangs, key=lambda gang: not gang.is_contending)[:_GANGS_SHOWN_MAX]
    return {
        "namespace": application.namespace,
        "id": clipped(application.id),
        "state": application.state,
        "orders": orders_in_words(view, application),
        "queue": application.queue.path,
        "user": clipped(application.user),
        "submitted": application.submitted_s,
        "used": application.in_use,
        "peak": application.peak,
        "preempted": application.preempted,
        "estimate": view.application_estimate(viewer, application),
        "log": application.state_log,
        "gangs": [_gang(gang, view.rival_title(viewer, gang), kept.for_gang.get(gang)) for gang in neediest],
        "placeholders": [
            {"group": clipped(each.task_group), "seen": each.seen, "replaced": each.replaced, "lost": each.timed_out}
            for each in application.placeholders[:_GROUPS_SHOWN_MAX]
        ],
    }


def _gang(gang: GangView, rival: str, kept: Kept | None) -> Document:
    placed, needed = gang.progress
    return {
        "title": clipped(gang.title),
        "minimum": needed,
        "placed": placed,
        "bound": min(len(gang.at.get(BOUND, ())), placed),
        "forming": gang.is_contending,
        "leads": gang.leads,
        "kept": kept,
        "rival": clipped(rival),
    }


_REJECTIONS = Listing[Rejection](
    lambda each: f"{clipped(each.id)} {each.namespace} {clipped(each.user)} {clipped(each.why)}",
    {"name": lambda each: each.id, "user": lambda each: each.user, "age": lambda each: -each.rejected_s},
    "age",
    lambda each: {
        "namespace": each.namespace,
        "id": clipped(each.id),
        "user": clipped(each.user),
        "rejected": each.rejected_s,
        "why": clipped(each.why),
    },
)
