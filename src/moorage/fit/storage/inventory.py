"""The cluster's storage objects, and which of them are taken by assumed pods."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import TypeVar

from moorage.fit.changes import Changes
from moorage.fit.storage.size_index import Item, SizeIndex
from moorage.model.counts import Counts, Groups
from moorage.model.kinds import CLAIM, CSI_DRIVER, STORAGE_CLASS, VOLUME
from moorage.model.meta import Value
from moorage.model.storage import CsiDriver, CsiNode, StorageCapacity, StorageClass, VolumeAttachment
from moorage.model.volumes import Claim, Volume

# Topics, apart from those that pair a kind with an object's key.
STOCK = "stock"  # Paired with a class: a volume has become free, or capacity was published.
SLOTS = "attach slots"  # Some node may have more of them free.

_Object = TypeVar("_Object")


class VolumeGrant(Value, frozen=True):
    """How an unbound claim is to be served: by a volume that exists, or else by provisioning for a node."""

    claim_key: str
    claim_uid: str
    volume: str = ""
    node: str = ""


class Inventory:
    def __init__(self, changes: Changes) -> None:
        self.claims: dict[str, Claim] = {}
        self.volumes: dict[str, Volume] = {}
        self.classes: dict[str, StorageClass] = {}
        self.drivers: dict[str, CsiDriver] = {}
        self.csi_nodes: dict[str, CsiNode] = {}
        self.free_volumes: dict[str, SizeIndex[Volume]] = {}  # By class.
        self.capacity: dict[str, SizeIndex[StorageCapacity]] = {}  # By class.
        self.reserved = Groups[str, str]()  # By claim key, the volumes whose `claimRef` names it.
        self.attached = Groups[str, str]()  # By node, the volumes that have a VolumeAttachment.
        self.granted: dict[str, VolumeGrant] = {}  # By claim UID.
        self._holders = Counts[VolumeGrant]()  # Pods that share a claim share its grant.
        self._marked = Counts[str]()  # Volumes.
        self._capacities: dict[str, StorageCapacity] = {}
        self._attachments: dict[str, VolumeAttachment] = {}
        self._changes = changes

    def hold(self, grant: VolumeGrant, sign: int) -> None:
        """Mark a claim and its volume as taken (1), or release them (-1)."""
        self._holders.add(grant, sign)
        if grant in self._holders:
            self.granted[grant.claim_uid] = grant
        else:
            del self.granted[grant.claim_uid]
        if grant.volume:
            self._shelve(self.volumes.get(grant.volume), -1)
            self._marked.add(grant.volume, sign)
            self._shelve(self.volumes.get(grant.volume), 1)
        self._changes.publish((CLAIM, grant.claim_key))

    def audit(self, held: Iterable[VolumeGrant]) -> Iterator[str]:
        if self._holders != Counter(held):
            yield "the marks on volumes and claims are not those of the placed pods"

    def set_claim(self, key: str, claim: Claim | None) -> None:
        old = _replace(self.claims, key, claim)
        self._changes.publish((CLAIM, key))
        if old is not None and (claim is None or claim.volume != old.volume):
            self._changes.publish(SLOTS)

    def set_volume(self, name: str, volume: Volume | None) -> None:
        for each, sign in ((_replace(self.volumes, name, volume), -1), (volume, 1)):
            self._shelve(each, sign)
            if each is not None and each.claim_key:
                self.reserved.add(each.claim_key, name, sign)
                self._changes.publish((CLAIM, each.claim_key))
        self._changes.publish((VOLUME, name))
        self._changes.publish(SLOTS)

    def set_class(self, name: str, storage_class: StorageClass | None) -> None:
        _replace(self.classes, name, storage_class)
        self._changes.publish((STORAGE_CLASS, name))
        self._changes.publish(SLOTS)

    def set_driver(self, name: str, driver: CsiDriver | None) -> None:
        _replace(self.drivers, name, driver)
        self._changes.publish(CSI_DRIVER)
        self._changes.publish(SLOTS)

    def set_csi_node(self, name: str, csi_node: CsiNode | None) -> None:
        _replace(self.csi_nodes, name, csi_node)
        self._changes.publish(SLOTS)

    def set_capacity(self, key: str, capacity: StorageCapacity | None) -> None:
        if old := _replace(self._capacities, key, capacity):
            self._stock(self.capacity, old.storage_class, old, -1)
        if capacity:
            self._stock(self.capacity, capacity.storage_class, capacity, 1)

    def set_attachment(self, name: str, attachment: VolumeAttachment | None) -> None:
        if old := _replace(self._attachments, name, attachment):
            self.attached.add(old.node, old.volume, -1)
            self._changes.publish(SLOTS)
        if attachment:
            self.attached.add(attachment.node, attachment.volume, 1)

    def _shelve(self, volume: Volume | None, sign: int) -> None:
        if volume and volume.available and not volume.claim_key and volume.name not in self._marked:
            self._stock(self.free_volumes, volume.terms.storage_class, volume, sign)

    def _stock(self, size_indexes: dict[str, SizeIndex[Item]], storage_class: str, item: Item, sign: int) -> None:
        size_index = size_indexes.setdefault(storage_class, SizeIndex())
        if sign > 0:
            size_index.add(item)
            self._changes.publish((STOCK, storage_class))
        else:
            size_index.remove(item)
        if not size_index:
            del size_indexes[storage_class]


def _replace(objects: dict[str, _Object], key: str, new: _Object | None) -> _Object | None:
    old = objects.pop(key, None)
    if new is not None:
        objects[key] = new
    return old
