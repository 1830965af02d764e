"""Which subgroups make up a PodGroup's minimum."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from moorage.engine.core.shortfall import Shortfall
from moorage.model.pod_groups import PodGroup
from moorage.model.subgroups import Subgroup

_ABSENT = "absent subgroups"  # A role that no pod has, so that only members which have succeeded can fill it.


class Census(NamedTuple):
    """Of one subgroup's members."""

    existing: int
    placed: int
    task: str


class Minimum:
    """It takes the subgroups that run, and then those whose pods all exist, each in order, until it has enough."""

    def __init__(self, group: PodGroup, census: Mapping[Subgroup, Census], others: Counter[str], excused: int) -> None:
        """`others` counts the members that are in no subgroup, by task."""
        self.subgroups = set[Subgroup]()
        self.count = group.min_member
        self._group, self._existing = group, Counter(others)
        self._by_role, self._by_task = Counter[str](), Counter(group.min_by_role)
        self._by_policy = [policy.min_sub_groups for policy in group.subgroups]
        self._unused_excuses = 0

        def rank(subgroup: Subgroup) -> tuple[object, ...]:
            existing, placed, _ = census[subgroup]
            return not placed, placed < subgroup.size, existing < subgroup.size, subgroup.order

        short = group.min_member - others.total()
        for subgroup in sorted(census, key=rank):
            existing, placed, task = census[subgroup]
            if excused and not placed and self.absent <= excused:
                break
            if short > 0 or self._by_policy[subgroup.policy] > 0 or self._by_task[task] > others[task]:
                short -= max(existing, subgroup.size)
                self._take(subgroup, existing, task)
        if excused and not all(census[each].placed for each in self.subgroups):
            # A subgroup that has yet to start must not start in part because others have done their work.
            self._unused_excuses = max(excused - self.absent, 0)
            self.count += self._unused_excuses

    @property
    def by_role(self) -> dict[str, int]:
        """A subgroup's title is the role of its members."""
        policies = zip(self._by_policy, self._group.subgroups, strict=True)
        in_subgroups = sum(max(count, 0) * policy.size for count, policy in policies)
        # The pods of subgroups that do not exist may be the very ones that a task lacks.
        beyond_tasks = max(in_subgroups - (self._by_task - self._existing).total(), 0)
        return self._by_role + self._by_task + Counter({_ABSENT: beyond_tasks + self._unused_excuses})

    @property
    def absent(self) -> int:
        """How many of the members that it needs do not exist."""
        return Shortfall(self.count, self.by_role, self._existing, 0).count

    def _take(self, subgroup: Subgroup, existing: int, task: str) -> None:
        self.subgroups.add(subgroup)
        self._by_role[subgroup.title], self._existing[subgroup.title] = subgroup.size, existing
        self._by_policy[subgroup.policy] -= 1
        self._by_task[task] -= subgroup.size
