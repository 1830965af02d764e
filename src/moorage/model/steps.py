"""Long work is a generator that yields after each short step, so that it can share the engine's thread."""

from collections.abc import Generator
from typing import TypeVar

_Result = TypeVar("_Result")


def at_once(steps: Generator[object, None, _Result]) -> _Result:
    """The result, for a caller that keeps nobody waiting."""
    while True:
        try:
            next(steps)
        except StopIteration as end:
            result: _Result = end.value
            return result
