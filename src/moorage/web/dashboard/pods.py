"""Pods: those that wait, those of a node or an application, and a single one."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from aiohttp import web

from moorage.engine.explain.prospects import start_prospect
from moorage.engine.explain.viewer import Viewer
from moorage.engine.record import BOUND, Record
from moorage.web.access.audience import VIEWER, for_tenants
from moorage.web.dashboard.listing import Document, Listing, clipped, view
from moorage.web.dashboard.standing import standing, waiting_pods, why
from moorage.web.pacing.steps import Steps, chosen, parts
from moorage.web.responses import ENGINE

routes = web.RouteTableDef()


def row(viewer: Viewer, record: Record) -> Document:
    pod, application = record.pod, record.application
    return {
        "uid": pod.uid,
        "namespace": pod.namespace,
        "name": pod.name,
        "state": standing(record),
        "why": why(viewer, record),
        "node": record.node,
        "request": record.request.named(),
        "priority": pod.priority,
        "scheduler": pod.scheduler,
        "placeholder": record.part.is_placeholder,
        "created": pod.created_s,
        "bound": record.bound_s if record.phase is BOUND else None,
        "application": application and {"namespace": application.namespace, "id": clipped(application.id)},
        "queue": _queue(record),
    }


def _queue(record: Record) -> str:
    return record.application.queue.path if record.application else ""


def _text(viewer: Viewer, record: Record) -> str:
    owner = f"{clipped(record.application.id)} {clipped(record.application.user)}" if record.application else ""
    return f"{record.pod.key} {record.node} {_queue(record)} {owner} {why(viewer, record)}"


def listing_for(viewer: Viewer) -> Listing[Record]:
    orders: dict[str, Callable[[Record], object]] = {
        "name": lambda record: record.pod.name,
        "state": standing,
        "queue": _queue,
        "node": lambda record: record.node,
        "request": lambda record: record.pod.request.cpu,
        "age": lambda record: -record.pod.created_s,
    }
    return Listing[Record](partial(_text, viewer), orders, "-age", partial(row, viewer))


def page_with_estimates(request: web.Request, records: Iterable[Record]) -> Steps[Document]:
    engine, viewer = request.app[ENGINE], request[VIEWER]

    def with_estimate(record: Record) -> Document:
        return row(viewer, record) | {"estimate": start_prospect(engine, viewer, record)}

    return (yield from replace(listing_for(viewer), row=with_estimate).page(request, records))


def count_standings(records: Iterable[Record]) -> Steps[Counter[str]]:
    counts = Counter[str]()
    for part in parts(records):
        counts.update(map(standing, part))
        yield
    return counts


@view(routes, "waiting")
@for_tenants
def _waiting(request: web.Request) -> Steps[Document]:
    records = yield from waiting_pods(request.app[ENGINE], request[VIEWER])
    states = yield from count_standings(records)
    if state := request.query.get("state"):
        records = yield from chosen(records, lambda record: standing(record) == state)
    return (yield from page_with_estimates(request, records)) | {"states": states}


@view(routes, "pod")
@for_tenants
def _pod(request: web.Request) -> Steps[Document]:
    name, namespace = request.query.get("name"), request.query.get("namespace")
    records = request[VIEWER].records(request.app[ENGINE].records.values())
    found = yield from chosen(records, lambda record: record.pod.name == name and record.pod.namespace == namespace)
    return {"pod": row(request[VIEWER], found[-1]) if found else None}
