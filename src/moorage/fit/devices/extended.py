"""Extended resources that DRA provides, made to look like those of a device plugin.

A node that has none of such a resource is shown with as many as it has devices of the class. So gangs, kept room and
preemption count them like any other room, and a pod's devices are picked only when it is being bound. The devices that
ordinary claims hold are withheld from that room, and those claims in turn leave alone what placed pods are owed.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from moorage.fit.changes import Changes
from moorage.fit.devices.matching import Ration
from moorage.fit.devices.offers import Offers
from moorage.fit.devices.pools import Pools
from moorage.fit.devices.stock import Stock
from moorage.fit.table import NodeTable
from moorage.model.counts import Counts
from moorage.model.devices import Device, DeviceClass, DeviceId
from moorage.model.extended import IMPLICIT_PREFIX
from moorage.model.node import Node
from moorage.model.pod import Pod
from moorage.model.resources import NOTHING, Resources, Tally, resources, sum_of

DEVICE_FREED = "device freed"  # A topic.


class _Census(NamedTuple):
    """Of one class's devices on one node."""

    free: list[DeviceId]
    held: int  # For extended resources.
    total: int


class ExtendedResources:
    def __init__(
        self,
        table: NodeTable,
        changes: Changes,
        classes: Mapping[str, DeviceClass],
        pools: Pools,
        stock: Stock,
        offers: Offers,
        claim_uids: Container[str],
    ) -> None:
        """`claim_uids` are those of the claims that stand for extended resources."""
        self.classes: dict[str, DeviceClass] = {}  # By the name of the resource.
        self.total = Tally()  # Of what the nodes are shown with.
        self._table, self._changes, self._all_classes = table, changes, classes
        self._pools, self._stock, self._offers, self._claim_uids = pools, stock, offers, claim_uids
        self._asked = Counts[str]()  # The implicit names that waiting pods ask for.
        self._counts: dict[str, Resources] = {}  # By node, as are the next two.
        self._provided: dict[str, Resources] = {}  # The counts of the resources that no device plugin has there.
        self._stale: dict[str, None] = {}

    def serves(self, pod: Pod) -> bool:
        return any(each.resource in self.classes for each in pod.extended)

    def classes_for(self, pod: Pod, node: str) -> dict[str, str]:
        """For each resource of the pod's that DRA provides on the node."""
        provided = self._provided.get(node, NOTHING)
        names = (each.resource for each in pod.extended if provided[each.resource])
        return {name: self.classes[name].name for name in names if name in self.classes}

    def is_provided(self, node: str, resource: str) -> bool:
        return bool(self._provided.get(node, NOTHING)[resource])

    def fault(self, pod: Pod) -> str:
        """Why the devices for one of the pod's resources could not be counted, if that is so."""
        for each in pod.extended:
            if device_class := self.classes.get(each.resource):
                offer = self._offers.get(device_class)
                if why := offer.error or offer.fault(self._table.everywhere()):
                    return f"DeviceClass {device_class.name} should provide {each.resource}, but {why}."
        return ""

    def rations(self, pod: Pod, node: str) -> Iterator[Ration]:
        """The pod's claims must leave the devices that it and the placed pods have yet to be given."""
        for names in self._by_class(self._provided.get(node, NOTHING).named()).values():
            census = self._census(self.classes[names[0]], node)
            owed = max(sum(self._requested(node, name) for name in names) - census.held, 0)
            if owed := owed + sum(pod.request[name] for name in names):
                yield Ration(frozenset(census.free), len(census.free) - owed)

    def expect(self, pod: Pod, sign: int) -> None:
        """Every class has an implicit name, which is shown on the nodes only once a pod has asked for it."""
        for name in (each.resource for each in pod.extended if each.resource.startswith(IMPLICIT_PREFIX)):
            self._asked.add(name, sign)
            if sign > 0 and name not in self.classes:
                self.follow_classes()

    def count(self, node: str) -> None:
        """A pod with extended resources has come to the node, or left it."""
        if node in self._provided:
            self._stale[node] = None
            self._changes.publish(DEVICE_FREED)

    def follow_classes(self) -> None:
        """Of several classes with one name the newest has it, and then the first by name."""
        ranked = sorted(self._all_classes.values(), key=lambda each: (-each.created_s, each.name))
        classes = {each.extended_resource: each for each in reversed(ranked) if each.extended_resource}
        implicit = ((IMPLICIT_PREFIX + each.name, each) for each in ranked)
        classes |= {name: each for name, each in implicit if name in self._asked or name in self.classes}
        if classes != self.classes:
            self.classes = classes
            self._stale |= dict.fromkeys((*self._counts, *self._pools.nodes))
            self._changes.publish(DEVICE_FREED)

    def follow_devices(self, nodes: Iterable[str]) -> None:
        if self.classes:
            self._stale |= dict.fromkeys(nodes)

    def shown(self, name: str, node: Node | None) -> Node | None:
        """The node as the API server has it, with the resources that DRA provides there."""
        if name not in self._counts and name not in self._provided:
            return node
        self._stale[name] = None
        self.total.add(self._provided.pop(name, NOTHING), -1)
        counts = self._counts.get(name, NOTHING).others
        if node is None or not (provided := {each: count for each, count in counts if not node.allocatable[each]}):
            return node
        self._provided[name] = resources(provided)
        self.total.add(self._provided[name])
        return replace(node, allocatable=sum_of((node.allocatable, self._provided[name])))

    def settle(self, set_node: Callable[[str, Node], None]) -> bool:
        """Catch up, outside any statement. Returns whether there was anything to do."""
        if not self._stale or not all(self._offers.get(each).is_complete for each in self.classes.values()):
            return False
        for name in list(self._stale):
            counts = resources({resource: self._census(each, name).total for resource, each in self.classes.items()})
            if counts != self._counts.get(name, NOTHING):
                self._recount(name, counts, set_node)
            self.withhold(name)
        self._stale = {}
        return True

    def _recount(self, name: str, counts: Resources, set_node: Callable[[str, Node], None]) -> None:
        if counts == NOTHING:
            del self._counts[name]
        else:
            self._counts[name] = counts
        if (host := self._table.hosts.get(name)) and host.node:
            published = host.node.allocatable.beyond(self._provided.get(name, NOTHING))
            set_node(name, replace(host.node, allocatable=published))

    def withhold(self, node: str) -> None:
        """A class can go by two names, and what is asked for under one is not there under the other.

        The node is not counted again within a statement, so a tainted device that a pod gives up there is withheld.
        """
        withheld, provided = dict[str, int](), self._provided.get(node, NOTHING)
        for names in self._by_class(provided.named()).values():
            requested = {name: self._requested(node, name) for name in names}
            census = self._census(self.classes[names[0]], node)
            taken = max(provided[names[0]] - len(census.free) - census.held, 0) + sum(requested.values())
            withheld |= {name: taken - requested[name] for name in names}
        before, after = self._table.withheld.get(node, NOTHING), resources(withheld)
        if after != before:
            self._table.withhold(node, after)
        if not before.fits(after):
            self._changes.nodes[node] = None

    def _requested(self, node: str, resource: str) -> int:
        return self._table.hosts[node].used[resource] - self._table.withheld.get(node, NOTHING)[resource]

    def _by_class(self, names: Iterable[str]) -> dict[str, list[str]]:
        by_class: dict[str, list[str]] = {}
        for name in filter(self.classes.__contains__, names):
            by_class.setdefault(self.classes[name].name, []).append(name)
        return by_class

    def _census(self, device_class: DeviceClass, node: str) -> _Census:
        """Partitions of one GPU can overlap, so only those count that can be had together."""
        stock, held, usable = self._stock, list[Device](), list[Device]()
        for device in self._offers.get(device_class).local_to(node):
            if any(uid in self._claim_uids for uid, _ in stock.holders.get(device.id, ())):
                held.append(device)
            elif not device.obstacle(()):
                usable.append(device)
        free = stock.first_fit(each for each in usable if stock.is_open(each) and stock.could_serve(each, ()))
        total = len(stock.first_fit((*held, *usable), when_idle=True))
        return _Census([each.id for each in free], len(held), max(total, len(held) + len(free)))
