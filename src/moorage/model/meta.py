"""What every API object has.

Each kind comes as two types: a private one that names just the JSON fields we read, so that the decoder skips the
rest, and a slim view that the scheduler keeps. Views refer to nothing mutable, so the collector need not track them.
"""

from collections.abc import Callable, Hashable
from datetime import UTC, datetime
from functools import lru_cache
from typing import Protocol, TypeVar, TypeVarTuple, cast

from msgspec import Struct, json

Labels = dict[str, str]
_Value = TypeVar("_Value", bound=Hashable)
_Parts = TypeVarTuple("_Parts")

_REMEMBERED_MAX = 2048
_REMEMBERED_KEY_BYTES_MAX = 2048

YEAR_9999_S = 253_370_764_800


class Wire(Struct, frozen=True, gc=False, rename="camel"):
    """A part of an object's JSON."""


class Value(Struct, frozen=True, gc=False, cache_hash=True):
    """An immutable value that is cheap to use as a key."""


class Owner(Wire, frozen=True):
    api_version: str = ""
    kind: str = ""
    name: str = ""
    uid: str = ""
    controller: bool = False


class Metadata(Wire, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    labels: Labels = {}
    owner_references: tuple[Owner, ...] = ()

    @property
    def identity(self) -> tuple[str, str, str, int]:
        """The leading fields of an `Object`."""
        return shared(self.namespace), self.name, self.uid, int(self.resource_version or 0)

    @property
    def created_s(self) -> int:
        return int(self.creation_timestamp.timestamp()) if self.creation_timestamp else 0

    @property
    def controller(self) -> Owner | None:
        return next((shared(owner) for owner in self.owner_references if owner.controller), None)

    @property
    def controller_uid(self) -> str:
        return controller.uid if (controller := self.controller) else ""


class Object(Struct, frozen=True, gc=False):
    namespace: str
    name: str
    uid: str
    version: int  # The resourceVersion, which grows within one kind.

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


def timestamp(at_s: float, precision: str = "seconds") -> str:
    return datetime.fromtimestamp(at_s, UTC).isoformat(timespec=precision).replace("+00:00", "Z")


class _Sharing(Protocol):
    def __call__(self, value: _Value, /) -> _Value: ...


def _sharing(values_max: int) -> _Sharing:
    return cast("_Sharing", lru_cache(values_max, typed=True)(lambda value: value))


shared = _sharing(16384)  # One copy of a value that many objects repeat. Equal keys then compare by identity, too.
shared_briefly = _sharing(256)  # For values that can be so large that few may outlive their objects.


def shared_labels(labels: Labels) -> Labels:
    return {shared(key): shared(value) for key, value in labels.items()}


def remembered(function: Callable[[*_Parts], _Value]) -> Callable[[*_Parts], _Value]:
    """Caches what follows from parts of an object's JSON. Those hold dicts, so the key is their text."""
    results: dict[bytes, _Value] = {}

    def recall(*parts: *_Parts) -> _Value:
        key = json.encode(parts)
        if (result := results.get(key)) is None:
            result = shared(function(*parts))
            if len(results) >= _REMEMBERED_MAX:
                results.clear()
            if len(key) <= _REMEMBERED_KEY_BYTES_MAX:
                results[key] = result
        return result

    return recall
