"""The nodes, as NumPy columns with one row each."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from moorage.model.node import Node
from moorage.model.resources import CPU, MEMORY, Resources, Tally

Mask = NDArray[np.bool_]
Integers = NDArray[np.int64]
Scores = NDArray[np.float64]

DERIVED_MAX = 4096  # Cached masks and columns. A mask takes a byte for each node.

_Key = TypeVar("_Key", bound=Hashable)
_Derived = TypeVar("_Derived")


@dataclass(slots=True, eq=False)
class Host:
    """A node's name and what is booked on it. Pods can name a node before it registers, and after it leaves."""

    name: str
    node: Node | None = None
    row: int = -1
    allocatable: Tally = field(default_factory=Tally)
    used: Tally = field(default_factory=Tally)

    def free(self, resource: str) -> int:
        return max(self.allocatable[resource] - self.used[resource], 0)

    def score(self) -> float:
        """Above zero, and higher for an emptier node: YuniKorn's `fair` node policy."""
        load, kinds = 0.0, 0
        for resource in (CPU, MEMORY):
            if allocatable := self.allocatable[resource]:
                load += self.used[resource] / allocatable
                kinds += 1
        return 1 / (1 + load / kinds) if kinds else 1.0


@dataclass(frozen=True, slots=True)
class Coded(Generic[_Key]):
    """A column of values that repeat, such as one label's. Each distinct value has a small number."""

    codes: dict[_Key, int]
    column: Integers


class NodeTable:
    """Rows are in name order, so `argmax` breaks ties by name.

    Booking a pod updates one row in place. A change to a node drops all columns, and each is made again when next
    used: nodes change seldom, and this way no cache can disagree with them.
    """

    def __init__(self) -> None:
        self.hosts: dict[str, Host] = {}
        self.capacity = Tally()
        self.generation = 0  # Rows and columns mean something only within one generation.
        self.nodes: list[Node] = []
        self.scores: Scores = np.zeros(0)
        self._free: dict[str, Integers] = {}
        self._derived: dict[Hashable, Any] = {}
        self._stale = False

    def set_node(self, name: str, node: Node | None) -> None:
        host = self._host(name)
        if host.node is not None:
            self.capacity.subtract(host.node.allocatable)
        if node is not None:
            self.capacity.add(node.allocatable)
        host.node, host.row, host.allocatable = node, -1, Tally(node.allocatable if node else ())
        self._forget_if_unused(host)
        self.generation += 1
        self._stale = True

    def book(self, name: str, request: Resources) -> None:
        host = self._host(name)
        host.used.add(request)
        self._update_row(host, request)

    def release(self, name: str, request: Resources) -> None:
        host = self.hosts[name]
        host.used.subtract(request)
        self._update_row(host, request)
        self._forget_if_unused(host)

    def refresh(self) -> None:
        """Lay the rows out again if a node has changed. Every search starts with this."""
        if not self._stale:
            return
        self.nodes = [node for name in sorted(self.hosts) if (node := self.hosts[name].node)]
        for row, node in enumerate(self.nodes):
            self.hosts[node.name].row = row
        self.scores = np.array([self.hosts[node.name].score() for node in self.nodes], np.float64)
        self._free, self._derived, self._stale = {}, {}, False

    def row_of(self, name: str) -> int | None:
        host = self.hosts.get(name)
        return host.row if host is not None and host.row >= 0 else None

    def everywhere(self) -> Mask:
        return np.ones(len(self.nodes), np.bool_)

    def free(self, resource: str) -> Integers:
        """A live column: it follows bookings until the generation ends."""
        if resource not in self.capacity:
            return self.derived("zeros", lambda: np.zeros(len(self.nodes), np.int64))
        if resource not in self._free:
            self._free[resource] = np.array([self.hosts[node.name].free(resource) for node in self.nodes], np.int64)
        return self._free[resource]

    def label(self, key: str) -> Coded[str | None]:
        label_keys = self.derived("label keys", lambda: set().union(*(node.labels for node in self.nodes)))
        known = key if key in label_keys else ""  # All the keys that no node has share one column.
        return self.coded(("label", known), lambda node: node.labels.get(known))

    def coded(self, name: Hashable, value_of: Callable[[Node], _Key]) -> Coded[_Key]:
        def encode() -> Coded[_Key]:
            codes: dict[_Key, int] = {}
            column = [codes.setdefault(value_of(node), len(codes)) for node in self.nodes]
            return Coded(codes, np.array(column, np.int64))

        return self.derived(name, encode)

    def derived(self, key: Hashable, make: Callable[[], _Derived]) -> _Derived:
        """Something that follows from the nodes alone, kept until one of them changes."""
        value: _Derived | None = self._derived.get(key)
        if value is None:
            if len(self._derived) >= DERIVED_MAX:
                self._derived.clear()
            value = self._derived[key] = make()
        return value

    def _host(self, name: str) -> Host:
        host = self.hosts.get(name)
        if host is None:
            host = self.hosts[name] = Host(name)
        return host

    def _forget_if_unused(self, host: Host) -> None:
        if host.node is None and not host.used:
            del self.hosts[host.name]

    def _update_row(self, host: Host, request: Resources) -> None:
        if self._stale or host.node is None:
            return
        self.scores[host.row] = host.score()
        for resource, _ in request:
            if (column := self._free.get(resource)) is not None:
                column[host.row] = host.free(resource)
