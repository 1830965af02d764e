"""Nodes, and how full they are."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from moorage.config.queues.schema import DEFAULT_PARTITION
from moorage.engine.view import PodView, View
from moorage.model.node import Node
from moorage.model.resources import Tally
from moorage.web.pacing.steps import Steps, in_turn, lazily, parts
from moorage.web.public_ids import PublicIds
from moorage.web.rest import pods
from moorage.web.rest.fields import Document, percentages, unless_empty
from moorage.web.sums import all_nodes
from moorage.web.units import wire_amounts

_RACK = "/rack-default"
_BUCKETS = 10


@dataclass(slots=True)
class _Tenants:
    pods: list[PodView] = field(default_factory=list)
    total: Tally = field(default_factory=Tally)


def nodes(view: View, ids: PublicIds) -> Steps[Iterator[object]]:
    by_node = yield from _pods_by_node(view)
    return in_turn(all_nodes(view), lambda shown: _node(view, ids, shown, by_node.pop(shown.name, [])))


def node(view: View, ids: PublicIds, shown: Node) -> Steps[Document]:
    by_node = yield from _pods_by_node(view)
    return (yield from _node(view, ids, shown, by_node[shown.name]))


def utilizations(view: View) -> Steps[Document]:
    by_node = yield from _pods_by_node(view)
    buckets = defaultdict[str, list[list[str]]](lambda: [[] for _ in range(_BUCKETS)])
    for shown in all_nodes(view):
        own, _ = yield from _tenants(shown, by_node.pop(shown.name, []))
        used = wire_amounts(own.total.named())
        for resource, whole in wire_amounts(shown.allocatable.named()).items():
            # A bucket includes its upper bound, and the last one takes the overcommitted.
            bucket = (_BUCKETS * used.get(resource, 0) - 1) // whole
            buckets[resource][max(0, min(bucket, _BUCKETS - 1))].append(shown.name)
        yield
    spreads = [(resource, buckets[resource]) for resource in sorted(buckets)]
    always = {"clusterId": view.settings.cluster_id, "partition": DEFAULT_PARTITION}
    return always | unless_empty(utilizations=lazily(spreads, lambda each: _spread(*each)))


def _spread(resource: str, buckets: list[list[str]]) -> Document:
    width = 100 // _BUCKETS
    documents = [
        unless_empty(bucketName=f"{width * number}-{width * (number + 1)}%", numOfNodes=len(names), nodeNames=names)
        for number, names in enumerate(buckets)
    ]
    return {"type": resource, "utilization": documents}


def _pods_by_node(view: View) -> Steps[defaultdict[str, list[PodView]]]:
    by_node = defaultdict[str, list[PodView]](list)
    for part in parts(view.pods.values()):
        for info in part:
            by_node[info.node].append(info)
        yield
    return by_node


def _tenants(shown: Node, infos: list[PodView]) -> Steps[tuple[_Tenants, _Tenants]]:
    """Those that a queue pays for, and the others. Sums are taken from the very pods that are listed, so they agree."""
    own, foreign = _Tenants(), _Tenants()
    for part in parts(infos):
        for info in part:
            if info.node == shown.name and pods.is_allocated(info):
                tenants = foreign if info.application is None else own
                tenants.pods.append(info)
                tenants.total.add(info.pod.request)
        yield
    return own, foreign


def _node(view: View, ids: PublicIds, shown: Node, infos: list[PodView]) -> Steps[Document]:
    own, foreign = yield from _tenants(shown, infos)
    capacity, allocated, available = shown.allocatable.named(), own.total.named(), Tally()
    available.add(shown.allocatable)
    for tenants in (own, foreign):
        available.add(tenants.total.total(), -1)
    viewer = ids.viewer
    awaited = [owner.pod for owner in view.reserved_for(shown.name)]
    always = {"nodeID": shown.name, "schedulable": not shown.cordoned, "isReserved": bool(awaited)}
    return always | unless_empty(
        hostName=shown.name,
        rackName=_RACK,
        attributes={
            "si.io/hostname": shown.name,
            "si.io/rackname": _RACK,
            "si/node-partition": f"[{view.settings.cluster_id}]{DEFAULT_PARTITION}",
        },
        capacity=wire_amounts(capacity),
        allocated=wire_amounts(allocated),
        occupied=wire_amounts(foreign.total.named()),
        available=wire_amounts(dict.fromkeys(capacity, 0) | available.named()),
        utilized=percentages(allocated, capacity),
        allocations=lazily(list(viewer.pods_of(own.pods)), partial(pods.allocation, view, ids)),
        foreignAllocations=lazily(list(viewer.pods_of(foreign.pods)), pods.foreign_allocation),
        reservations=[pod.uid for pod in viewer.only(awaited)],
    )
