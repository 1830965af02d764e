"""The PodGroups and Workloads that the API server has."""

from functools import partial

from msgspec.structs import replace

from moorage.model.constraints import UNCONSTRAINED
from moorage.model.kinds import GROUP_KINDS, Follower, Kind, find_group
from moorage.model.meta import Object, shared
from moorage.model.pod import Pod
from moorage.model.pod_groups import GroupRef, PodGroup
from moorage.model.topology import PodSet


class GroupObjects:
    def __init__(self) -> None:
        self._objects: dict[tuple[Kind, str], Object] = {}

    def followers(self) -> dict[Kind, Follower]:
        return {kind: partial(self._follow, kind) for kinds in GROUP_KINDS.values() for kind in kinds}

    def find(self, namespace: str, ref: GroupRef) -> tuple[Kind, PodGroup | None]:
        return find_group(namespace, ref, lambda kind, key: self._objects.get((kind, key)))

    def with_topology(self, pod: Pod) -> Pod:
        """The pod, as if the topology that its group now asks for were in its own spec."""
        if pod.group is None or pod.is_placeholder or pod.annotations.task_groups:
            return pod
        _, group = self.find(pod.namespace, pod.group)
        if group is None or not ((requests := group.topology_for(pod.labels)) or pod.constraints.pod_sets):
            return pod
        job, own = (
            (pod.namespace, *pod.group.identity),
            [each for each in pod.constraints.pod_sets if not each.is_of_group],
        )
        added = (PodSet(job, each, not group.min_member, is_of_group=True) for each in requests)
        # Volcano's controller copies a pod's annotations to the group that it makes for it.
        constraints = replace(
            pod.constraints, pod_sets=(*(each for each in added if PodSet(job, each.request) not in own), *own)
        )
        return replace(pod, constraints=UNCONSTRAINED if constraints == UNCONSTRAINED else shared(constraints))

    def _follow(self, kind: Kind, key: str, subject: Object | None) -> None:
        if subject is None:
            del self._objects[kind, key]
        else:
            self._objects[kind, key] = subject
