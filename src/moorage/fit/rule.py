"""What a placement rule is.

A rule keeps whatever it must know about the pods that hold nodes, and turns a waiting pod into checks.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any

from msgspec import Struct

from moorage.fit.remedy import Remedy
from moorage.fit.table import Mask
from moorage.model.node import Node
from moorage.model.pod import Pod
from moorage.model.refusal import Reason

Rows = int | slice  # NumPy gives one expression both meanings: the test of one node, and the scan of all.
ALL = slice(None)

# Names something that can change, and so wake the pods that it stopped. A rule's own records make poor topics, since a
# trial may drop one and make it anew.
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
        """One that has no column form. It is put to the nodes on its shortlist one by one, best first."""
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
        """The pod comes to hold the node (1), whether bound or only placed, or ceases to (-1)."""

    def audit(self, residents: Sequence[tuple[Pod, str]]) -> Iterable[str]:
        """Where what the rule keeps differs from a fresh count of these pods on these nodes."""
        return ()
