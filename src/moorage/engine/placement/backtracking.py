"""A depth-first search over members and nodes, for the gangs that the greedy pass cannot place.

It takes the members with the fewest nodes first, and tries their tightest node first. Three things keep it short:
counts end a branch early, a node that has failed speaks for its twins, and no set of placements is tried twice.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np

from moorage.engine.cache.ledger import Ledger
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.core.shortfall import Shortfall
from moorage.engine.placement.alike import Alike
from moorage.engine.placement.effort import Effort
from moorage.fit.choice import Choice
from moorage.fit.demand import count_fitting
from moorage.fit.rule import BlockedError, Filter
from moorage.fit.search import feasible
from moorage.fit.table import Mask
from moorage.model.pod import Pod

NodesLeft = dict[Alike, Mask]  # The nodes that each kind of member could still get. It only shrinks along a branch.


def confined_to(nodes: Mask) -> Filter:
    return Filter.fixed("not being tried", nodes)


class Backtracking:
    """If it fails with effort to spare, there is no placement."""

    def __init__(self, ledger: Ledger, kinds: Sequence[Alike], effort: Effort) -> None:
        self._ledger, self._cluster, self._table = ledger, ledger.cluster, ledger.cluster.table
        self._kinds, self._effort = kinds, effort
        self._choices: dict[PodInfo, Choice] = {}
        self._nodes: dict[Alike, list[str]] = {kind: [] for kind in kinds}
        self._visited = set[tuple[tuple[str, ...], ...]]()
        # Claims, topology, and spread over different sets of nodes tell nodes apart in ways that `_twins` cannot see.
        has_pools = len({kind.pod.node_rules for kind in kinds}) > 1
        self._trusts_twins = not any(
            kind.has_claims or kind.pod.constraints.pod_sets or (has_pools and kind.peers.spread) for kind in kinds
        )

    def run(self, shortfall: Shortfall, reach: NodesLeft) -> dict[PodInfo, Choice] | None:
        self._visited.clear()
        return self._choices if self._extend(shortfall, reach) else None

    def _extend(self, shortfall: Shortfall, reach: NodesLeft) -> bool:
        if not shortfall.count:
            return True
        kinds = [kind for kind in reach if self._left(kind) and shortfall.wants(kind.role)]
        if not self._effort.allows(
            shortfall.count * (1 + len(kinds))
        ):  # Even a branch without a wrong turn is too long.
            return False
        waiting = [kind for kind in kinds if any(map(kind.waits_for, kinds))]
        self._effort.spend(len(kinds))
        reach = {kind: reach[kind] & self._feasible(kind.loner if kind in waiting else kind.pod) for kind in kinds}
        reach = dict(sorted(reach.items(), key=lambda entry: np.count_nonzero(entry[1])))
        for kind, nodes in reach.items():
            if not self._could_fit(shortfall, reach):
                break
            # While the order matters, a node that fails now may yet do later. Otherwise it is struck off for good.
            offers = nodes & self._feasible(kind.pod) if waiting else nodes
            while choice := self._tightest(kind, offers, nodes):
                if self._descend(kind, choice, shortfall, reach):
                    return True
                offers &= ~self._twins(choice.node, reach)
                if not (waiting or self._could_fit(shortfall, reach)):
                    return False
        return False

    def _descend(self, kind: Alike, choice: Choice, shortfall: Shortfall, reach: NodesLeft) -> bool:
        info = self._next_member(kind)
        self._choices[info] = choice
        self._nodes[kind].append(choice.node)
        if (state := tuple(tuple(sorted(nodes)) for nodes in self._nodes.values())) not in self._visited:
            self._visited.add(state)
            with self._ledger.what_if() as statement:
                statement.add(info, choice)
                if self._extend(shortfall.after(kind.role), reach):
                    return True
        self._nodes[kind].pop()
        del self._choices[info]
        return False

    def _tightest(self, kind: Alike, offers: Mask, reach: Mask) -> Choice | None:
        """Reservations and claims show only in a refusal. Each costs much, so the next offer is several times wider."""
        rows, width = np.flatnonzero(offers), 1
        shares = (self._table.free(name)[rows] / amount for name, amount in kind.pod.request.named().items())
        rows = rows[np.argsort(reduce(np.minimum, shares), kind="stable")]
        while len(rows) and self._effort.allows(1):
            offer = np.zeros_like(offers)
            offer[rows[:width]] = True
            if isinstance(verdict := self._effort.find(self._next_member(kind), [confined_to(offer)]), Choice):
                return verdict
            offers &= ~offer
            reach &= ~offer
            rows, width, self._trusts_twins = rows[width:], width * 8, False
        return None

    def _could_fit(self, shortfall: Shortfall, reach: NodesLeft) -> bool:
        """False is certain. It counts places for each kind alone, and then for the first two together, and so on."""
        if not self._effort.allows(shortfall.count):
            return False
        self._effort.spend(len(reach))
        most = {kind: min(self._count(kind, nodes), self._left(kind)) for kind, nodes in reach.items()}
        by_role = Counter[str]()
        for kind, count in most.items():
            by_role[kind.role] += count
        if not shortfall.is_met_by(by_role):
            return False
        spares, kinds, nodes = (
            by_role.total() - shortfall.count,
            list(reach),
            np.zeros(len(self._table.nodes), np.bool_),
        )
        for index, kind in enumerate(kinds):
            nodes |= reach[kind]
            if index and not self._have_room(nodes, {each: most[each] for each in kinds[: index + 1]}, spares):
                return False
        return True

    def _have_room(self, nodes: Mask, counts: Mapping[Alike, int], spares: int) -> bool:
        """For all but `spares` of these members, going by their total and by the least that any of them asks for."""
        places = []
        for name in dict.fromkeys(name for kind in counts for name in kind.pod.request.named()):
            free, amounts = self._table.free(name)[nodes], [kind.pod.request[name] for kind in counts]
            total = sum(amount * count for amount, count in zip(amounts, counts.values(), strict=True))
            if free.sum(dtype=float) < total - spares * max(amounts):
                return False
            if least := min(amounts):
                places.append(free // least)
        return bool(reduce(np.minimum, places).sum() >= sum(counts.values()) - spares)

    def _twins(self, node: str, reach: NodesLeft) -> Mask:
        """The node, and all that the remaining members cannot tell from it."""
        table, row = self._table, self._table.hosts[node].row
        if not self._trusts_twins:
            return table.mask_of([node])
        names = {name for kind in reach for name in kind.pod.request.named()}
        keys = {key for kind in self._kinds for key in kind.topology_keys(table)}
        keys |= {term.topology_key for kind in reach for term in kind.peers.affinity}
        self._effort.spend(1)
        twins = table.everywhere()
        for column in (*reach.values(), *map(table.free, names), *(table.label(key).column for key in keys)):
            twins &= column == column[row]
        return twins

    def _feasible(self, pod: Pod) -> Mask:
        try:
            return feasible(self._table, self._cluster.filters(pod))
        except BlockedError:
            return ~self._table.everywhere()

    def _count(self, kind: Alike, nodes: Mask) -> int:
        return count_fitting(self._cluster, kind.demand, lambda name: self._table.free(name) * nodes)

    def _left(self, kind: Alike) -> int:
        return len(kind.members) - len(self._nodes[kind])

    def _next_member(self, kind: Alike) -> PodInfo:
        return kind.members[len(self._nodes[kind])]
