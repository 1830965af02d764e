"""What the engine is about to do, for checkers that judge each decision against the books as they stand before it."""

from collections.abc import Callable
from typing import NamedTuple

from moorage.engine.record import Record


class Assuming(NamedTuple):
    """The pod takes this node, and its binding begins."""

    record: Record
    node: str


class Nominating(NamedTuple):
    record: Record
    awaited: tuple[Record, ...]  # The pods that must leave first.


class Evicting(NamedTuple):
    record: Record
    beneficiary: Record | None


Decision = Assuming | Nominating | Evicting
Checker = Callable[[Decision], object]
