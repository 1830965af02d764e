"""What a pod demands of its node, apart from room."""

import re

from moorage.model.disks import Attachable, DiskUse
from moorage.model.meta import Value, Wire
from moorage.model.node import Taint
from moorage.model.peers import PeerRules
from moorage.model.selectors import NodeSelector, Selector
from moorage.model.topology import PodSet

ANY_ADDRESS = "0.0.0.0"  # noqa: S104

_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")


class Toleration(Wire, frozen=True):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""

    def tolerates(self, taint: Taint) -> bool:
        if self.effect not in ("", taint.effect) or self.key not in ("", taint.key):
            return False
        if self.operator in ("Gt", "Lt"):
            if not (_INTEGER.fullmatch(self.value) and _INTEGER.fullmatch(taint.value)):
                return False
            return int(taint.value) > int(self.value) if self.operator == "Gt" else int(taint.value) < int(self.value)
        return self.operator == "Exists" or (self.operator in ("", "Equal") and self.value == taint.value)


class HostPort(Value, frozen=True):
    port: int
    protocol: str
    address: str

    def clashes_with(self, other: "HostPort") -> bool:
        same_address = self.address == other.address or ANY_ADDRESS in (self.address, other.address)
        return same_address and (self.port, self.protocol) == (other.port, other.protocol)


class NodeRules(Value, frozen=True):
    """The demands that only a change to a node itself can meet."""

    selector: Selector = ()
    affinity: NodeSelector | None = None
    tolerations: tuple[Toleration, ...] = ()
    features: tuple[str, ...] = ()  # The node must declare these.

    def tolerates(self, taint: Taint) -> bool:
        return any(toleration.tolerates(taint) for toleration in self.tolerations)

    @property
    def term_count(self) -> int:
        terms = self.affinity.node_selector_terms if self.affinity else ()
        return len(self.selector) + sum(len(term.match_expressions) + len(term.match_fields) for term in terms)


class ClaimUse(Value, frozen=True):
    key: str
    owner_uid: str = ""  # For an ephemeral volume, whose claim must have been made for this very pod.


class DeviceClaimUse(Value, frozen=True):
    key: str  # Empty until the claim has been made from its template.
    owner_uid: str = ""  # For a template, whose claim must have been made for this very pod.
    entry: str = ""  # For a template: its name in the pod's `resourceClaims`.


class Constraints(Value, frozen=True):
    """The demands that involve other pods or other objects."""

    host_ports: tuple[HostPort, ...] = ()
    claims: tuple[ClaimUse, ...] = ()
    disks: tuple[DiskUse, ...] = ()
    attachables: tuple[Attachable, ...] = ()  # Inline ones.
    device_claims: tuple[DeviceClaimUse, ...] = ()
    peers: PeerRules | None = None
    pod_sets: tuple[PodSet, ...] = ()  # Those that ask for a topology, the outermost first.
    lifelong: bool = False  # A DaemonSet's pod or a static one. Its room never comes free.
    required_node: str = ""  # The one node that a DaemonSet's pod is for.
    unsupported: tuple[str, ...] = ()  # Rules that the pod uses and Moorage cannot honour.

    @property
    def has_volumes(self) -> bool:
        return bool(self.claims or self.disks or self.attachables)


UNCONSTRAINED = Constraints()  # Pods without any share this very object, so that telling them apart is quick.
