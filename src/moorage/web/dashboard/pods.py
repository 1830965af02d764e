"""Pods: those that wait, those of a node or an application, and a single one."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from aiohttp import web

from moorage.engine.core.pod_info import BOUND, PodInfo
from moorage.engine.core.viewer import Viewer
from moorage.engine.explain.prospects import start_prospect
from moorage.web.access.audience import VIEWER, for_tenants
from moorage.web.dashboard.listing import Document, Listing, clipped, view
from moorage.web.dashboard.standing import standing, waiting_pods, why
from moorage.web.pacing.steps import Steps, chosen, parts
from moorage.web.responses import ENGINE

routes = web.RouteTableDef()


def row(viewer: Viewer, info: PodInfo) -> Document:
    pod, application = info.pod, info.application
    return {
        "uid": pod.uid,
        "namespace": pod.namespace,
        "name": pod.name,
        "state": standing(info),
        "why": why(viewer, info),
        "node": info.node,
        "request": info.request.named(),
        "priority": pod.priority,
        "scheduler": pod.scheduler,
        "placeholder": info.membership.is_placeholder,
        "created": pod.created_s,
        "bound": info.bound_s if info.phase is BOUND else None,
        "application": application and {"namespace": application.namespace, "id": clipped(application.id)},
        "queue": _queue(info),
    }


def _queue(info: PodInfo) -> str:
    return info.application.queue.path if info.application else ""


def _text(viewer: Viewer, info: PodInfo) -> str:
    owner = f"{clipped(info.application.id)} {clipped(info.application.user)}" if info.application else ""
    return f"{info.pod.key} {info.node} {_queue(info)} {owner} {why(viewer, info)}"


def listing_for(viewer: Viewer) -> Listing[PodInfo]:
    orders: dict[str, Callable[[PodInfo], object]] = {
        "name": lambda info: info.pod.name,
        "state": standing,
        "queue": _queue,
        "node": lambda info: info.node,
        "request": lambda info: info.pod.request.cpu,
        "age": lambda info: -info.pod.created_s,
    }
    return Listing[PodInfo](partial(_text, viewer), orders, "-age", partial(row, viewer))


def page_with_estimates(request: web.Request, infos: Iterable[PodInfo]) -> Steps[Document]:
    engine, viewer = request.app[ENGINE], request[VIEWER]

    def with_estimate(info: PodInfo) -> Document:
        return row(viewer, info) | {"estimate": start_prospect(engine, viewer, info)}

    return (yield from replace(listing_for(viewer), row=with_estimate).page(request, infos))


def count_standings(infos: Iterable[PodInfo]) -> Steps[Counter[str]]:
    counts = Counter[str]()
    for part in parts(infos):
        counts.update(map(standing, part))
        yield
    return counts


@view(routes, "waiting")
@for_tenants
def _waiting(request: web.Request) -> Steps[Document]:
    infos = yield from waiting_pods(request.app[ENGINE], request[VIEWER])
    states = yield from count_standings(infos)
    if state := request.query.get("state"):
        infos = yield from chosen(infos, lambda info: standing(info) == state)
    return (yield from page_with_estimates(request, infos)) | {"states": states}


@view(routes, "pod")
@for_tenants
def _pod(request: web.Request) -> Steps[Document]:
    name, namespace = request.query.get("name"), request.query.get("namespace")
    infos = request[VIEWER].pods_of(request.app[ENGINE].pods.values())
    found = yield from chosen(infos, lambda info: info.pod.name == name and info.pod.namespace == namespace)
    return {"pod": row(request[VIEWER], found[-1]) if found else None}
