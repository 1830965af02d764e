"""What a queue's ancestors have set, during a walk down the tree."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TypeVar

_Value = TypeVar("_Value")


@contextmanager
def overlaid(table: dict[str, _Value], entries: Mapping[str, _Value]) -> Iterator[None]:
    """Costs as much as `entries`. A copy for each queue would cost as much as all of its ancestors."""
    hidden = {name: table[name] for name in entries if name in table}
    table.update(entries)
    yield
    for name in entries:
        del table[name]
    table.update(hidden)
