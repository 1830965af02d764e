"""Work that looks at many pods, and so is put off, done once for many changes, and done in steps."""

from collections.abc import Callable, Iterator

from moorage.engine.core.clock import Clock


class Action:
    def __init__(self, clock: Clock, work: Callable[[], Iterator[None]], weight: int = 1) -> None:
        """`work` yields after each short step. Anything can have happened by the time it resumes.

        A step takes about as long as `weight` placements.
        """
        self.weight = weight
        self._clock, self._work = clock, work
        self._due_s: float | None = None
        self._steps: Iterator[None] | None = None
        self._again = False

    def __bool__(self) -> bool:
        return self._steps is not None

    def plan(self, delay_s: float) -> None:
        """Begin within this time."""
        due_s = self._clock.now_s + delay_s
        if self._due_s is None or due_s < self._due_s:
            self._due_s = due_s
            self._clock.after(delay_s, self, self._begin)

    def step(self) -> None:
        if self._steps is not None and next(self._steps, self) is self:
            self._steps, self._again = self._work() if self._again else None, False

    def _begin(self) -> None:
        self._due_s, self._again = None, self._steps is not None
        self._steps = self._steps or self._work()
