"""What every API object has.

Each kind comes as two types: a private one that names just the JSON fields we read, so that the decoder skips the
rest, and a slim view that the scheduler keeps. Views refer to nothing mutable, so the collector need not track them.
"""

from collections.abc import Hashable
from datetime import UTC, datetime
from functools import lru_cache
from typing import TypeVar, cast

from msgspec import Struct

Labels = dict[str, str]
_Value = TypeVar("_Value", bound=Hashable)


class Wire(Struct, frozen=True, gc=False, rename="camel"):
    """A part of an object's JSON."""


class Value(Struct, frozen=True, gc=False, cache_hash=True):
    """An immutable value that is cheap to use as a key."""


class Owner(Wire, frozen=True):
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
    def controller_uid(self) -> str:
        return next((owner.uid for owner in self.owner_references if owner.controller), "")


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


def shared(value: _Value) -> _Value:
    """One copy of a value that many objects repeat. Equal keys then compare by identity, too."""
    return cast("_Value", _first_seen(value))


def shared_briefly(value: _Value) -> _Value:
    """Like `shared`, for values that can be so large that few may outlive their objects."""
    return cast("_Value", _recently_seen(value))


def shared_labels(labels: Labels) -> Labels:
    return {shared(key): shared(value) for key, value in labels.items()}


def _itself(value: Hashable) -> Hashable:
    return value


_first_seen = lru_cache(maxsize=16384, typed=True)(_itself)
_recently_seen = lru_cache(maxsize=256, typed=True)(_itself)
