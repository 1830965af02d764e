"""The PodGroups of other schedulers: one view, and a small reader and writer for each dialect."""

from contextlib import suppress
from enum import Enum, StrEnum, auto

from msgspec import Struct

from moorage.model.meta import Metadata, Object, Value, Wire, timestamp
from moorage.model.quantity import QuantityError, thousandths
from moorage.model.resources import Resources, rounded


class Dialect(StrEnum):
    """The API group of a PodGroup."""

    COSCHEDULING = "scheduling.x-k8s.io"
    VOLCANO = "scheduling.volcano.sh"


class GroupRef(Value, frozen=True):
    """The PodGroup that a pod names. It is in the pod's namespace, and may not exist yet."""

    dialect: Dialect
    name: str
    role: str = ""


class Stage(Enum):
    PENDING = auto()  # Too few pods exist.
    QUEUED = auto()  # Pods may be created, or they wait for room.
    RUNNING = auto()
    BROKEN = auto()  # It has started, and fewer than `min_member` run.
    SUCCEEDED = auto()
    FAILED = auto()


class Progress(Value, frozen=True):
    stage: Stage | None  # None until a scheduler has taken the group up.
    running: int = 0
    succeeded: int = 0
    failed: int = 0
    message: str = ""  # Only Volcano's dialect has a place for it.


class PodGroup(Object, frozen=True):
    dialect: Dialect
    created_s: int
    min_member: int
    min_by_role: dict[str, int]
    min_resources: Resources
    progress: Progress  # As its status shows it.
    has_conditions: bool
    timeout_s: int = 0  # `scheduleTimeoutSeconds`. Zero if there is none.


class _Spec(Wire, frozen=True):
    min_member: int = 1
    min_task_member: dict[str, int] = {}
    min_resources: dict[str, object] = {}
    schedule_timeout_seconds: int | None = None


class _Condition(Wire, frozen=True):
    reason: str = ""
    message: str = ""


class _Status(Wire, frozen=True):
    phase: str = ""
    running: int = 0
    succeeded: int = 0
    failed: int = 0
    conditions: tuple[_Condition, ...] = ()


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
            min_by_role={role: count for role, count in spec.min_task_member.items() if count > 0},
            min_resources=_requested(spec.min_resources),
            progress=Progress(stage, status.running, status.succeeded, status.failed, message),
            has_conditions=bool(status.conditions),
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
        condition = status.conditions[-1] if status.conditions else _Condition()
        stages = [stage for stage, words in _VOLCANO_WORDS.items() if words.phase == status.phase]
        told = [stage for stage in stages if _VOLCANO_WORDS[stage].reason == condition.reason]
        return self._view(Dialect.VOLCANO, next(iter(told or stages), None), condition.message)


def status_patch(group: PodGroup, progress: Progress, at_s: float) -> dict[str, object]:
    """A merge patch, in the group's dialect."""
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
    lacks_condition = group.dialect is Dialect.VOLCANO and not group.has_conditions
    return not lacks_condition and status_patch(group, group.progress, 0) == status_patch(group, progress, 0)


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
