"""What a gang still needs."""

from collections.abc import Mapping
from typing import Self

from moorage.engine.core.pod_info import PodInfo
from moorage.model.counts import Counts


class Shortfall:
    """So many more members, of which some must have certain roles."""

    def __init__(self, count: int, by_role: Mapping[str, int], present: Mapping[str, int], excused: int) -> None:
        """`excused` members have done their work, in roles that are no longer known."""
        self._by_role = Counts({role: short for role in by_role if (short := by_role[role] - present.get(role, 0)) > 0})
        self._named, self._excused = sum(self._by_role.values()), excused
        self.count = max(max(count - sum(present.values()), self._named) - excused, 0)

    def wants(self, role: str) -> bool:
        return self.count > 0 and (role in self._by_role or self.count + self._excused > self._named)

    def fill(self, role: str) -> None:
        self.count -= 1
        if role in self._by_role:
            self._by_role.add(role, -1)
            self._named -= 1

    def copy(self) -> Self:
        other = type(self)(0, self._by_role, {}, self._excused)
        other.count = self.count
        return other

    def after(self, role: str) -> Self:
        """What would be left with one more member in this role."""
        other = self.copy()
        other.fill(role)
        return other

    def is_met_by(self, more: Mapping[str, int]) -> bool:
        unfilled = sum(max(short - more.get(role, 0), 0) for role, short in self._by_role.items())
        return sum(more.values()) >= self.count and unfilled <= self._excused

    def take(self, members: list[PodInfo]) -> list[PodInfo]:
        """The first of these that would make it good."""
        taken = []
        for info in members:
            if self.wants(info.membership.role):
                self.fill(info.membership.role)
                taken.append(info)
        return taken


def vital_roles(count: int, by_role: Mapping[str, int], present: Mapping[str, int], excused: int) -> frozenset[str]:
    """The roles in which one member fewer would leave a shortfall."""
    named = sum(max(wanted - present.get(role, 0), 0) for role, wanted in by_role.items())
    if max(count - sum(present.values()) + 1, named) > excused:
        return frozenset(present)
    return frozenset(
        role for role in present if named == excused and role in by_role and present[role] <= by_role[role]
    )
