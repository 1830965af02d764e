"""Saying why no domain holds a pod set."""

from moorage.fit.cluster import Cluster
from moorage.fit.demand import Demand, could_serve, required_levels
from moorage.fit.table import Integers
from moorage.model.resources import format_amount, is_gpu


def why_no_domain(cluster: Cluster, demand: Demand, count: int, places: Integers) -> str:
    """Empty unless the nodes have enough `places` in all, and no required domain has."""
    for level in required_levels(cluster, demand) if places.sum() >= count else ():
        if (most := int(level.totals(places * level.nodes).max(initial=0))) >= count:
            continue
        for name, amount in demand.request.others:
            free = cluster.table.free(name) * could_serve(cluster, demand)
            if is_gpu(name) and (largest := level.totals(free * level.nodes).max()) < count * amount:
                need, spare, most_spare = (format_amount(name, each) for each in (count * amount, free.sum(), largest))
                supply = f"{spare} GPUs are free, but no {level.title} has more than {most_spare}"
                return f"It needs {need} GPUs together. {supply}."
        return f"It needs {count:,} more pods in one {level.title}, and none has room for more than {most:,}."
    return ""
