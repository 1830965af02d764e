"""Subgroups, which each start whole.

The subgroups that a PodGroup needs for its minimum stay in its gang, each as a role. Every other subgroup is a gang of
its own, which gets in line once the PodGroup has started.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from typing import TYPE_CHECKING

from moorage.engine.controllers.gangs.origins import SUPERSEDED
from moorage.engine.controllers.gangs.runs import SIBLINGS_S
from moorage.engine.controllers.gangs.subgroup_minimum import Census, Minimum
from moorage.engine.core.clock import Clock
from moorage.engine.core.gang import Gang, entry_for
from moorage.engine.core.pod_info import BOUND, PodInfo
from moorage.engine.core.shortfall import Shortfall
from moorage.model.pod_groups import PodGroup
from moorage.model.refusal import Reason, Refusal
from moorage.model.resources import NOTHING, Resources, sum_of
from moorage.model.subgroups import Subgroup, subgroup_of

if TYPE_CHECKING:
    from moorage.engine.controllers.gangs.pod_groups import PodGroupGang

Transfer = Callable[[PodInfo, Gang, str], None]  # Makes the pod a member of this gang, in this role.


class SubgroupGang(Gang):
    def __init__(self, subgroup: Subgroup, parent: "PodGroupGang", clock: Clock) -> None:
        super().__init__(f"{subgroup.title} of {parent.title}", parent.on_change)
        self.minimum = self._size = subgroup.size
        self._parent, self._clock = parent, clock

    def part_with(self, info: PodInfo) -> None:
        super().part_with(info)
        self._parent.note_departure(info)

    def reconcile(self) -> None:
        parent = self._parent
        self.minimum, self.gathering_max_s = self._needed(), parent.gathering_max_s
        may_start = parent.subgroups.may_start or (self.is_half_started and parent.objections.refusal is None)
        self.is_open = may_start and not self.shortfall(self.existing).count
        if not parent.is_idle:
            parent.changed()

    def _needed(self) -> int:
        """It is not known which subgroups the members that have succeeded were in, so any may count them."""
        size, excused = self._size, self._parent.excused
        if not (excused and 0 < len(self.members) < size):
            return size
        newest_s = max(info.pod.created_s for info in self.members.values())
        if not self.placed and 0 < (wait_s := newest_s + SIBLINGS_S - self._clock.now_s) <= SIBLINGS_S:
            self._clock.after(wait_s, self, self.changed)
            return size
        return max(size - excused, len(self.members))

    def is_broken(self, present: Mapping[str, int] | None = None) -> bool:
        return super().is_broken(present) or self._parent.is_broken()

    @property
    def admission_state(self) -> Hashable:
        return self.is_open

    def admits(self, info: PodInfo) -> bool:
        return self.is_open and not info.is_superseded

    def why_not_in_line(self, info: PodInfo) -> Refusal:
        if info.is_superseded:
            return SUPERSEDED
        if self.shortfall(self.existing).count:
            return self._parent.objections.refusal or self.too_few_members()
        return self._parent.objections.refusal or Refusal(
            Reason.SKIPPED, f"Waiting until {self._parent.title} has started, which it can without this subgroup"
        )

    def uncovered(self, info: PodInfo) -> Resources:
        return info.request

    def close(self) -> None:
        self._clock.cancel(self)


class Subgroups:
    """Those of one PodGroup. If it has any policy, this keeps the gang's `minimum` and `minimum_by_role` up."""

    def __init__(self, gang: "PodGroupGang", clock: Clock, transfer: Transfer) -> None:
        self.gangs: dict[Subgroup, SubgroupGang] = {}
        self.may_start = False  # The PodGroup has started, and is whole.
        self.request = NOTHING  # Of all the members of `gangs`.
        self._gang, self._clock, self._transfer = gang, clock, transfer
        self._of: dict[PodInfo, Subgroup] = {}
        self._is_divided = self._is_stale = False
        self._excused = 0

    def members(self) -> Iterator[PodInfo]:
        """All the PodGroup's."""
        for gang in (self._gang, *self.gangs.values()):
            yield from gang.members.values()

    def review(self, info: PodInfo, group: PodGroup | None) -> None:
        if group is not None and (subgroup := subgroup_of(info.pod.labels, group.subgroups)):
            self._of[info], self._is_stale = subgroup, True
        else:
            self.forget(info)

    def forget(self, info: PodInfo) -> None:
        self._is_stale |= self._is_divided
        self._of.pop(info, None)

    def has_yet_to_sort(self, info: PodInfo) -> bool:
        """No member changes its gang while a preemption is being planned."""
        return info in self._of and info.membership.role != self._of[info].title

    def are_enough(self, group: PodGroup) -> bool:
        """Whether the members that exist would make the PodGroup whole without any that have succeeded."""
        if group.subgroups:
            return not Minimum(group, *self._count(), excused=0).absent
        return not Shortfall(group.min_member, group.min_by_role, self._gang.existing, 0).count

    def regroup(self, group: PodGroup | None) -> None:
        gang = self._gang
        is_due = self._is_stale or (self._is_divided and self._excused != gang.excused)
        if not is_due or any(each.is_in_doubt and each.members for each in self.gangs.values()):
            return
        self._is_stale, self._excused, needed = False, gang.excused, set[Subgroup]()
        if group is not None and group.subgroups:
            minimum = Minimum(group, *self._count(), gang.excused)
            needed, gang.minimum_by_role = minimum.subgroups, minimum.by_role
            gang.minimum = max(minimum.count, sum(gang.minimum_by_role.values()))
        self._move_members(needed)

    def follow_group(self, group: PodGroup | None) -> None:
        self._is_divided, self._is_stale = bool(group and group.subgroups), True

    def follow_gang(self) -> None:
        """A subgroup must not start before the minimum is bound, since those bindings may still fail."""
        gang = self._gang
        may_start = gang.is_open and not gang.missing and bool(self.gangs)
        if may_start and not self.may_start:
            bound = Counter(info.membership.role for info in gang.at[BOUND] if entry_for(info).stays)
            may_start = not gang.shortfall(bound).count
        if may_start != self.may_start:
            self.may_start = may_start
            for each in self.gangs.values():
                each.changed()

    def _count(self) -> tuple[dict[Subgroup, Census], Counter[str]]:
        """With the members that are in no subgroup, by task."""
        members, others = defaultdict[Subgroup, list[PodInfo]](list), Counter[str]()
        for info in self.members():
            if entry_for(info).stays and info in self._of:
                members[self._of[info]].append(info)
            elif entry_for(info).stays:
                others[_task_of(info)] += 1
        return {
            subgroup: Census(len(infos), sum(bool(info.node) for info in infos), _task_of(infos[0]))
            for subgroup, infos in members.items()
        }, others

    def _move_members(self, needed: set[Subgroup]) -> None:
        for info in list(self.members()):
            subgroup = self._of.get(info)
            home = self._gang if subgroup is None or subgroup in needed else self._gang_of(subgroup)
            role = subgroup.title if subgroup else _task_of(info)
            if (home, role) != (info.gang, info.membership.role):
                self._transfer(info, home, role)
        self.gangs = {subgroup: each for subgroup, each in self.gangs.items() if each.members}
        self.request = sum_of(info.request for each in self.gangs.values() for info in each.members.values())
        for each in self.gangs.values():
            each.changed()

    def _gang_of(self, subgroup: Subgroup) -> SubgroupGang:
        if subgroup not in self.gangs:
            self.gangs[subgroup] = SubgroupGang(subgroup, self._gang, self._clock)
        return self.gangs[subgroup]


def _task_of(info: PodInfo) -> str:
    return info.pod.group.role if info.pod.group else ""
