"""What makes a pod a worse victim of preemption: its disruption budgets and its priority class."""

from msgspec import field

from moorage.model.meta import Labels, Metadata, Object, Wire
from moorage.model.pod import YUNIKORN
from moorage.model.selectors import LabelSelector, Selector, matches


class DisruptionBudget(Object, frozen=True):
    selector: Selector | None  # None selects no pod, and the empty selector all those of the namespace.
    allowed: int

    def covers(self, labels: Labels) -> bool:
        """For a pod of the budget's own namespace."""
        return self.selector is not None and matches(self.selector, labels)


class PriorityClass(Object, frozen=True):
    allows_preemption: bool


class _BudgetSpec(Wire, frozen=True):
    selector: LabelSelector | None = None


class _BudgetStatus(Wire, frozen=True):
    disruptions_allowed: int = 0


class DisruptionBudgetJson(Wire, frozen=True):
    metadata: Metadata
    spec: _BudgetSpec = _BudgetSpec()
    status: _BudgetStatus = _BudgetStatus()

    def view(self) -> DisruptionBudget:
        selector = None if self.spec.selector is None else self.spec.selector.requirements
        return DisruptionBudget(*self.metadata.identity, selector, self.status.disruptions_allowed)


class _ClassAnnotations(Wire, frozen=True):
    allow_preemption: str = field(default="", name=f"{YUNIKORN}allow-preemption")


class _ClassMetadata(Metadata, frozen=True):
    annotations: _ClassAnnotations = _ClassAnnotations()


class PriorityClassJson(Wire, frozen=True):
    metadata: _ClassMetadata

    def view(self) -> PriorityClass:
        return PriorityClass(*self.metadata.identity, self.metadata.annotations.allow_preemption != "false")
