"""Kubernetes' own gangs. Version 1.35 has them within a Workload, and later versions have a PodGroup for each."""

from typing import ClassVar

from moorage.model.meta import Metadata, Object, Wire
from moorage.model.pod_groups import Condition, Dialect, Disruption, PodGroup, Priority, Progress, Stage
from moorage.model.topology import SchedulingConstraints


class Workload(Object, frozen=True):
    groups: dict[str, PodGroup]  # By name. Each applies to every replica key on its own.


class _Gang(Wire, frozen=True):
    min_count: int = 1


class _Policy(Wire, frozen=True):
    basic: Wire | None = None
    gang: _Gang | None = None

    @property
    def minimum(self) -> int:
        return max(self.gang.min_count, 1) if self.gang else 0

    @property
    def unsupported(self) -> tuple[str, ...]:
        return () if self.basic or self.gang else ("a scheduling policy other than basic and gang",)


class _ListedGroup(Wire, frozen=True):
    name: str = ""
    policy: _Policy = _Policy()


class _WorkloadSpec(Wire, frozen=True):
    pod_groups: tuple[_ListedGroup, ...] = ()


class WorkloadJson(Wire, frozen=True):
    metadata: Metadata
    spec: _WorkloadSpec = _WorkloadSpec()

    def view(self) -> Workload:
        meta = self.metadata
        groups = {
            each.name: PodGroup(
                *meta.identity,
                Dialect.WORKLOAD,
                meta.created_s,
                each.policy.minimum,
                unsupported=each.policy.unsupported,
            )
            for each in self.spec.pod_groups
        }
        return Workload(*meta.identity, groups)


class _Spec(Wire, frozen=True):
    scheduling_policy: _Policy = _Policy()
    scheduling_constraints: SchedulingConstraints | None = None
    resource_claims: tuple[Wire, ...] = ()
    parent_composite_pod_group_name: str = ""
    priority_class_name: str = ""
    priority: int | None = None
    preemption_policy: str = ""

    @property
    def unsupported(self) -> tuple[str, ...]:
        used = {"resourceClaims": self.resource_claims, "a CompositePodGroup": self.parent_composite_pod_group_name}
        return (*self.scheduling_policy.unsupported, *(feature for feature, value in used.items() if value))


class _Status(Wire, frozen=True):
    conditions: tuple[Condition, ...] = ()


class _PodGroupJson(Wire, frozen=True):
    condition_type: ClassVar[str]
    binds_priority: ClassVar[bool]

    metadata: Metadata
    status: _Status = _Status()

    def _view(self, spec: _Spec, *, goes_whole: bool) -> PodGroup:
        minimum, constraints = spec.scheduling_policy.minimum, spec.scheduling_constraints
        return PodGroup(
            *self.metadata.identity,
            dialect=Dialect.KUBERNETES,
            created_s=self.metadata.created_s,
            min_member=minimum,
            progress=self._progress(minimum),
            conditions=self.status.conditions,
            condition_type=self.condition_type,
            disruption=Disruption.ALL if goes_whole else Disruption.SINGLE,
            priority=Priority(spec.priority_class_name, spec.priority, spec.preemption_policy, self.binds_priority),
            topology=constraints.requests if constraints else (),
            unsupported=spec.unsupported,
        )

    def _progress(self, minimum: int) -> Progress:
        """The status has no counts. That the group was scheduled shows only that its minimum once ran."""
        for each in self.status.conditions:
            if each.type == self.condition_type:
                is_scheduled = each.status == "True"
                return (
                    Progress(Stage.RUNNING, minimum) if is_scheduled else Progress(Stage.QUEUED, message=each.message)
                )
        return Progress(None)


class _Alpha2Spec(_Spec, frozen=True):
    disruption_mode: str = ""


class PodGroupAlpha2Json(_PodGroupJson, frozen=True):
    """Kubernetes 1.36."""

    condition_type = "PodGroupScheduled"
    binds_priority = False

    spec: _Alpha2Spec = _Alpha2Spec()

    def view(self) -> PodGroup:
        return self._view(self.spec, goes_whole=self.spec.disruption_mode == "PodGroup")


class _DisruptionMode(Wire, frozen=True):
    all: Wire | None = None


class _BetaSpec(_Spec, frozen=True):
    disruption_mode: _DisruptionMode = _DisruptionMode()


class PodGroupBetaJson(_PodGroupJson, frozen=True):
    """Kubernetes 1.37, in both its API versions."""

    condition_type = "PodGroupInitiallyScheduled"
    binds_priority = True

    spec: _BetaSpec = _BetaSpec()

    def view(self) -> PodGroup:
        return self._view(self.spec, goes_whole=self.spec.disruption_mode.all is not None)
