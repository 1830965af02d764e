"""One object as it was written, and the way from a fault in it back to its file and line."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import msgspec

from moorage.model.errors import UserError
from moorage.model.quantity import QuantityError

Manifest = dict[str, Any]
Route = tuple[str | int, ...]  # The keys and indexes that lead to a value.

_Shape = TypeVar("_Shape")
_STEP = re.compile(r"\.([^.\[]+)|\[(\d+)\]")
_TYPES = {
    "str": "text",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a list",
    "object": "a map",
    "null": "nothing",
}
_TYPE_NAMES = {dict: "object", list: "array", type(None): "null"}


@dataclass(frozen=True, slots=True)
class Document:
    kind: str
    body: Manifest  # Without the keys whose value is null, which mean the same as absent ones.
    file: str
    line_at: Callable[[Route], int]  # Follows a route for as far as the file has it.
    route: Route = ()

    def part(self, kind: str, body: Manifest, *route: str | int) -> "Document":
        """An object that lies within this one, or is made from a template there."""
        return Document(kind, body, self.file, self.line_at, self.route + route)

    def read_as(self, shape: type[_Shape]) -> _Shape:
        with self.blamed():
            return msgspec.convert(self.body, shape)

    def error(self, complaint: str, *route: str | int) -> UserError:
        return UserError(f"{self.file}, line {self.line_at(self.route + route)}: {complaint}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except msgspec.ValidationError as error:
            raise self._invalid(str(error)) from None
        except QuantityError as error:
            route = next(_routes_to(error.text, self.body), ())
            raise self.error(f"{_spelled(route)}: {error}", *route) from None
        except (ValueError, OverflowError, RecursionError) as error:
            raise self.error(f"this {self.kind} cannot be read: {error}") from None

    def _invalid(self, message: str) -> UserError:
        """From msgspec's words, such as "Expected `str`, got `int` - at `$.metadata.labels[...]`"."""
        complaint, _, where = message.partition(" - at ")
        route: Route = tuple(key or int(index) for key, index in _STEP.findall(where.strip("`").removesuffix("[...]")))
        if not (types := re.fullmatch(r"Expected `(.+)`, got `(\w+)`", complaint)):
            return self.error(f"{_spelled(route) or self.kind}: {complaint}", *route)
        wanted, found = types[1].removesuffix(" | null"), types[2]
        if where.endswith("[...]`"):
            route += self._key_with(found, route)
        words = " or ".join(_TYPES.get(each, "a time") for each in wanted.replace("int | float", "float").split(" | "))
        hint = "; put it in quotes" if wanted == "str" and found in ("int", "float", "bool") else ""
        return self.error(f"{_spelled(route)} must be {words}, not {_TYPES.get(found, found)}{hint}", *route)

    def _key_with(self, type_name: str, route: Route) -> Route:
        values: Any = self.body
        for step in route:
            values = values[step]
        return next(((k,) for k, v in values.items() if _TYPE_NAMES.get(type(v), type(v).__name__) == type_name), ())


def _routes_to(text: str, value: object, route: Route = ()) -> Iterator[Route]:
    """Quantities are in a spec or a status, and a label or a name may happen to be spelled like one."""
    if isinstance(value, dict | list):
        for step, child in value.items() if isinstance(value, dict) else enumerate(value):
            if step not in ("metadata", "name", "image", "env", "args", "command"):
                yield from _routes_to(text, child, (*route, step))
    elif str(value).strip() == text:
        yield route


def _spelled(route: Route) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step[:80]}" for step in route).removeprefix(".")
