"""The rule that keeps a pod in the domain of its pod set, and of its slice.

It goes by the pods that hold nodes. So a replaced member, a preemptor and a gang that a restart has cut in two all
keep to their domain with nothing stored.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from moorage.fit.changes import NODES, Changes
from moorage.fit.node_counts import NodeCountsByKey
from moorage.fit.rule import Filter, Rule
from moorage.fit.table import Integers, Mask, NodeTable
from moorage.fit.topology.hierarchy import Level
from moorage.fit.topology.network import Network
from moorage.model.counts import Counts, Groups
from moorage.model.pod import Pod
from moorage.model.topology import PodSet, Slicing, rank_of


class _Slice(NamedTuple):
    pod_set: PodSet
    slicing: Slicing
    number: tuple[int, int]


class Confinement(NamedTuple):
    """One domain of this level must hold the pod's set, or else its slice."""

    pod_set: PodSet
    level: Level
    slice_size: int  # Zero for the whole set.
    nodes: Mask | None  # Of the domain. None while the pod would be the first, and so choose it.


class PodSets(Rule):
    def __init__(self, table: NodeTable, changes: Changes, network: Network) -> None:
        self.waiting = Counts[PodSet]()
        self._table, self._changes, self._network = table, changes, network
        self._placed = NodeCountsByKey[PodSet](table, changes)
        self._slices = Groups[_Slice, str]()  # The nodes of the pods that have a rank.

    def count(self, pod: Pod, node: str, sign: int) -> None:
        """Pods that are being deleted may be of an earlier run, which must not tie the next to its domain."""
        for pod_set in () if pod.deleting else pod.constraints.pod_sets:
            self._placed.add(pod_set, node, sign)
            self._changes.publish(pod_set)
            for each in _slices_of(pod, pod_set).values():
                self._slices.add(each, node, sign)

    def placed(self, pod_set: PodSet) -> Integers:
        """How many of its pods each node has."""
        counts = self._placed.get(pod_set)
        return counts.column if counts else np.zeros(len(self._table.nodes), np.int64)

    def signature_of(self, pod: Pod) -> Hashable:
        """A pod's rank matters only once its slice has begun."""
        slices = (each for pod_set in pod.constraints.pod_sets for each in _slices_of(pod, pod_set).values())
        return tuple(each for each in slices if each in self._slices)

    def filters(self, pod: Pod) -> Sequence[Filter]:
        filters = []
        for pod_set, level, slice_size, nodes in self.confinements(pod):
            filters.append(Filter.fixed(f"in no {level.title}", level.nodes, (NODES,)))
            if nodes is not None:
                obstacle = f"outside the {level.title} of the other pods of its {'slice' if slice_size else 'job'}"
                filters.append(Filter.fixed(obstacle, nodes, (pod_set, NODES)))
        return filters

    def confinements(self, pod: Pod) -> Iterator[Confinement]:
        """The widest first."""
        for pod_set in pod.constraints.pod_sets:
            request, ranked = pod_set.request, _slices_of(pod, pod_set)
            hierarchy, placed = self._network.hierarchy(request), self.placed(pod_set)
            if request.required is not None:
                level = hierarchy.level(request.required)
                yield Confinement(pod_set, level, 0, _fullest_domain(level, placed))
            for slicing in (each for each in request.slicings if each.is_required):
                level = hierarchy.level(slicing.level)
                if ranked:
                    peers = self._slices.get(ranked[slicing])
                    nodes = _fullest_domain(level, self._table.mask_of(peers)) if peers else None
                else:
                    is_begun = level.totals(placed * level.nodes) % slicing.size > 0
                    nodes = is_begun.take(level.domains) if is_begun.any() else None
                yield Confinement(pod_set, level, slicing.size, nodes)

    def audit(self, residents: Sequence[tuple[Pod, str]]) -> Iterable[str]:
        uses = [(pod, each, node) for pod, node in residents if not pod.deleting for each in pod.constraints.pod_sets]
        ranked = Counter((each, node) for pod, pod_set, node in uses for each in _slices_of(pod, pod_set).values())
        kept = {(each, node): count for each, nodes in self._slices.items() for node, count in nodes.items()}
        if self._placed.differ_from((pod_set, node) for _, pod_set, node in uses) or kept != ranked:
            yield "the nodes of pod sets are not those of their pods"


def _slices_of(pod: Pod, pod_set: PodSet) -> dict[Slicing, _Slice]:
    """Empty unless the pod has a rank. A placeholder has none, so neither has any pod that replaces one."""
    slicings = pod_set.request.slicings
    if not slicings or pod.annotations.task_group_name or (rank := rank_of(pod.labels)) is None:
        return {}
    return {each: _Slice(pod_set, each, (rank[0], rank[1] // each.size)) for each in slicings if each.is_required}


def _fullest_domain(level: Level, placed: Integers | Mask) -> Mask | None:
    """Pods lie in several only if labels have changed, or another scheduler has placed them."""
    counts = level.totals(placed * level.nodes)
    return level.domains == counts.argmax() if counts.any() else None
