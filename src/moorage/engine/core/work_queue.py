"""Follow-ups that come before the next pod's turn."""

from collections.abc import Callable, Hashable


class WorkQueue(dict[Hashable, Callable[[], object]]):
    """First in, first out. Something that is asked for twice under one key is done once."""

    __slots__ = ()

    def step(self) -> None:
        self.pop(next(iter(self)))()
