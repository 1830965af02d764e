"""Applications: active, finished and rejected, and one in full."""

from collections import defaultdict

from aiohttp import web

from moorage.engine.core.gang import Gang
from moorage.engine.core.pod_info import BOUND, PodInfo
from moorage.engine.core.viewer import Viewer
from moorage.engine.engine import Engine
from moorage.engine.facts import Rejection
from moorage.queues.application import Application
from moorage.web.access.audience import VIEWER, for_tenants
from moorage.web.dashboard import events
from moorage.web.dashboard.listing import Document, Listing, by_use, clipped, view
from moorage.web.dashboard.pods import page_with_estimates
from moorage.web.estimates import estimate_of
from moorage.web.pacing.steps import Steps, chosen, parts
from moorage.web.public_ids import names_only
from moorage.web.responses import ENGINE

_GANGS_SHOWN_MAX = 20
_GROUPS_SHOWN_MAX = 20

routes = web.RouteTableDef()


@view(routes, "applications")
@for_tenants
def _applications(request: web.Request) -> Steps[Document]:
    engine, query, viewer = request.app[ENGINE], request.query, request[VIEWER]
    book = engine.applications
    active, finished = list(viewer.only(book.active.values())), list(viewer.only(book.completed))
    rejected = list(viewer.only(book.rejected))
    counts = {"active": len(active), "finished": len(finished), "rejected": len(rejected)}
    if query.get("tab") == "rejected":
        rejections = yield from chosen(rejected, lambda each: _is_of(request, each))
        return (yield from _REJECTIONS.page(request, rejections)) | {"counts": counts}
    shown = finished if query.get("tab") == "finished" else active
    if path := query.get("queue"):
        shown = yield from chosen(shown, lambda each: f"{each.queue.path}.".startswith(f"{path}."))
    if "user" in query or "group" in query:
        shown = yield from chosen(shown, lambda each: _is_of(request, each))
    gangs = yield from _gangs(engine)
    listing = Listing[Application](
        lambda each: f"{clipped(each.id)} {each.namespace} {each.queue.path} {clipped(each.user)} {each.state}",
        by_use(request)
        | {
            "name": lambda each: each.id,
            "state": lambda each: each.state,
            "queue": lambda each: each.queue.path,
            "user": lambda each: each.user,
            "waiting": lambda each: each.pending.pods,
            "age": lambda each: -each.submitted_s,
        },
        "age",
        lambda each: _row(engine, viewer, each, gangs[each]),
    )
    return (yield from listing.page(request, shown)) | {"counts": counts}


@view(routes, "application")
@for_tenants
def _application(request: web.Request) -> Steps[Document]:
    engine, query, viewer = request.app[ENGINE], request.query, request[VIEWER]
    namespace, name = query.get("namespace"), query.get("id")
    known = viewer.only([*engine.applications.completed, *engine.applications.active.values()])
    namesakes = yield from chosen(known, lambda each: each.namespace == namespace and clipped(each.id) == name)
    if not namesakes:
        return {"application": None}
    # An id can be used again. A link that does not say which run it means gets the latest.
    found = next((each for each in namesakes if str(each.submitted_s) == query.get("submitted")), namesakes[-1])
    infos: list[PodInfo] = []
    for uids in parts(found.pods):
        infos += viewer.pods_of(filter(None, map(engine.pods.get, uids)))
        yield
    ids = yield from names_only(engine, viewer)
    details = {
        "publicId": clipped(ids.of(found)),
        "groups": [clipped(group) for group in found.groups[:_GROUPS_SHOWN_MAX]],
    }
    document = {
        "pods": (yield from page_with_estimates(request, infos)),
        "events": (yield from events.of_application(request, found)),
    }
    return document | {"application": _row(engine, viewer, found, (yield from _gangs(engine))[found]) | details}


def _is_of(request: web.Request, each: Application | Rejection) -> bool:
    user, group = request.query.get("user"), request.query.get("group")
    return user in (None, clipped(each.user)) and (group is None or group in each.groups)


def _gangs(engine: Engine) -> Steps[defaultdict[Application, list[Gang]]]:
    """A PodGroup that spans applications is shown with that of its first member."""
    by_application = defaultdict[Application, list[Gang]](list)
    for part in parts(engine.gangs):
        for gang in part:
            first = next(iter(gang.members.values()), None)
            if gang.minimum and first is not None and first.application is not None:
                by_application[first.application].append(gang)
        yield
    return by_application


def _row(engine: Engine, viewer: Viewer, application: Application, gangs: list[Gang]) -> Document:
    neediest = sorted(gangs, key=lambda gang: not gang.is_contending)[:_GANGS_SHOWN_MAX]
    return {
        "namespace": application.namespace,
        "id": clipped(application.id),
        "state": application.state,
        "queue": application.queue.path,
        "user": clipped(application.user),
        "submitted": application.submitted_s,
        "used": application.in_use,
        "peak": application.peak,
        "waiting": application.pending.pods,
        "estimate": estimate_of(engine, viewer, application),
        "log": application.state_log,
        "gangs": [_gang(viewer, gang, engine.gangs.rival_of(gang)) for gang in neediest],
        "placeholders": [
            {"group": clipped(each.task_group), "seen": each.seen, "replaced": each.replaced, "lost": each.timed_out}
            for each in application.placeholders[:_GROUPS_SHOWN_MAX]
        ],
    }


def _gang(viewer: Viewer, gang: Gang, rival: Gang | None) -> Document:
    seated = max(gang.minimum - gang.missing, 0)
    return {
        "title": clipped(gang.title),
        "minimum": gang.minimum,
        "seated": seated,
        "bound": min(len(gang.at.get(BOUND, ())), seated),
        "forming": gang.is_contending,
        "leads": gang.leads,
        "planned": gang.has_plan,
        "rival": clipped(viewer.gang_title(rival)) if rival else "",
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
