"""Nodes and their taints."""

from moorage.model.meta import Labels, Metadata, Object, Wire, remembered, shared, shared_labels
from moorage.model.resources import ResourceList, Resources, exact, rounded

BARRING_EFFECTS = ("NoSchedule", "NoExecute")


class Taint(Wire, frozen=True):
    key: str
    effect: str = ""
    value: str = ""

    def __str__(self) -> str:
        return f"{self.key}={self.value}" if self.value else self.key


class Node(Object, frozen=True):
    labels: Labels
    allocatable: Resources
    taints: tuple[Taint, ...] = ()
    cordoned: bool = False
    features: tuple[str, ...] = ()


class _Spec(Wire, frozen=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()


class _Status(Wire, frozen=True):
    allocatable: ResourceList = {}
    declared_features: tuple[str, ...] = ()


@remembered
def _amounts(listed: ResourceList) -> Resources:
    return rounded(exact(listed))


class NodeJson(Wire, frozen=True):
    metadata: Metadata
    spec: _Spec = _Spec()
    status: _Status = _Status()

    def view(self) -> Node:
        return Node(
            *self.metadata.identity,
            labels=shared_labels(self.metadata.labels),
            allocatable=_amounts(self.status.allocatable),
            taints=shared(self.spec.taints),
            cordoned=self.spec.unschedulable,
            features=shared(self.status.declared_features),
        )
