"""The network as a tree. A domain is a path, so racks of one name in two blocks are two racks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from moorage.fit.table import Integers, Mask, Scores
from moorage.model.topology import LevelName

HOSTNAME = "kubernetes.io/hostname"


@dataclass(frozen=True, slots=True)
class Level:
    title: str
    domains: Integers  # Of each node. They are numbered in the order of the tree.
    parents: Integers  # Of each domain, in the level above.
    nodes: Mask  # Those that really are in a domain. The others share one for each parent.

    def totals(self, column: Integers | Mask) -> Integers:
        return self.sums(column).astype(np.int64)

    def sums(self, column: Integers | Mask | Scores) -> Scores:
        """The whole cluster is a domain even when it has no nodes."""
        return np.bincount(self.domains, column, len(self.parents)).astype(np.float64, copy=False)


@dataclass(frozen=True, slots=True)
class Tier:
    """What a level is made from."""

    title: str
    number: int  # As Volcano counts, upwards.
    values: Integers  # A code for each node, no higher than the number of nodes.
    nodes: Mask


class Hierarchy:
    """Depth 0 is the whole cluster, and the last level has a domain for each node."""

    def __init__(self, tiers: Iterable[Tier], node_count: int) -> None:
        """The widest tier comes first."""
        everywhere = np.ones(node_count, np.bool_)
        self.levels = [Level("cluster", np.zeros(node_count, np.int64), np.zeros(1, np.int64), everywhere)]
        self._tiers = list(tiers)
        for tier in (*self._tiers, Tier(HOSTNAME, 0, np.arange(node_count), everywhere)):
            above = self.levels[-1].domains
            _, firsts, domains = np.unique(
                above * (node_count + 1) + tier.values, return_index=True, return_inverse=True
            )
            self.levels.append(Level(tier.title, domains, above[firsts], tier.nodes))

    def depth_of(self, name: LevelName | None) -> int:
        """Zero if there is no such level. A number means the highest tier that is no higher."""
        if name == HOSTNAME:
            return len(self.levels) - 1
        for depth, tier in enumerate(self._tiers, 1):
            if tier.number <= name if isinstance(name, int) else tier.title == name:
                return depth
        return 0

    def level(self, name: LevelName) -> Level:
        """One that does not exist has no nodes."""
        if depth := self.depth_of(name):
            return self.levels[depth]
        whole = self.levels[0]
        return Level(f"tier {name}" if isinstance(name, int) else name, whole.domains, whole.parents, ~whole.nodes)

    def has(self, names: Sequence[LevelName]) -> bool:
        return all(map(self.depth_of, names))
