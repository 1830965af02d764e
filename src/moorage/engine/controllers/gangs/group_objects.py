"""The PodGroups and Workloads that the API server has."""

from functools import partial

from moorage.model.kinds import GROUP_KINDS, Follower, Kind, find_group
from moorage.model.meta import Object
from moorage.model.pod_groups import GroupRef, PodGroup


class GroupObjects:
    def __init__(self) -> None:
        self._objects: dict[tuple[Kind, str], Object] = {}

    def followers(self) -> dict[Kind, Follower]:
        return {kind: partial(self._follow, kind) for kinds in GROUP_KINDS.values() for kind in kinds}

    def find(self, namespace: str, ref: GroupRef) -> tuple[Kind, PodGroup | None]:
        return find_group(namespace, ref, lambda kind, key: self._objects.get((kind, key)))

    def _follow(self, kind: Kind, key: str, subject: Object | None) -> None:
        if subject is None:
            del self._objects[kind, key]
        else:
            self._objects[kind, key] = subject
