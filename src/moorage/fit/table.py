"""The nodes, as NumPy columns with one row each."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, Generic, TypeVar, TypeVarTuple

import numpy as np
from numpy.typing import NDArray

from moorage.fit.node_policy import FAIR, Gauge, NodePolicy
from moorage.model.node import Node
from moorage.model.resources import CPU, MEMORY, NOTHING, PODS, Resources, Tally

Mask = NDArray[np.bool_]
Integers = NDArray[np.int64]
Scores = NDArray[np.float64]

DERIVED_MAX = 4096  # Cached masks and columns. A mask takes a byte for each node.

_Key = TypeVar("_Key", bound=Hashable)
_Derived = TypeVar("_Derived")
_Arguments = TypeVarTuple("_Arguments")


@dataclass(slots=True, eq=False)
class Host:
    """A node's name and what is booked on it. Pods can name a node before it registers, and after it leaves."""

    name: str
    node: Node | None = None
    row: int = -1
    allocatable: Tally = field(default_factory=Tally)
    used: Tally = field(default_factory=Tally)
    gauge: Gauge = field(default_factory=Gauge)

    def free(self, resource: str) -> int:
        return max(self.allocatable[resource] - self.used[resource], 0)

    def score(self) -> float:
        return self.gauge.score(self.used)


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
        self.claimable = NOTHING  # The part of the capacity that is DRA devices, which are in no column.
        self.generation = 0  # Rows and columns mean something only within one generation.
        self.nodes: list[Node] = []
        self.scores: Scores = np.zeros(0)
        self._free: dict[str, Integers] = {}
        self._derived: dict[Hashable, Any] = {}
        self._policy, self._gauge = FAIR, lru_cache(FAIR.gauge)
        self._stale = True

    def set_policy(self, policy: NodePolicy) -> None:
        if policy != self._policy:
            self._policy, self._gauge = policy, lru_cache(policy.gauge)
            for name, host in list(self.hosts.items()):
                self.set_node(name, host.node)

    def set_claimable(self, devices: Resources) -> None:
        self.capacity.add(self.claimable, -1)
        self.capacity.add(devices)
        self.claimable = devices

    def set_node(self, name: str, node: Node | None) -> None:
        host = self._host(name)
        if host.node is not None:
            self.capacity.add(host.node.allocatable, -1)
        host.node, host.row, host.allocatable = node, -1, Tally()
        if node is not None:
            host.allocatable.add(node.allocatable)
            host.gauge = self._gauge(node.allocatable)
            self.capacity.add(node.allocatable)
        self._forget_if_unused(host)
        self.generation += 1
        self._stale = True

    def book(self, name: str, request: Resources, sign: int) -> None:
        host = self.hosts.get(name) or self._host(name)
        host.used.add(request, sign)
        if host.node is None:
            self._forget_if_unused(host)
        elif not self._stale:
            self._update_row(host, request)

    def refresh(self) -> None:
        """Lay the rows out again if a node has changed. Every search starts with this."""
        if not self._stale:
            return
        self.nodes = [node for name in sorted(self.hosts) if (node := self.hosts[name].node)]
        for row, node in enumerate(self.nodes):
            self.hosts[node.name].row = row
        self.scores = np.array([self.hosts[node.name].score() for node in self.nodes], np.float64)
        self._free = {resource: self._free_column(resource) for resource in (CPU, MEMORY, PODS)}
        self._derived, self._stale = {}, False

    def row_of(self, name: str) -> int | None:
        host = self.hosts.get(name)
        return host.row if host is not None and host.row >= 0 else None

    def everywhere(self) -> Mask:
        return np.ones(len(self.nodes), np.bool_)

    def mask_of(self, names: Iterable[str]) -> Mask:
        mask = np.zeros(len(self.nodes), np.bool_)
        for name in names:
            if (row := self.row_of(name)) is not None:
                mask[row] = True
        return mask

    def free(self, resource: str) -> Integers:
        """A live column: it follows bookings until the generation ends."""
        if resource not in self._free:
            if not self.capacity[resource]:
                return self.derived("zeros", lambda: np.zeros(len(self.nodes), np.int64))
            self._free[resource] = self._free_column(resource)
        return self._free[resource]

    def allocatable(self, resource: str) -> Integers:
        if not self.capacity[resource]:  # Tenants can invent resources, and those get no column.
            return self.free(resource)
        amounts = (node.allocatable[resource] for node in self.nodes)
        return self.derived(("allocatable", resource), lambda: np.fromiter(amounts, np.int64))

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

    def derived(self, key: Hashable, make: Callable[[*_Arguments], _Derived], *arguments: *_Arguments) -> _Derived:
        """Something that follows from the nodes alone, kept until one of them changes."""
        value: _Derived | None = self._derived.get(key)
        if value is None:
            if len(self._derived) >= DERIVED_MAX:
                self._derived.clear()
            value = self._derived[key] = make(*arguments)
        return value

    def _free_column(self, resource: str) -> Integers:
        return np.array([self.hosts[node.name].free(resource) for node in self.nodes], np.int64)

    def _host(self, name: str) -> Host:
        host = self.hosts.get(name)
        if host is None:
            host = self.hosts[name] = Host(name)
        return host

    def _forget_if_unused(self, host: Host) -> None:
        if host.node is None and not host.used:
            del self.hosts[host.name]

    def _update_row(self, host: Host, request: Resources) -> None:
        row, used, whole, free = host.row, host.used, host.allocatable, self._free
        self.scores[row] = host.gauge.score(used)
        # `Host.free`, inlined for the three resources that every booking changes, because this path is hot.
        free[CPU][row] = whole.cpu - used.cpu if used.cpu < whole.cpu else 0
        free[MEMORY][row] = whole.memory - used.memory if used.memory < whole.memory else 0
        free[PODS][row] = whole.pods - used.pods if used.pods < whole.pods else 0
        for resource, _ in request.others:
            if resource in free:
                free[resource][row] = host.free(resource)
