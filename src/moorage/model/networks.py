"""The objects that describe a cluster's network: Kueue's and KAI's Topology, and Volcano's HyperNode."""

from moorage.model.meta import Metadata, Object, Wire
from moorage.model.selectors import LabelSelector, Selector

LEVELS_MAX = 16


class Topology(Object, frozen=True):
    labels: tuple[str, ...]  # The widest level first.


class _Level(Wire, frozen=True):
    node_label: str = ""


class _TopologySpec(Wire, frozen=True):
    levels: tuple[_Level, ...] = ()


class TopologyJson(Wire, frozen=True):
    metadata: Metadata
    spec: _TopologySpec = _TopologySpec()

    def view(self) -> Topology:
        return Topology(*self.metadata.identity, tuple(each.node_label for each in self.spec.levels[:LEVELS_MAX]))


class HyperNode(Object, frozen=True):
    tier: int  # The lowest is nearest to the nodes.
    tier_name: str
    children: tuple[str, ...]  # Other HyperNodes.
    nodes: tuple[str, ...]
    node_patterns: tuple[str, ...]
    node_selectors: tuple[Selector, ...]


class _Match(Wire, frozen=True):
    name: str = ""
    pattern: str = ""


class _MemberSelector(Wire, frozen=True):
    exact_match: _Match | None = None
    regex_match: _Match | None = None
    label_match: LabelSelector | None = None


class _Member(Wire, frozen=True):
    type: str = ""
    selector: _MemberSelector = _MemberSelector()


class _HyperNodeSpec(Wire, frozen=True):
    tier: int = 0
    tier_name: str = ""
    members: tuple[_Member, ...] = ()


class HyperNodeJson(Wire, frozen=True):
    metadata: Metadata
    spec: _HyperNodeSpec = _HyperNodeSpec()

    def view(self) -> HyperNode:
        spec = self.spec
        children, nodes = (
            [each.selector for each in spec.members if each.type == kind] for kind in ("HyperNode", "Node")
        )
        return HyperNode(
            *self.metadata.identity,
            tier=spec.tier,
            tier_name=spec.tier_name,
            children=tuple(each.exact_match.name for each in children if each.exact_match),
            nodes=tuple(each.exact_match.name for each in nodes if each.exact_match),
            node_patterns=tuple(each.regex_match.pattern for each in nodes if each.regex_match),
            node_selectors=tuple(each.label_match.requirements for each in nodes if each.label_match),
        )
