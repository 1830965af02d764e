"""What would make a node pass a check. Each check brings its own, and none is asked until a pod has been refused."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec import Struct

from moorage.fit.table import Mask, Scores
from moorage.model.pod import Pod

# Efforts decide which miss is the nearest. One unit is to wait for all that the pod asks of one resource.
TOLERATE = 3.0
REPAIR = 3.5
RELAX = 4.0  # The pod's author wrote the rule down, and presumably meant it.
HOPELESS = 10.0


class Fix(NamedTuple):
    change: str  # Follows "To fit gpu-7, ".
    helps: Mask | bool  # The other nodes that would then pass the check.


class Remedy(Struct, frozen=True):
    """Checks with equal remedies are overcome together. This one stands for those that nothing simple overcomes."""

    def effort(self) -> Scores | float:
        """How far from passing a node is that fails: one number for them all, or a column."""
        return HOPELESS

    def fix(self, pod: Pod, row: int) -> Fix | None:
        """A change that is sure to make this node pass the check, and cannot make it fail another."""
        return None


class Change(Remedy, frozen=True):
    """The same words serve for any node."""

    words: str
    size: float
    is_to_the_node: bool = False  # A change to the pod helps on every node at once.
    has_side_effects: Callable[[Pod], bool] | None = None

    def effort(self) -> float:
        return self.size

    def fix(self, pod: Pod, row: int) -> Fix | None:
        if self.has_side_effects and self.has_side_effects(pod):
            return None
        return Fix(self.words, helps=not self.is_to_the_node)
