"""What can come next for one of a placed pod's grants: a write, a wait, or the end of the attempt."""

from dataclasses import dataclass

from moorage.engine.commands import Create, Patch
from moorage.fit.rule import Topic


@dataclass(frozen=True, slots=True)
class Wait:
    what: str
    wakes_on: tuple[Topic, ...]


@dataclass(frozen=True, slots=True)
class Broken:
    why: str
    blame_node: bool = False


Step = Create | Patch | Wait | Broken
