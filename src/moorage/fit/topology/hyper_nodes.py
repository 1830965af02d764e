"""Volcano's HyperNodes, which list their members instead of relying on labels."""

from collections.abc import Collection, Iterator
from contextlib import suppress

import numpy as np

from moorage.config.expressions import occurs_in
from moorage.config.syntax import BadValueError
from moorage.fit.table import NodeTable
from moorage.fit.topology.hierarchy import Tier
from moorage.model.kinds import HYPER_NODE
from moorage.model.networks import LEVELS_MAX, HyperNode
from moorage.model.node import Node
from moorage.model.selectors import matches


def tiers_of(table: NodeTable, hyper_nodes: Collection[HyperNode]) -> Iterator[Tier]:
    """The widest first. At each tier, a node's domain is its highest ancestor that is no higher."""
    ordered = sorted(hyper_nodes, key=lambda each: (each.tier, each.name))
    parents = {child: each for each in reversed(ordered) for child in each.children}
    listed = {node: each.name for each in reversed(ordered) for node in each.nodes}
    matching = [each for each in ordered if each.node_patterns or each.node_selectors]
    by_name = {each.name: each for each in ordered}

    def home_of(node: Node) -> str | None:
        return listed.get(node.name) or next((each.name for each in matching if _takes_in(each, node)), None)

    def ancestor(name: str | None, tier: int) -> int:
        if name is None or (found := by_name[name]).tier > tier:
            return -1
        while (parent := parents.get(found.name)) and found.tier < parent.tier <= tier:
            found = parent
        return numbers[found.name]

    numbers = {name: number for number, name in enumerate(by_name)}
    homes, titles = table.coded(HYPER_NODE, home_of), {each.tier: each.tier_name for each in ordered if each.tier_name}
    for tier in reversed(sorted({each.tier for each in ordered})[:LEVELS_MAX]):
        domains = np.array([ancestor(name, tier) for name in homes.codes], np.int64).take(homes.column)
        _, values = np.unique(domains, return_inverse=True)
        yield Tier(titles.get(tier, f"HyperNode of tier {tier}"), tier, values, domains >= 0)


def _takes_in(hyper_node: HyperNode, node: Node) -> bool:
    """A pattern that is no regular expression matches nothing."""
    for pattern in hyper_node.node_patterns:
        with suppress(BadValueError):
            if occurs_in(pattern, node.name):
                return True
    return any(matches(selector, node.labels) for selector in hyper_node.node_selectors)
