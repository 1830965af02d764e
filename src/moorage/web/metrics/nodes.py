"""How many nodes there are, and how full."""

from moorage.engine.view import View
from moorage.web.metrics.bounds import shown_resources
from moorage.web.metrics.exposition import Family, Text, named_after
from moorage.web.metrics.totals import Totals
from moorage.web.pacing.steps import parts

_NODES = Family("yunikorn_scheduler_node", "gauge", "Nodes: all, cordoned, and removed since the start.")
_USAGE = Family("yunikorn_scheduler_{}_node_usage_total", "gauge", "Nodes by how much of this resource is booked.")
_RANGES = ("[0,10%]", *(f"({low}%,{low + 10}%]" for low in range(10, 100, 10)))


def text(view: View, totals: Totals) -> Text:
    resources = shown_resources(view.capacity.named(), view.capacity)
    usage = {shown: dict.fromkeys(_RANGES, 0) for shown in resources}
    states = {"active": 0, "draining": 0, "failed": 0, "decommissioned": totals.nodes_removed}
    for hosts in parts(view.hosts.values()):
        for host in hosts:
            if host.node is None:
                continue
            states["active"] += 1
            states["draining"] += host.node.cordoned
            for shown, resource in resources.items():
                if whole := host.allocatable[resource]:
                    tenth = (10 * host.used[resource] - 1) // whole
                    usage[shown][_RANGES[max(0, min(tenth, 9))]] += 1
        yield None
    yield _NODES.by("state", states)
    yield from named_after(_USAGE, "resource", "range", list(usage.items()))
