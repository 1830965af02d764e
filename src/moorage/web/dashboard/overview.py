"""The state of the scheduler, the first view, and its charts."""

import heapq
from collections import defaultdict
from collections.abc import Hashable

from aiohttp import web

from moorage import version
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.core.viewer import Viewer
from moorage.engine.engine import Engine
from moorage.queues.queue import Queue
from moorage.web.access.audience import VIEWER, for_tenants
from moorage.web.dashboard import pods
from moorage.web.dashboard.listing import PREFIX, Document, shown_resources, view
from moorage.web.dashboard.standing import waiting_pods
from moorage.web.pacing.steps import Steps, parts
from moorage.web.responses import CLOCK, ENGINE, answer
from moorage.web.samples import SAMPLES

_WAITERS_SHOWN = 5
_QUEUES_SHOWN = 6
_POINTS_MAX = 240
_SPANS_S = {"15m": 900, "1h": 3600, "24h": 86400}

routes = web.RouteTableDef()


@routes.get(f"{PREFIX}/status")
@for_tenants
async def _status(request: web.Request) -> web.Response:
    engine = request.app[ENGINE]
    configuration, sees_all = engine.configuration, request[VIEWER].is_administrator
    findings = configuration.findings if sees_all else ()  # They quote the ConfigMaps.
    return answer(
        {
            "now": request.app[CLOCK](),
            "version": version(),
            "schedulers": sorted(configuration.scheduler_names),
            "ready": engine.ready,
            "disagreements": engine.shadow.counts.total() if sees_all and engine.shadow is not None else None,
            "seesAll": sees_all,
            "unseen": list(engine.sync_state.unseen),
            "queuesChecksum": configuration.queues and configuration.queues.checksum,
            "findings": [{"text": str(each), "error": each.is_error} for each in findings],
            "capacity": engine.cluster.table.capacity.named(),
            "resources": shown_resources(request),
        }
    )


@view(routes, "overview")
@for_tenants
def _overview(request: web.Request) -> Steps[Document]:
    engine, viewer = request.app[ENGINE], request[VIEWER]
    waiting, table = (yield from waiting_pods(engine, viewer)), engine.cluster.table
    return {
        "waiting": len(waiting),
        "states": (yield from pods.count_standings(waiting)),
        "waiters": (yield from _waiters(viewer, waiting)),
        "holders": (yield from _holders(engine)),
        "nodes": sum(host.node is not None for host in table.hosts.values()),
        "applications": len(engine.applications.active),
        "used": engine.tree.root.in_use,
        "history": _history(request),
    }


def _holders(engine: Engine) -> Steps[list[Document]]:
    """The top-level queues with the largest share of any resource, in an order that keeps their colours still."""
    capacity = engine.cluster.table.capacity.named()

    def share(queue: Queue) -> float:
        return max((amount / capacity[name] for name, amount in queue.in_use.items() if name in capacity), default=0)

    largest: list[Queue] = []
    for queues in parts(engine.tree.root.children.values()):
        largest = heapq.nlargest(_QUEUES_SHOWN, [*largest, *queues], share)
        yield
    return [{"path": queue.path, "used": queue.in_use} for queue in sorted(largest, key=lambda queue: queue.path)]


def _waiters(viewer: Viewer, waiting: list[PodInfo]) -> Steps[list[Document]]:
    """The applications with the most pods waiting, each with the one that has most to say."""
    groups = defaultdict[Hashable, int](int)
    examples: dict[Hashable, PodInfo] = {}
    for part in parts(waiting):
        for info in part:
            owner = info.application or info.pod.namespace
            groups[owner] += 1
            if owner not in examples or _eloquence(info) > _eloquence(examples[owner]):
                examples[owner] = info
        yield
    largest: list[Hashable] = []
    for owners in parts(groups):
        largest = heapq.nlargest(_WAITERS_SHOWN, [*largest, *owners], groups.__getitem__)
        yield
    return [pods.row(viewer, examples[owner]) | {"count": groups[owner]} for owner in largest]


def _eloquence(info: PodInfo) -> int:
    """A pod that is in line and was refused knows the cause. Those behind a placeholder know only of that."""
    return (info.refusal is not None) + (info.batch is not None)


def _history(request: web.Request) -> Document:
    span = request.query.get("span", "")
    span = span if span in _SPANS_S else next(iter(_SPANS_S))
    samples, since_s = request.app[SAMPLES], request.app[CLOCK]() - _SPANS_S[span]
    kept = [each for each in (samples.by_minute if span == "24h" else samples.recent) if each.at_s >= since_s]
    stride = len(kept) // _POINTS_MAX + 1
    # Each point is the worst of the samples that it stands for, so that thinning hides no spike.
    groups = [kept[start : start + stride] for start in range(0, len(kept), stride)]
    return {
        "span": span,
        "spans": list(_SPANS_S),
        "at": [group[-1].at_s for group in groups],
        "running": [max(each.used.get("pods", 0) for each in group) for group in groups],
        "waiting": [max(each.waiting for each in group) for group in groups],
        "shares": {
            name: [
                round(max(each.used.get(name, 0) / (each.capacity.get(name) or float("inf")) for each in group), 3)
                for group in groups
            ]
            for name in shown_resources(request)[:3]
        },
    }
