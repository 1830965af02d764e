"""The nodes, the pods that occupy them, and the rules that track both."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial

from moorage.config.queues.schema import NodeSort, QueueConfig
from moorage.config.settings import Settings
from moorage.fit.changes import NODES, Changes
from moorage.fit.devices.inventory import DeviceGrant, DeviceInventory
from moorage.fit.drained import Drained
from moorage.fit.eligibility import Eligibility
from moorage.fit.node_counts import NodeCounts
from moorage.fit.node_policy import NodePolicy
from moorage.fit.packing import GpuPacking
from moorage.fit.peers.affinity import PodAffinity
from moorage.fit.peers.anti_affinity import PodAntiAffinity
from moorage.fit.peers.selections import Selections
from moorage.fit.peers.spread import TopologySpread
from moorage.fit.ports import HostPorts
from moorage.fit.preferences import Scorer
from moorage.fit.room import Room
from moorage.fit.rule import BlockedError, Filter, Rule
from moorage.fit.storage.attach_limits import AttachLimits
from moorage.fit.storage.exclusive import ExclusiveVolumes
from moorage.fit.storage.inventory import Inventory, VolumeGrant
from moorage.fit.table import NodeTable, Scores
from moorage.fit.topology.network import Network
from moorage.fit.topology.pod_sets import PodSets
from moorage.model import kinds
from moorage.model.constraints import UNCONSTRAINED, Constraints
from moorage.model.kinds import Follower, Kind
from moorage.model.node import Node
from moorage.model.peers import PodTerm
from moorage.model.pod import Pod
from moorage.model.refusal import Reason

Signature = Hashable  # Pods with one signature fit the same nodes, so one refusal applies to them all.

Grant = VolumeGrant | DeviceGrant

# A number for each node, where higher is better. None leaves the pod to the node sort policy.
NodeScore = Callable[[Pod, NodeTable], Scores | None]


class Cluster:
    def __init__(self, *, advises: bool = True) -> None:
        self.node_score: NodeScore | None = None
        self.advises = advises  # Whether a refusal says what would let the pod in. That is most of its cost.
        self.table = table = NodeTable()
        self.changes = changes = Changes()
        self.storage = storage = Inventory(changes)
        self.devices = DeviceInventory(table, changes)
        self.packing = GpuPacking(table, self.devices)
        self.drained = Drained(table, changes)
        self.suspects = NodeCounts(table)  # Nodes that every pod tries last.
        self.on_node_change: Callable[[Node | None, Node | None], None] = lambda _before, _after: None
        self._unavailable: dict[Kind, str] = {}
        self.eligibility, self._room = Eligibility(table), Room(table)
        self._selections = selections = Selections(table, changes)
        self._anti_affinity, spread = PodAntiAffinity(selections), TopologySpread(table, selections)
        self.scorer = Scorer(table, selections, spread)
        self._ports = HostPorts(table, changes)
        self._volume_rules = ExclusiveVolumes(table, storage, changes), AttachLimits(table, storage, changes)
        self._affinity = PodAffinity(selections)
        self._peer_rules = spread, self._affinity
        self.network = Network(table, changes)
        self.pod_sets = PodSets(table, changes, self.network)

    def followers(self) -> dict[Kind, Follower]:
        storage = self.storage
        return {
            kinds.NODE: self.set_node,
            kinds.NAMESPACE: self._selections.set_namespace,
            kinds.CLAIM: storage.set_claim,
            kinds.VOLUME: storage.set_volume,
            kinds.STORAGE_CLASS: storage.set_class,
            kinds.CSI_DRIVER: storage.set_driver,
            kinds.CSI_NODE: storage.set_csi_node,
            kinds.CAPACITY: storage.set_capacity,
            kinds.ATTACHMENT: storage.set_attachment,
            kinds.DEVICE_CLAIM: self.devices.set_claim,
            kinds.DEVICE_CLASS: self.devices.set_class,
            kinds.DEVICE_SLICE: self.devices.set_slice,
            **{kind: partial(self.devices.set_taint_rule, kind) for kind in kinds.DEVICE_TAINT_RULES},
            **self.network.followers(),
        }

    def node(self, name: str) -> Node | None:
        host = self.table.hosts.get(name)
        return host.node if host else None

    def set_node(self, name: str, node: Node | None) -> None:
        node = self.devices.extended.shown(name, node)
        if _matters(node) != _matters(before := self.node(name)):  # Most updates are heartbeats.
            self.table.set_node(name, node)
            self.on_node_change(before, node)
            self.changes.nodes[name] = None
            self.changes.publish(NODES)
            self.changes.publish((kinds.NODE, name))

    def settle(self) -> None:
        """Bring the nodes up to date with their devices. No statement may be open."""
        self.devices.settle(self.set_node)

    def set_available(self, kind: Kind, why_not: str | None) -> None:
        if why_not is not None:
            self._unavailable[kind] = why_not
        elif self._unavailable.pop(kind, None) is not None:
            self.changes.publish(kind)

    def is_available(self, kind: Kind) -> bool:
        return kind not in self._unavailable

    def configure(self, settings: Settings, queues: QueueConfig | None) -> None:
        if queues is not None:
            self.table.set_policy(NodePolicy(queues.node_sort is NodeSort.BINPACKING, queues.node_weights))
            self.packing.is_enabled = queues.packs_gpus
        self.scorer.enabled = settings.preferences_enabled
        self.network.configure(settings.topology_levels)

    def require(self, needed: Iterable[Kind]) -> None:
        for kind in needed if self._unavailable else ():
            if kind in self._unavailable:
                why = f"Moorage needs {kind.plural} for this pod, and cannot read them: {self._unavailable[kind]}"
                raise BlockedError(why, kind, reason=Reason.SKIPPED)

    def occupy(self, pod: Pod, node: str) -> None:
        self._count(pod, node, 1)

    def vacate(self, pod: Pod, node: str) -> None:
        self._count(pod, node, -1)
        self.changes.nodes[node] = None

    def hold(self, grant: Grant, sign: int) -> None:
        if isinstance(grant, VolumeGrant):
            self.storage.hold(grant, sign)
        else:
            self.devices.hold(grant, sign)

    def renew(self, pod: Pod, node: str) -> None:
        """Replace a resident pod with a newer copy that has the same footprint."""
        self._selections.renew(pod, node)

    def expect(self, pod: Pod, sign: int) -> None:
        """The pod starts (1) or stops (-1) waiting. While it waits, the pods that it selects are counted."""
        if pod.constraints is not UNCONSTRAINED:
            if pod.constraints.peers is not None:
                self._selections.count_waiting(pod.constraints.peers, sign)
            for pod_set in pod.constraints.pod_sets:
                self.pod_sets.waiting.add(pod_set, sign)
        if pod.extended:
            self.devices.extended.expect(pod, sign)

    def signature_of(self, pod: Pod) -> Signature:
        """Labels count only through the selectors that they match, or each Spark executor would have its own signature.

        A selector that appears later can tell pods of one signature apart. It can only restrict the pods that it
        matches, so it is enough to recompute a pod's signature before its refusal is applied to other pods.
        """
        constraints: Hashable = pod.constraints
        if pod.constraints.device_claims:
            constraints = self.devices.anonymous(pod.constraints)
        if pod.constraints.pod_sets:
            constraints = constraints, self.pod_sets.signature_of(pod)
        if pod.extended and self.devices.extended_held_by(pod):  # If it is refused, its own devices must be freed.
            constraints = constraints, pod.uid
        if self._selections.tracked and (selections := self._selections.containing(pod)):
            return (
                pod.request,
                pod.node_rules,
                constraints,
                pod.namespace,
                frozenset(each.pods for each in selections),
            )
        return pod.request, pod.node_rules, constraints

    def local_filters(self, pod: Pod) -> Sequence[Filter]:
        """The node is eligible and has room."""
        self.table.refresh()
        return self.table.derived((pod.request, pod.node_rules), self._local_filters, pod)

    def lasting_filters(self, pod: Pod) -> Sequence[Filter]:
        """Filters that no pod's departure could make a node pass. The list is not complete."""
        self.table.refresh()
        return [*self.eligibility.filters(pod), *self._affinity.filters(pod), *self.pod_sets.filters(pod)]

    def has_companions(self, affinity: Sequence[PodTerm]) -> bool:
        return self._affinity.has_companions(affinity)

    def filters(self, pod: Pod) -> Sequence[Filter]:
        """All filters except those for volumes and devices. Raises `BlockedError` if no node could pass."""
        if pod.constraints is UNCONSTRAINED:
            filters = self.local_filters(pod)
            return [*filters, *self._anti_affinity.filters(pod)] if self._selections.tracked else filters
        if pod.constraints.unsupported:
            why = f"Moorage cannot schedule a pod that uses {' and '.join(pod.constraints.unsupported)}"
            raise BlockedError(why, reason=Reason.SKIPPED)
        filters = list(self.local_filters(pod))
        for rule in self._rules_for(pod.constraints):
            filters += rule.filters(pod)
        return filters

    def audit(self, residents: Sequence[tuple[Pod, str]]) -> Iterator[str]:
        for rule in (self._room, self._selections, self._ports, *self._volume_rules, self.pod_sets):
            yield from rule.audit(residents)

    def _rules_for(self, constraints: Constraints) -> list[Rule]:
        """A pod pays only for the rules that it uses. A node that fails several is counted against the first."""
        rules: list[Rule] = [self._ports] if constraints.host_ports else []
        if constraints.has_volumes:
            rules += self._volume_rules
        if constraints.peers is not None:
            rules += self._peer_rules
        if constraints.pod_sets:
            rules.append(self.pod_sets)
        if constraints.lifelong:
            rules.append(self.drained)
        return [*rules, self._anti_affinity]

    def _local_filters(self, pod: Pod) -> Sequence[Filter]:
        return (*self.eligibility.filters(pod), *self._room.filters(pod))

    def _count(self, pod: Pod, node: str, sign: int) -> None:
        self.table.book(node, pod.request, sign)
        self._selections.count(pod, node, sign)
        if pod.extended:
            self.devices.extended.count(node)
        if pod.constraints is not UNCONSTRAINED:
            for rule in self._rules_for(pod.constraints):
                rule.count(pod, node, sign)


def same_footprint(one: Pod, other: Pod) -> bool:
    """Whether two copies of a pod are equal in all that rules read."""
    return (
        one.request == other.request
        and one.node_rules == other.node_rules
        and one.constraints == other.constraints
        and one.labels == other.labels
        and one.deleting == other.deleting
        and one.time_limit == other.time_limit
    )


def _matters(node: Node | None) -> object:
    return node and (node.labels, node.allocatable, node.taints, node.cordoned, node.features)
