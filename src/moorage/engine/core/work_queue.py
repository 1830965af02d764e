"""Follow-ups that come before the next pod's turn."""

from collections.abc import Callable, Hashable, Iterator


class WorkQueue(dict[Hashable, Callable[[], object]]):
    """First in, first out. Something that is asked for twice under one key is done once."""

    __slots__ = ()

    def step(self) -> None:
        self.pop(next(iter(self)))()

    def add_steps(self, steps: Iterator[None]) -> None:
        """Each step goes to the back of the queue, so whatever the last one gave rise to comes first."""

        def step() -> None:
            if next(steps, self) is not self:
                self[step] = step

        self[step] = step
