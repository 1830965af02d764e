"""Requests that a job's pods lie close together in the network, in every dialect.

Moorage meets none of them. A job that requires one waits, and a job that prefers one gets a Warning.
"""

from msgspec import field
from msgspec.structs import astuple

from moorage.model.meta import Value, Wire

_KUEUE, _KAI, _VOLCANO = "kueue.x-k8s.io/", "kai.scheduler/", "volcano.sh/network-topology-"


class TopologyRequest(Value, frozen=True):
    source: str  # The field or annotation that makes it.
    is_required: bool


class NetworkTopology(Wire, frozen=True):
    """Volcano's, on a PodGroup or one of its subgroup policies."""

    mode: str = "hard"
    highest_tier_allowed: int | None = None
    highest_tier_name: str = ""

    def request(self, source: str) -> TopologyRequest:
        """Without a tier, even the hard mode allows the whole cluster."""
        has_tier = self.highest_tier_allowed is not None or self.highest_tier_name != ""
        return TopologyRequest(source, has_tier and self.mode != "soft")


class SchedulingConstraints(Wire, frozen=True):
    """Kubernetes' own, on a PodGroup."""

    topology: tuple[Wire, ...] = ()

    @property
    def requests(self) -> tuple[TopologyRequest, ...]:
        return (TopologyRequest("schedulingConstraints.topology", is_required=True),) if self.topology else ()


class TopologyAnnotations(Wire, frozen=True):
    """On a pod."""

    kueue_workload: str = field(default="", name=f"{_KUEUE}workload")
    kueue_required: str = field(default="", name=f"{_KUEUE}podset-required-topology")
    kueue_slice: str = field(default="", name=f"{_KUEUE}podset-slice-required-topology")
    kueue_preferred: str = field(default="", name=f"{_KUEUE}podset-preferred-topology")
    kai_required: str = field(default="", name=f"{_KAI}topology-required-placement")
    kai_preferred: str = field(default="", name=f"{_KAI}topology-preferred-placement")
    kai_segment_required: str = field(default="", name=f"{_KAI}segment-topology-required-placement")
    kai_segment_preferred: str = field(default="", name=f"{_KAI}segment-topology-preferred-placement")
    volcano_mode: str = field(default="", name=f"{_VOLCANO}mode")
    volcano_tier: str = field(default="", name=f"{_VOLCANO}highest-tier")

    @property
    def topology_requests(self) -> tuple[TopologyRequest, ...]:
        """Kueue meets the requests of a workload that it has admitted, by giving each pod a node selector."""
        if not any(astuple(self)[: len(TopologyAnnotations.__struct_fields__)]):
            return ()
        is_open = not self.kueue_workload
        asked = (
            (is_open and self.kueue_required, f"{_KUEUE}podset-required-topology", True),
            (is_open and self.kueue_slice, f"{_KUEUE}podset-slice-required-topology", True),
            (is_open and self.kueue_preferred, f"{_KUEUE}podset-preferred-topology", False),
            (self.kai_required, f"{_KAI}topology-required-placement", True),
            (self.kai_preferred, f"{_KAI}topology-preferred-placement", False),
            (self.kai_segment_required, f"{_KAI}segment-topology-required-placement", True),
            (self.kai_segment_preferred, f"{_KAI}segment-topology-preferred-placement", False),
            (self.volcano_tier, f"{_VOLCANO}highest-tier", self.volcano_mode != "soft"),
            (self.volcano_mode and not self.volcano_tier, f"{_VOLCANO}mode", False),
        )
        return tuple(TopologyRequest(source, is_required) for is_set, source, is_required in asked if is_set)


def required(requests: tuple[TopologyRequest, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each.source for each in requests if each.is_required)) if requests else ()


def preferred(requests: tuple[TopologyRequest, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(each.source for each in requests if not each.is_required)) if requests else ()
