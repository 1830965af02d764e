"""Reading much of the engine a little at a time.

Such work is a generator that yields None wherever the scheduler may have a turn. The engine changes at each of those
points, so no live collection may be iterated across one.
"""

import asyncio
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import TypeVar, cast

from moorage.web.units import encode

STEP_S = 0.002  # How long to work before the scheduler may run again.
PART = 200  # How many cheap items are handled between two pauses.
EAGER_MAX = 2  # A list this short is not worth a generator.

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")

Steps = Generator[None, None, _Result]


async def finished(work: Steps[_Result]) -> _Result:
    """For a result of bounded size. `streaming` sends the others as they are made."""
    pause_s = time.perf_counter() + STEP_S
    try:
        while True:
            next(work)
            if time.perf_counter() >= pause_s:
                await asyncio.sleep(0)
                pause_s = time.perf_counter() + STEP_S
    except StopIteration as end:
        return cast("_Result", end.value)


def parts(items: Iterable[_Item], size: int = PART) -> Iterator[list[_Item]]:
    """The items as they are now, in pieces. The caller pauses after each."""
    copied = list(items)
    return (copied[start : start + size] for start in range(0, len(copied), size))


def chosen(items: Iterable[_Item], is_wanted: Callable[[_Item], object]) -> Steps[list[_Item]]:
    wanted: list[_Item] = []
    for part in parts(items):
        wanted += filter(is_wanted, part)
        yield
    return wanted


def lazily(items: Sequence[_Item], render: Callable[[_Item], object]) -> Iterable[object]:
    """A JSON list that is made as it is sent. `render` gives None for an item that no longer belongs."""
    return list(filter(None, map(render, items))) if len(items) <= EAGER_MAX else map(render, items)


def in_turn(items: Iterable[_Item], render: Callable[[_Item], Steps[object]]) -> Iterator[object]:
    """Like `lazily`, for items that take steps of their own."""
    for item in items:
        yield (yield from render(item))


def as_json(value: object) -> Iterator[bytes]:
    """An iterator within `value` is a list, in which None is only a pause. Pauses come out as empty pieces."""
    if isinstance(value, Iterator):
        yield from _list(value)
        return
    try:
        whole = encode(value)
    except TypeError:  # It holds an iterator.
        if not isinstance(value, dict | list):
            raise
    else:
        yield whole
        return
    yield from _object(value) if isinstance(value, dict) else _list(value)


def _list(items: Iterable[object]) -> Iterator[bytes]:
    yield b"["
    separator = b""
    for item in items:
        if item is None:
            yield b""
        else:
            yield separator
            yield from as_json(item)
            separator = b","
    yield b"]"


def _object(fields: dict[str, object]) -> Iterator[bytes]:
    """It is never empty, since one of its fields holds an iterator."""
    separator = b"{"
    for name, value in fields.items():
        yield separator + encode(name) + b":"
        yield from as_json(value)
        separator = b","
    yield b"}"


def line_of_json(work: Steps[object]) -> Generator[bytes, None, None]:
    try:
        while True:
            next(work)
            yield b""
    except StopIteration as end:
        result = end.value
    yield from as_json(result)
    yield b"\n"
