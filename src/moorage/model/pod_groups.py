"""PodGroups: one view, and a small reader and writer for each dialect. `workload_api.py` reads Kubernetes' own."""

from contextlib import suppress
from enum import Enum, StrEnum, auto

from msgspec import Struct, to_builtins

from moorage.model.meta import Labels, Metadata, Object, Value, Wire, timestamp
from moorage.model.quantity import QuantityError, thousandths
from moorage.model.resources import NOTHING, Resources, rounded
from moorage.model.subgroups import POLICIES_MAX, SubgroupPolicy, subgroup_of
from moorage.model.topology import NetworkTopology, TopologyRequest


class Dialect(StrEnum):
    """The API of a PodGroup."""

    COSCHEDULING = "scheduling.x-k8s.io"
    VOLCANO = "scheduling.volcano.sh"
    KUBERNETES = "scheduling.k8s.io"
    WORKLOAD = "scheduling.k8s.io/v1alpha1"  # The group is an entry in a Workload.

    @property
    def is_built_in(self) -> bool:
        return self in (Dialect.KUBERNETES, Dialect.WORKLOAD)


class GroupRef(Value, frozen=True):
    """The PodGroup that a pod names. It is in the pod's namespace, and may not exist yet."""

    dialect: Dialect
    name: str
    role: str = ""
    entry: str = ""  # If `name` is a Workload: which of its groups, and which replica of that.
    replica: str = ""

    @property
    def identity(self) -> tuple[str, ...]:
        """The same for all the group's pods."""
        return self.dialect, self.name, self.entry, self.replica


class Disruption(Enum):
    """What else goes when a member is preempted."""

    SINGLE = auto()  # Nothing.
    BELOW_MINIMUM = auto()  # All members, if too few would be left.
    ALL = auto()


class Priority(Value, frozen=True):
    """What a group says of its pods' priority."""

    class_name: str = ""
    value: int | None = None
    policy: str = ""  # `preemptionPolicy`.
    is_binding: bool = False  # The API demands that every pod agrees.


class Condition(Wire, frozen=True, omit_defaults=True):
    type: str = ""
    status: str = ""
    reason: str = ""
    message: str = ""
    last_transition_time: str | None = None
    observed_generation: int | None = None


class Stage(Enum):
    PENDING = auto()  # Too few pods exist.
    QUEUED = auto()  # Pods may be created, or they wait for room.
    RUNNING = auto()
    BROKEN = auto()  # Fewer than `min_member` run, and the others cannot start.
    SUCCEEDED = auto()
    FAILED = auto()


class Progress(Value, frozen=True):
    stage: Stage | None  # None until a scheduler has taken the group up.
    running: int = 0
    succeeded: int = 0
    failed: int = 0
    message: str = ""  # The coscheduling dialect has no place for it.


class PodGroup(Object, frozen=True):
    dialect: Dialect
    created_s: int
    min_member: int  # Zero for a group that is no gang.
    min_by_role: dict[str, int] = {}
    min_resources: Resources = NOTHING
    subgroups: tuple[SubgroupPolicy, ...] = ()
    timeout_s: int = 0  # `scheduleTimeoutSeconds`. Zero if there is none.
    disruption: Disruption = Disruption.BELOW_MINIMUM
    priority: Priority = Priority()
    queue: str = ""
    topology: tuple[TopologyRequest, ...] = ()
    unsupported: tuple[str, ...] = ()  # Other fields that it uses and Moorage cannot honour.
    progress: Progress = Progress(None)  # As its status shows it.
    conditions: tuple[Condition, ...] = ()
    condition_type: str = ""  # In Kubernetes' dialect: the condition that is the scheduler's to write.

    @property
    def title(self) -> str:
        return f"{'Workload' if self.dialect is Dialect.WORKLOAD else 'PodGroup'} {self.name}"

    def topology_for(self, labels: Labels) -> tuple[TopologyRequest, ...]:
        """What it asks for a member with these labels, the outermost first."""
        subgroup = subgroup_of(labels, self.subgroups) if self.subgroups else None
        if subgroup is None or (asked := self.subgroups[subgroup.policy].network_topology) is None:
            return self.topology
        return *self.topology, asked.request(subgroup.title)


class _Spec(Wire, frozen=True):
    min_member: int = 1
    min_task_member: dict[str, int] = {}
    min_resources: dict[str, object] = {}
    schedule_timeout_seconds: int | None = None
    queue: str = ""
    priority_class_name: str = ""
    network_topology: NetworkTopology | None = None
    sub_group_policy: tuple[SubgroupPolicy, ...] = ()

    @property
    def min_by_role(self) -> dict[str, int]:
        """Volcano's job controller lists all the replicas of an elastic job here, and Volcano then ignores the list."""
        listed = {role: count for role, count in self.min_task_member.items() if count > 0}
        return listed if sum(listed.values()) <= self.min_member else {}


class _Status(Wire, frozen=True):
    phase: str = ""
    running: int = 0
    succeeded: int = 0
    failed: int = 0
    conditions: tuple[Condition, ...] = ()


class _PodGroupJson(Wire, frozen=True):
    metadata: Metadata
    spec: _Spec = _Spec()
    status: _Status = _Status()

    def _view(self, dialect: Dialect, stage: Stage | None, message: str = "") -> PodGroup:
        spec, status = self.spec, self.status
        return PodGroup(
            *self.metadata.identity,
            dialect=dialect,
            created_s=self.metadata.created_s,
            min_member=max(spec.min_member, 1),
            min_by_role=spec.min_by_role,
            min_resources=_requested(spec.min_resources),
            progress=Progress(stage, status.running, status.succeeded, status.failed, message),
            conditions=status.conditions,
            subgroups=spec.sub_group_policy[:POLICIES_MAX],
            unsupported=(f"more than {POLICIES_MAX} subgroup policies",) * (len(spec.sub_group_policy) > POLICIES_MAX),
            priority=Priority(spec.priority_class_name),
            queue=spec.queue,
            topology=(spec.network_topology.request(),) if spec.network_topology else (),
            timeout_s=max(spec.schedule_timeout_seconds or 0, 0),
        )


_COSCHEDULING_PHASES: dict[Stage | None, str] = {
    Stage.PENDING: "Pending",
    Stage.QUEUED: "Scheduling",
    Stage.RUNNING: "Running",
    Stage.BROKEN: "Unknown",
    Stage.SUCCEEDED: "Finished",
    Stage.FAILED: "Failed",
}


class CoschedulingJson(_PodGroupJson, frozen=True):
    def view(self) -> PodGroup:
        stages = (stage for stage, phase in _COSCHEDULING_PHASES.items() if phase == self.status.phase)
        return self._view(Dialect.COSCHEDULING, next(stages, None))


class _VolcanoWords(Struct, frozen=True):
    phase: str
    condition: str
    reason: str


_VOLCANO_WORDS = {
    None: _VolcanoWords("Pending", "Unschedulable", "NotEnoughResources"),
    Stage.QUEUED: _VolcanoWords("Inqueue", "Unschedulable", "NotEnoughResources"),
    Stage.PENDING: _VolcanoWords("Inqueue", "Unschedulable", "NotEnoughTasks"),  # No pods are created before Inqueue.
    Stage.RUNNING: _VolcanoWords("Running", "Scheduled", "Scheduled"),
    Stage.BROKEN: _VolcanoWords("Unknown", "Unschedulable", "NotEnoughTasks"),
    Stage.SUCCEEDED: _VolcanoWords("Completed", "Scheduled", "PodsSucceeded"),
    Stage.FAILED: _VolcanoWords("Completed", "Scheduled", "PodFailed"),
}


class VolcanoJson(_PodGroupJson, frozen=True):
    def view(self) -> PodGroup:
        """Where two stages share a phase, the condition's reason tells them apart."""
        status = self.status
        condition = status.conditions[-1] if status.conditions else Condition()
        stages = [stage for stage, words in _VOLCANO_WORDS.items() if words.phase == status.phase]
        told = [stage for stage in stages if _VOLCANO_WORDS[stage].reason == condition.reason]
        return self._view(Dialect.VOLCANO, next(iter(told or stages), None), condition.message)


def status_patch(group: PodGroup, progress: Progress, at_s: float) -> dict[str, object]:
    """A merge patch, in the group's dialect."""
    if group.dialect is Dialect.KUBERNETES:
        return {"status": {"conditions": _kubernetes_conditions(group, progress, at_s)}}
    counts = {"running": progress.running, "succeeded": progress.succeeded, "failed": progress.failed}
    if group.dialect is Dialect.COSCHEDULING:
        return {"status": {"phase": _COSCHEDULING_PHASES.get(progress.stage), **counts}}
    words = _VOLCANO_WORDS[progress.stage]
    condition = {
        "type": words.condition,
        "status": "True",
        "reason": words.reason,
        "message": progress.message,
        "lastTransitionTime": timestamp(at_s),
    }
    return {"status": {"phase": words.phase, **counts, "conditions": [condition]}}


def shows(group: PodGroup, progress: Progress) -> bool:
    """Whether writing this progress would change nothing but a timestamp."""
    if group.dialect is Dialect.KUBERNETES and group.progress.stage is Stage.RUNNING:  # That condition is final.
        return True
    lacks_condition = group.dialect is not Dialect.COSCHEDULING and not (group.conditions and group.progress.stage)
    return not lacks_condition and status_patch(group, group.progress, 0) == status_patch(group, progress, 0)


def _kubernetes_conditions(group: PodGroup, progress: Progress, at_s: float) -> list[object]:
    """A merge patch replaces the whole list, so the conditions of others are sent back as they are."""
    is_scheduled = progress.running + progress.succeeded >= max(group.min_member, 1)
    status, reason = ("True", "Scheduled") if is_scheduled else ("False", "Unschedulable")
    same = (each for each in group.conditions if (each.type, each.status) == (group.condition_type, status))
    since = next((each.last_transition_time for each in same), timestamp(at_s))
    own = Condition(group.condition_type, status, reason, "" if is_scheduled else progress.message, since)
    others = (each for each in group.conditions if each.type != own.type)
    return [{"message": ""} | to_builtins(each) for each in (*others, own)]


def _requested(listed: dict[str, object]) -> Resources:
    """Volcano's job controller writes a ResourceQuota's usage here, with names such as `requests.cpu` and `count/pods`.

    An amount that cannot be read holds nothing, and the group is still a gang.
    """
    amounts: dict[str, int] = {}
    for name, quantity in listed.items():
        if not name.startswith(("limits.", "count/")):
            with suppress(QuantityError):
                amounts[name.removeprefix("requests.")] = thousandths(str(quantity))
    return rounded(amounts)
