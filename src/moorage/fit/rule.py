"""What a placement rule is.

A rule keeps whatever it must know about the pods that occupy nodes, and turns a waiting pod into filters.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from msgspec import Struct

from moorage.fit.remedy import Remedy
from moorage.fit.table import Mask
from moorage.model.node import Node
from moorage.model.pod import Pod
from moorage.model.refusal import Reason

Rows = int | slice  # With NumPy indexing, the same expression tests one node or scans them all.
ALL = slice(None)

# Names something whose change can wake unschedulable pods. Do not use a rule's own objects as topics, since a
# statement may drop such an object and make it anew.
Topic = Hashable


class Filter(Struct, frozen=True):
    obstacle: str  # Follows a count of the nodes that fail: "3 with too little cpu".
    passes: Callable[[Rows], Any]
    wakes_on: tuple[Topic, ...] = ()  # What could make a node pass, apart from a change to that node or to its room.
    confirm: Callable[[Node], bool] | None = None
    remedy: Remedy | None = None

    @classmethod
    def fixed(
        cls, obstacle: str, mask: Mask, wakes_on: tuple[Topic, ...] = (), remedy: Remedy | None = None
    ) -> "Filter":
        return cls(obstacle, mask.__getitem__, wakes_on, None, remedy)

    @classmethod
    def costly(
        cls, obstacle: str, shortlist: Callable[[], Mask], confirm: Callable[[Node], bool], wakes_on: tuple[Topic, ...]
    ) -> "Filter":
        """A filter that cannot be computed as a column. It runs on its shortlisted nodes one by one, best first."""
        return cls(obstacle, lambda rows: rows is not ALL or shortlist(), wakes_on, confirm)


class BlockedError(Exception):
    """No node could take the pod, so there is no need to look at any."""

    def __init__(self, why: str, *wakes_on: Topic, reason: Reason = Reason.UNSCHEDULABLE) -> None:
        super().__init__(why)
        self.wakes_on, self.reason = wakes_on, reason


class Rule:
    def filters(self, pod: Pod) -> Sequence[Filter]:
        return ()

    def count(self, pod: Pod, node: str, sign: int) -> None:
        """The pod starts (1) or stops (-1) occupying the node, whether it is bound or only assumed."""

    def audit(self, residents: Sequence[tuple[Pod, str]]) -> Iterable[str]:
        """Where what the rule keeps differs from a fresh count of these pods on these nodes."""
        return ()
