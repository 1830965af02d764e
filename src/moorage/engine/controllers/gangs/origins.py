"""Noticing that a job has been restarted while pods of its last run are still there."""

from moorage.engine.core.pod_info import PodInfo
from moorage.model.counts import Groups
from moorage.model.origin import Origin
from moorage.model.refusal import Reason, Refusal

SUPERSEDED = Refusal(Reason.SKIPPED, "Its job has been restarted, and it belongs to the earlier run")


class Origins:
    """One gang's members, by the controller and attempt that they had when they joined."""

    def __init__(self) -> None:
        self._members = Groups[Origin, PodInfo]()
        self._of: dict[PodInfo, Origin] = {}

    def add(self, info: PodInfo) -> None:
        """The members that it supersedes cease to count towards the gang's minimum."""
        if (origin := info.pod.origin) is None:
            return
        for earlier in () if origin in self._members else filter(origin.replaces, self._members):
            for member in self._members[earlier]:
                if member.gang is not None and _supersedes(info, origin, member):
                    member.is_superseded = True
                    member.gang.file(member)
        self._of[info] = origin
        self._members.add(origin, info, 1)

    def discard(self, info: PodInfo) -> None:
        if (origin := self._of.pop(info, None)) is not None:
            self._members.add(origin, info, -1)


def _supersedes(info: PodInfo, origin: Origin, member: PodInfo) -> bool:
    """The new controller may have adopted the member. Within one second, a pod without a node is the later one."""
    new, old = info.pod, member.pod
    return origin.replaces(old.origin) and (new.created_s, not new.node) > (old.created_s, False)
