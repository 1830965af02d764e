"""Pods: those that wait, those of a node or an application, and a single one."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from aiohttp import web

from moorage.engine.record import BOUND, Record
from moorage.web.dashboard.listing import PREFIX, Document, Listing, clipped, in_chunks, those
from moorage.web.dashboard.standing import standing, waiting_pods, why
from moorage.web.responses import ENGINE, answer

routes = web.RouteTableDef()


def row(record: Record) -> Document:
    pod, application = record.pod, record.application
    return {
        "uid": pod.uid,
        "namespace": pod.namespace,
        "name": pod.name,
        "state": standing(record),
        "why": why(record),
        "node": record.node,
        "request": pod.request.named(),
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


def _text(record: Record) -> str:
    owner = f"{clipped(record.application.id)} {clipped(record.application.user)}" if record.application else ""
    return f"{record.pod.key} {record.node} {_queue(record)} {owner} {why(record)}"


PODS = Listing[Record](
    _text,
    {
        "name": lambda record: record.pod.name,
        "state": standing,
        "queue": _queue,
        "node": lambda record: record.node,
        "request": lambda record: record.pod.request.cpu,
        "age": lambda record: -record.pod.created_s,
    },
    "-age",
    row,
)


async def page_with_estimates(request: web.Request, records: Iterable[Record]) -> Document:
    estimates = request.app[ENGINE].placer.backfill.estimates
    listing = replace(PODS, row=lambda record: row(record) | {"estimate": estimates.of(record)})
    return await listing.page(request, records)


async def count_standings(records: Iterable[Record]) -> Counter[str]:
    counts = Counter[str]()
    async for chunk in in_chunks(records):
        counts.update(map(standing, chunk))
    return counts


@routes.get(f"{PREFIX}/waiting")
async def _waiting(request: web.Request) -> web.Response:
    records = await waiting_pods(request.app[ENGINE])
    states = await count_standings(records)
    if state := request.query.get("state"):
        records = await those(records, lambda record: standing(record) == state)
    return answer(await page_with_estimates(request, records) | {"states": states})


@routes.get(f"{PREFIX}/pod")
async def _pod(request: web.Request) -> web.Response:
    name, namespace = request.query.get("name"), request.query.get("namespace")
    records = request.app[ENGINE].records.values()
    found = await those(records, lambda record: record.pod.name == name and record.pod.namespace == namespace)
    return answer({"pod": row(found[-1]) if found else None})
