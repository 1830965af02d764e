"""What a placement rule is.

A rule keeps whatever it must know about the pods that hold nodes, and turns a waiting pod into checks.
"""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from moorage.fit.table import Mask
from moorage.model.pod import Pod

Rows = int | slice  # NumPy gives one expression both meanings: the test of one node, and the scan of all.
ALL = slice(None)

Topic = Hashable  # Names something that can change, and so wake the pods that it stopped.


@dataclass(frozen=True, slots=True)
class Check:
    obstacle: str  # Follows a count of the nodes that fail: "3 with too little cpu".
    passes: Callable[[Rows], Any]
    # A change to a node, or a pod leaving it, always gives that node another look. These are the changes elsewhere.
    wakes_on: tuple[Topic, ...] = ()

    @classmethod
    def fixed(cls, obstacle: str, mask: Mask) -> "Check":
        return cls(obstacle, mask.__getitem__)


class Rule:
    def checks(self, pod: Pod) -> Sequence[Check]:
        return ()

    def count(self, pod: Pod, node: str, sign: int) -> None:
        """The pod comes to hold the node (1), whether bound or only placed, or ceases to (-1)."""

    def audit(self, residents: Sequence[tuple[Pod, str]]) -> Iterable[str]:
        """Where what the rule keeps differs from a fresh count of these pods on these nodes."""
        return ()
