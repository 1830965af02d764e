"""The order of nodes for one pod of a pod set. It serves the pods that are placed singly, such as a gang's spares."""

import numpy as np

from moorage.fit.cluster import Cluster
from moorage.fit.demand import demand_of, places
from moorage.fit.table import Integers, Mask
from moorage.model.pod import Pod


def closeness(cluster: Cluster, pod: Pod, feasible: Mask) -> Integers:
    """For each node, how many levels it shares with the best one.

    At each level the best domain has pods of the set already. Failing that it is the tightest that holds all the pods
    that wait, or else the roomiest. A set that may grow cannot leave a required domain later, so it takes the roomiest.
    """
    pod_sets, own = cluster.pod_sets, pod.constraints.pod_sets
    hierarchy, waiting = cluster.network.hierarchy(own[-1].request), pod_sets.waiting[own[-1]]
    room = np.maximum(places(cluster, demand_of(pod), cluster.table.free), 1) * feasible
    for pod_set, level, slice_size, nodes in pod_sets.confinements(pod):
        if nodes is None:
            totals, wanted = level.totals(room), slice_size or pod_sets.waiting[pod_set]
            least = totals.max() if pod_set.may_grow and not slice_size else min(wanted, totals.max())
            room = room * (totals >= least).take(level.domains)
    shared, placed = np.zeros(len(feasible), np.int64), [pod_sets.placed(each) for each in own]
    for level in hierarchy.levels[1:]:
        totals = level.totals(room)
        domains = np.flatnonzero(totals)
        totals, is_known = totals[domains], level.totals(level.nodes)[domains] > 0
        strangers = (level.totals(each)[domains] == 0 for each in placed)
        best = domains[
            np.lexsort((np.where(totals < waiting, -totals, totals), totals < waiting, ~is_known, *strangers))[0]
        ]
        is_inside = level.domains == best
        room, shared = room * is_inside, shared + is_inside
    return shared
