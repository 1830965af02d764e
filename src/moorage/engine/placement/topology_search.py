"""Placing the members that ask for a topology, one pod set after another.

Alike members get the exact answer of `fit/topology/assignment.py`. For unlike ones, the domains that pass a count are
tried in turn, the narrowest and tightest first.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress

import numpy as np

from moorage.engine.cache.statement import Statement
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.placement.alike import Alike, group_alike
from moorage.engine.placement.backtracking import confined_to
from moorage.engine.placement.effort import Effort, Find
from moorage.engine.placement.finder import NodeFinder
from moorage.fit.choice import Choice
from moorage.fit.claims import claim_filters, device_search
from moorage.fit.demand import places_apart
from moorage.fit.rule import BlockedError
from moorage.fit.search import feasible
from moorage.fit.table import Integers, Mask
from moorage.fit.topology.assignment import assign
from moorage.model.resources import sum_of
from moorage.model.topology import PodSet, rank_of

OpenNodes = Callable[[PodInfo], Mask]  # The nodes that `Find` might give a member, as far as reservations go.


class TopologySearch:
    def __init__(self, finder: NodeFinder, statement: Statement, find: Find, open_nodes: OpenNodes) -> None:
        self.choices: dict[PodInfo, Choice] = {}  # They have been added to the statement.
        self._cluster, self._table = finder.ledger.cluster, finder.ledger.cluster.table
        self._failed_nodes = finder.bind_failures.by_pod
        self._statement, self._find, self._open_nodes = statement, find, open_nodes
        self.effort = Effort(find, len(self._table.nodes))  # Nothing counts until a trial has failed.

    def place(self, members: Sequence[PodInfo]) -> bool:
        by_set = defaultdict[PodSet, list[PodInfo]](list)
        for info in sorted(members, key=lambda info: rank_of(info.pod.labels) or (0, 0)):
            by_set[info.pod.constraints.pod_sets[0]].append(info)
        return all(self._place_set(*each) for each in sorted(by_set.items(), key=lambda each: -len(each[1])))

    def places_for(self, kind: Alike) -> Integers:
        """No node could take more. The rules that another member's arrival could satisfy are left out."""
        cluster, table = self._cluster, self._table
        with suppress(BlockedError):
            nodes = feasible(table, [*cluster.filters(kind.loner), *claim_filters(cluster, kind.pod)])
            counts = np.minimum(places_apart(cluster, kind.demand), device_search(cluster, kind.pod).places())
            counts *= nodes & self._open_nodes(kind.members[0])
            return counts
        return np.zeros(len(table.nodes), np.int64)

    def _place_set(self, pod_set: PodSet, members: list[PodInfo]) -> bool:
        kinds = sorted(group_alike(self._cluster, members), key=lambda kind: -len(kind.members))
        is_simple = len(kinds) == 1 and len(kinds[0].pod.constraints.pod_sets) == 1
        for scope in [self._table.everywhere()] if is_simple else self._scopes(pod_set, kinds):
            savepoint = self._savepoint()
            if all(self._place_kind(kind, scope) for kind in kinds):
                return True
            if not self._roll_back(savepoint):
                break
        return False

    def _scopes(self, pod_set: PodSet, kinds: Sequence[Alike]) -> Iterator[Mask]:
        request, placed = pod_set.request, self._cluster.pod_sets.placed(pod_set)
        hierarchy, counts = self._cluster.network.hierarchy(request), [self.places_for(kind) for kind in kinds]
        widest, usable = hierarchy.depth_of(request.required), np.any(counts, axis=0)
        total = sum_of(info.pod.request for kind in kinds for info in kind.members).named()
        for depth in range(max(widest, hierarchy.depth_of(request.preferred)), widest - 1, -1):
            level = hierarchy.levels[depth]
            room = [level.totals(each * level.nodes) for each in counts]
            tests = [each >= len(kind.members) for each, kind in zip(room, kinds, strict=True)]
            tests += [level.sums(self._table.free(name) * usable) >= total[name] for name in total]
            if depth > widest:
                tests.append(level.totals(placed) == placed.sum())
            domains = np.flatnonzero(np.all(tests, axis=0))
            for domain in domains[room[0][domains].argsort(kind="stable")]:
                yield level.domains == domain

    def _place_kind(self, kind: Alike, scope: Mask) -> bool:
        members: list[PodInfo] = []
        for info in kind.members:
            if members or not self._completes_a_slice(info):
                members.append(info)
            elif not self._place(info, scope):
                return False
        if not members:
            return True
        counts = self.places_for(kind) * scope
        while rows := self._assign(kind, members, counts):
            savepoint, taken, full = self._savepoint(), np.zeros_like(counts), []
            for info, row in zip(members, rows, strict=True):
                if row not in full and self._place(info, self._table.mask_of([self._table.nodes[row].name])):
                    taken[row] += 1
                else:
                    full.append(row)
            if not full:
                return True
            counts[full] = taken[full]  # The count knows nothing of volumes, nor of room that is kept in part.
            if not self._roll_back(savepoint):
                break
        return False

    def _assign(self, kind: Alike, members: Sequence[PodInfo], counts: Integers) -> list[int]:
        """It avoids the nodes where bindings have failed. It also leaves room for the kind's spares, if it can."""
        cluster, own = self._cluster, kind.pod.constraints.pod_sets
        request, count = own[-1].request, len(members)
        hierarchy, placed = cluster.network.hierarchy(request), cluster.pod_sets.placed(own[-1])
        if not (placed.any() or request.required):
            placed = cluster.pod_sets.placed(own[0])
        failed = (node for info in members for node in self._failed_nodes.get(info.pod.uid, ()))
        if (doubtful := self._table.mask_of([*failed, *cluster.suspects.by_node])).any():
            trusted = counts * ~doubtful
            counts = trusted if assign(hierarchy, request, trusted, placed, count) else counts
        waiting = len(batch.pods) if (batch := members[0].batch) else count
        if waiting > len(kind.members) and (rows := assign(hierarchy, request, counts, placed, waiting)):
            counts = np.bincount(rows, minlength=len(counts))
        return assign(hierarchy, request, counts, placed, count)

    def _completes_a_slice(self, info: PodInfo) -> bool:
        return any(each.slice_size and each.nodes is not None for each in self._cluster.pod_sets.confinements(info.pod))

    def _place(self, info: PodInfo, nodes: Mask) -> bool:
        verdict = (self.effort.find if self.effort.steps else self._find)(info, [confined_to(nodes)])
        if isinstance(verdict, Choice):
            self._statement.add(info, verdict)
            self.choices[info] = verdict
        return isinstance(verdict, Choice)

    def _savepoint(self) -> tuple[int, int]:
        return self._statement.savepoint(), len(self.choices)

    def _roll_back(self, savepoint: tuple[int, int]) -> bool:
        """Returns whether there is effort left for another trial."""
        self._statement.roll_back(savepoint[0])
        while len(self.choices) > savepoint[1]:
            self.choices.popitem()
        self.effort.spend(1)
        return self.effort.allows(1)
