"""JSON as plain values. It is also YAML, but read as that it would take twenty times as long."""

import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import count

from moorage.manifests.documents import Route
from moorage.manifests.yaml_values import without_nulls

_DECODER = json.JSONDecoder(object_hook=without_nulls, parse_constant=str)
_TOKEN = re.compile(r"[^\s,:]|\Z")


def json_values(text: str) -> Iterator[tuple[object, Callable[[Route], int]]]:
    """One value, or several in a row as `jq` prints them. Raises `JSONDecodeError` and `RecursionError`."""
    end = 0
    while (start := _next_token(text, end)) < len(text):
        value, end = _DECODER.raw_decode(text, start)
        yield value, partial(_line_at, text, start)


def _line_at(text: str, start: int, route: Route) -> int:
    for step in route:
        if (child := next((at for name, at in _children(text, start) if name == step), None)) is None:
            break
        start = child
    return text.count("\n", 0, start) + 1


def _children(text: str, start: int) -> Iterator[tuple[str | int, int]]:
    """The keys or indexes of the value that starts here, each with where its own value starts."""
    end = start + 1
    for index in count() if text[start] in "[{" else ():
        name, at = index, _next_token(text, end)
        if text[at] in "]}":
            return
        if text[start] == "{":
            name, end = _DECODER.raw_decode(text, at)
            at = _next_token(text, end)
        yield name, at
        _, end = _DECODER.raw_decode(text, at)


def _next_token(text: str, start: int) -> int:
    found = _TOKEN.search(text, start)
    assert found is not None
    return found.start()
