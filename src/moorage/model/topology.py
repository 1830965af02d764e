"""Requests that a job's pods lie close together in the network: one view, and a reader for each dialect."""

from itertools import pairwise

import msgspec
from msgspec import field
from msgspec.structs import astuple

from moorage.model.meta import Labels, Value, Wire

SLICINGS_MAX = 3

_KUEUE, _KAI, _VOLCANO = "kueue.x-k8s.io/podset-", "kai.scheduler/", "volcano.sh/network-topology-"
_JOB_INDEX = "jobset.sigs.k8s.io/job-index"
_TEMPLATE_LABELS = (
    "kueue.x-k8s.io/podset",
    "jobset.sigs.k8s.io/replicatedjob-name",
    "training.kubeflow.org/replica-type",
    "training.kubeflow.org/job-role",
    "ray.io/group",
    "spark-role",
)
_INDEX_LABELS = (
    "batch.kubernetes.io/job-completion-index",
    "training.kubeflow.org/replica-index",
    "apps.kubernetes.io/pod-index",
    "volcano.sh/task-index",
    "kueue.x-k8s.io/pod-group-pod-index",
)

LevelName = str | int  # A node label, or the name or number of one of Volcano's tiers.
Rank = tuple[int, int]  # The index of a pod's Job within a JobSet, and the pod's own index.


class Slicing(Value, frozen=True):
    """Each run of `size` pods shares a domain of this level."""

    level: LevelName
    size: int
    is_required: bool = True


class TopologyRequest(Value, frozen=True):
    """With no level at all, the pods fill the smallest gaps."""

    required: LevelName | None = None
    preferred: LevelName | None = None
    slicings: tuple[Slicing, ...] = ()  # The widest first.
    topology: str = ""  # The name of a Topology object.
    part: str = ""  # Which of the job's pods it is for. Empty for all.

    @property
    def levels(self) -> tuple[LevelName, ...]:
        named = self.required, self.preferred, *(each.level for each in self.slicings)
        return tuple(dict.fromkeys(each for each in named if each is not None))


class PodSet(Value, frozen=True):
    """The pods of one job that share a request."""

    job: tuple[str, ...]
    request: TopologyRequest
    may_grow: bool = False  # Its pods are no gang, so nothing says how many will come.
    is_of_group: bool = False  # The request is on a PodGroup, and not on the pods.


class NetworkTopology(Wire, frozen=True):
    """Volcano's, on a PodGroup or one of its subgroup policies."""

    mode: str = "hard"
    highest_tier_allowed: int | None = None
    highest_tier_name: str = ""

    def request(self, part: str = "") -> TopologyRequest:
        """Volcano tries the lowest tier first. Without a highest, even the hard mode allows the whole cluster."""
        highest = self.highest_tier_name or self.highest_tier_allowed
        return TopologyRequest(None if self.mode == "soft" else highest, preferred=1, part=part)


class _Key(Wire, frozen=True):
    key: str = ""


class SchedulingConstraints(Wire, frozen=True):
    """Kubernetes' own, on a PodGroup."""

    topology: tuple[_Key, ...] = ()

    @property
    def requests(self) -> tuple[TopologyRequest, ...]:
        return tuple(TopologyRequest(each.key) for each in self.topology)


class _Layer(Wire, frozen=True):
    topology: str
    size: int


class TopologyAnnotations(Wire, frozen=True):
    """On a pod."""

    kueue_workload: str = field(default="", name="kueue.x-k8s.io/workload")
    kueue_required: str = field(default="", name=f"{_KUEUE}required-topology")
    kueue_preferred: str = field(default="", name=f"{_KUEUE}preferred-topology")
    kueue_unconstrained: str = field(default="", name=f"{_KUEUE}unconstrained-topology")
    kueue_slice: str = field(default="", name=f"{_KUEUE}slice-required-topology")
    kueue_slice_size: str = field(default="", name=f"{_KUEUE}slice-size")
    kueue_slices: str = field(default="", name=f"{_KUEUE}slice-required-topology-constraints")
    kueue_group: str = field(default="", name=f"{_KUEUE}group-name")
    kai_topology: str = field(default="", name=f"{_KAI}topology")
    kai_required: str = field(default="", name=f"{_KAI}topology-required-placement")
    kai_preferred: str = field(default="", name=f"{_KAI}topology-preferred-placement")
    kai_segment_size: str = field(default="", name=f"{_KAI}segment-size")
    kai_segment_required: str = field(default="", name=f"{_KAI}segment-topology-required-placement")
    kai_segment_preferred: str = field(default="", name=f"{_KAI}segment-topology-preferred-placement")
    volcano_mode: str = field(default="", name=f"{_VOLCANO}mode")
    volcano_tier: str = field(default="", name=f"{_VOLCANO}highest-tier")

    @property
    def has_topology(self) -> bool:
        return any(astuple(self)[: len(TopologyAnnotations.__struct_fields__)])

    def topology_requests(self, labels: Labels, role: str) -> list[TopologyRequest]:
        """The outermost first. Raises `ValueError` with what the pod uses, if that makes no sense."""
        template = role or next((labels[key] for key in _TEMPLATE_LABELS if key in labels), "")
        # Kueue meets the requests of a workload that it has admitted, by giving each pod a node selector.
        kueue = [] if self.kueue_workload else self._kueue(template, labels.get(_JOB_INDEX))
        return [*self._volcano(), *self._kai(template), *kueue]

    def _volcano(self) -> list[TopologyRequest]:
        tier = _number(self.volcano_tier, f"{_VOLCANO}highest-tier") if self.volcano_tier else None
        return [NetworkTopology(self.volcano_mode, tier).request()] if tier or self.volcano_mode else []

    def _kai(self, template: str) -> list[TopologyRequest]:
        """The levels are for the whole workload, and the segments for one template."""
        name, requests = self.kai_topology, []
        if self.kai_required or self.kai_preferred:
            requests.append(TopologyRequest(self.kai_required or None, self.kai_preferred or None, topology=name))
        levels = (self.kai_segment_required, True), (self.kai_segment_preferred, False)
        if slicings := tuple(
            Slicing(level, _number(self.kai_segment_size, f"{_KAI}segment-size"), is_required)
            for level, is_required in levels
            if level
        ):
            requests.append(TopologyRequest(slicings=slicings, topology=name, part=template))
        return requests

    def _kueue(self, template: str, job_index: str | None) -> list[TopologyRequest]:
        """In a JobSet, slices without a size are its Jobs."""
        part, is_by_job = self.kueue_group or template, self.kueue_slice and not self.kueue_slice_size and job_index
        slicings = () if is_by_job else self._kueue_slicings()
        whole = TopologyRequest(self.kueue_required or None, self.kueue_preferred or None, slicings, part=part)
        requests = [whole] if whole.levels or self.kueue_unconstrained == "true" else []
        return [*requests, TopologyRequest(self.kueue_slice, part=f"{template}/{job_index}")] if is_by_job else requests

    def _kueue_slicings(self) -> tuple[Slicing, ...]:
        if self.kueue_slice:
            return (Slicing(self.kueue_slice, _number(self.kueue_slice_size, f"{_KUEUE}slice-size")),)
        fault = f"a {_KUEUE}slice-required-topology-constraints that is no list of up to {SLICINGS_MAX} nested slices"
        try:
            layers = msgspec.json.decode(self.kueue_slices or "[]", type=list[_Layer])
        except (msgspec.DecodeError, RecursionError):
            raise ValueError(fault) from None
        is_sized = len(layers) <= SLICINGS_MAX and all(0 < each.size < 10**6 for each in layers)
        if not is_sized or any(outer.size % inner.size for outer, inner in pairwise(layers)):
            raise ValueError(fault)
        return tuple(Slicing(each.topology, each.size) for each in layers)


def rank_of(labels: Labels) -> Rank | None:
    """Pods with neighbouring ranks talk to each other most."""
    index = next((labels[key] for key in _INDEX_LABELS if key in labels), "")
    job_index = labels.get(_JOB_INDEX, "0")
    return (int(job_index), int(index)) if index.isdecimal() and job_index.isdecimal() else None


def _number(text: str, annotation: str) -> int:
    if not (text.isdecimal() and len(text) <= 6 and int(text)):
        raise ValueError(f"topology without a number from 1 to 999999 in {annotation}")
    return int(text)
