"""Serving the claims that wait for their first consumer: with a volume that exists, or by provisioning one."""

from collections.abc import Container, Iterator
from dataclasses import dataclass, field

from moorage.fit.node_match import in_any
from moorage.fit.storage.inventory import Inventory, VolumeGrant
from moorage.fit.storage.size_index import Anchor, SizeIndex, order
from moorage.fit.table import Mask, NodeTable
from moorage.model.node import Node
from moorage.model.selectors import matches
from moorage.model.storage import StorageClass
from moorage.model.volumes import Claim, Volume


@dataclass(slots=True)
class LateClaim:
    """One claim's search, across the nodes that are tried for one pod."""

    inventory: Inventory
    claim: Claim
    storage_class: StorageClass
    keep_pin: bool  # Whether the pod must go to the claim's `selected-node`.
    _barren: set[Anchor] = field(default_factory=set)  # No volume indexed under these labels suits the claim.

    @property
    def loose_pin(self) -> str:
        """The selected node, unless a placed pod is waiting for it."""
        return "" if self.claim.uid in self.inventory.granted else self.claim.selected_node

    def grant_on(self, node: Node, taken: Container[str]) -> VolumeGrant | None:
        claim = self.claim
        if held := self.inventory.granted.get(claim.uid):  # Another pod that shares the claim has chosen already.
            volume = self.inventory.volumes.get(held.volume)
            return held if (volume.reaches(node.labels) if volume else held.node == node.name) else None
        if self.keep_pin and claim.selected_node:
            if claim.selected_node != node.name:
                return None
        elif volume := self._existing(node, taken):
            return VolumeGrant(claim.key, claim.uid, volume=volume.name)
        return VolumeGrant(claim.key, claim.uid, node=node.name) if self._can_provision(node) else None

    def shortlist(self, table: NodeTable) -> Mask:
        """A superset of the nodes on which `grant_on` can succeed."""
        inventory, name = self.inventory, self.storage_class.name
        if self.claim.uid in inventory.granted or self.claim.key in inventory.reserved:
            return table.everywhere()
        mask = inventory.free_volumes.get(name, SizeIndex()).stocked(table)
        if self.storage_class.provisions:
            allowed = in_any(table, self.storage_class.topologies)
            mask |= allowed & inventory.capacity.get(name, SizeIndex()).stocked(table) if self._metered else allowed
        return mask

    def _existing(self, node: Node, taken: Container[str]) -> Volume | None:
        for name in self.inventory.reserved[self.claim.key]:
            volume = self.inventory.volumes[name]
            if volume.is_reserved_for(self.claim) and volume.could_hold(self.claim):
                return volume if volume.reaches(node.labels) else None
        return min(self._smallest_free(node, taken), key=order, default=None)

    def _smallest_free(self, node: Node, taken: Container[str]) -> Iterator[Volume]:
        """The best under each of the node's labels."""
        size_index = self.inventory.free_volumes.get(self.storage_class.name, SizeIndex())
        for anchor in size_index.anchors_of(node.labels):
            if anchor in self._barren:
                continue
            self._barren.add(anchor)
            for volume in size_index.at_least(self.claim.size, anchor):
                if volume.is_free_for(self.claim):
                    self._barren.discard(anchor)
                    if volume.name not in taken and volume.reaches(node.labels):
                        yield volume
                        break

    def _can_provision(self, node: Node) -> bool:
        storage_class = self.storage_class
        if not storage_class.provisions or not any(matches(each, node.labels) for each in storage_class.topologies):
            return False
        size_index = self.inventory.capacity.get(storage_class.name, SizeIndex())
        pools = (
            pool
            for anchor in size_index.anchors_of(node.labels)
            for pool in size_index.at_least(self.claim.size, anchor)
        )
        return not self._metered or any(matches(each, node.labels) for pool in pools for each in pool.topologies)

    @property
    def _metered(self) -> bool:
        driver = self.inventory.drivers.get(self.storage_class.provisioner)
        return driver is not None and driver.reports_capacity and self.claim.size > 0
