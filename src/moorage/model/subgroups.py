"""Volcano's `subGroupPolicy`, which divides a PodGroup's pods into subgroups that each start whole."""

from collections.abc import Sequence

from moorage.model.meta import Labels, Value, Wire
from moorage.model.selectors import LabelSelector, matches
from moorage.model.topology import NetworkTopology

POLICIES_MAX = 64  # Each pod is tried against each.


class SubgroupPolicy(Wire, frozen=True):
    name: str = ""
    sub_group_size: int = 1
    min_sub_groups: int = 0
    label_selector: LabelSelector = LabelSelector()
    match_label_keys: tuple[str, ...] = ()
    network_topology: NetworkTopology | None = None

    @property
    def size(self) -> int:
        return max(self.sub_group_size, 1)


class Subgroup(Value, frozen=True):
    policy: int  # Its place in the PodGroup's list.
    values: tuple[str, ...]  # Of the policy's `matchLabelKeys`.
    title: str
    size: int

    @property
    def order(self) -> tuple[int, list[tuple[int, str]]]:
        """The values are usually indexes, and 2 comes before 10."""
        return self.policy, [(len(value), value) for value in self.values]


def subgroup_of(labels: Labels, policies: Sequence[SubgroupPolicy]) -> Subgroup | None:
    """By the first policy that selects the pod, and whose keys it has."""
    for place, policy in enumerate(policies):
        values = tuple(labels.get(key, "") for key in policy.match_label_keys)
        if all(values) and matches(policy.label_selector.requirements, labels):
            return Subgroup(place, values, f"subgroup {'/'.join((policy.name or str(place), *values))}", policy.size)
    return None
