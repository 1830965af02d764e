"""Every claim of a pod is usable on its node: bound to a volume in reach, or able to get one there."""

from moorage.fit.rule import BlockedError, Filter, Topic
from moorage.fit.storage.bound import bound_filters
from moorage.fit.storage.inventory import STOCK, Inventory, VolumeGrant
from moorage.fit.storage.late import LateClaim
from moorage.fit.table import Mask, NodeTable
from moorage.model.constraints import ClaimUse
from moorage.model.kinds import CLAIM, CSI_DRIVER, STORAGE_CLASS, VOLUME
from moorage.model.node import Node
from moorage.model.pod import Pod
from moorage.model.volumes import Claim


class VolumeSearch:
    """One pod's claims, classified once and then tried on any number of nodes. Raises `BlockedError`."""

    def __init__(self, table: NodeTable, inventory: Inventory, pod: Pod, *, keep_pins: bool = True) -> None:
        self.filters: list[Filter] = []
        self._table, self._inventory = table, inventory
        self._late: list[LateClaim] = []
        for use in pod.constraints.claims:
            self._classify(use, keep_pin=keep_pins)
        if self._late:
            self._late.sort(key=lambda late: late.claim.size)  # Greedy and smallest first, as in Kubernetes.
            names = " and ".join(late.claim.name for late in self._late)
            obstacle = f"with no volume to be had for claim {names}"
            self.filters.append(Filter.costly(obstacle, self._shortlist, self._serves, self._topics()))

    @property
    def loosely_pinned(self) -> list[Claim]:
        """The claims that an earlier attempt has left tied to a node."""
        return [late.claim for late in self._late if late.loose_pin]

    def grants_on(self, node: Node) -> tuple[VolumeGrant, ...] | None:
        grants: list[VolumeGrant] = []
        for late in self._late:
            if (grant := late.grant_on(node, [each.volume for each in grants])) is None:
                return None
            grants.append(grant)
        return tuple(grants)

    def _serves(self, node: Node) -> bool:
        return self.grants_on(node) is not None

    def _shortlist(self) -> Mask:
        mask = self._table.everywhere()
        for late in self._late:
            mask &= late.shortlist(self._table)
        return mask

    def _topics(self) -> tuple[Topic, ...]:
        topics: list[Topic] = [CSI_DRIVER]
        for late in self._late:
            name = late.storage_class.name
            topics += (CLAIM, late.claim.key), (STORAGE_CLASS, name), (STOCK, name)
            if held := self._inventory.granted.get(late.claim.uid):
                topics.append((VOLUME, held.volume))
        return tuple(topics)

    def _claim(self, use: ClaimUse) -> Claim:
        claim = self._inventory.claims.get(use.key)
        if claim is None:
            raise _blocked(use.key, "has not been created yet" if use.owner_uid else "does not exist")
        if claim.deleting:
            raise _blocked(use.key, "is being deleted")
        if claim.lost:
            raise _blocked(use.key, f"has lost its volume {claim.volume}")
        if use.owner_uid not in ("", claim.owner_uid):
            raise _blocked(use.key, "has the name of this pod's ephemeral volume, but was not made for this pod")
        return claim

    def _classify(self, use: ClaimUse, *, keep_pin: bool) -> None:
        claim = self._claim(use)
        class_name = claim.terms.storage_class
        storage_class = self._inventory.classes.get(class_name)
        if claim.bound:
            if (volume := self._inventory.volumes.get(claim.volume)) is None:
                raise _blocked(claim.key, f"is bound to {claim.volume}, which does not exist", (VOLUME, claim.volume))
            self.filters += bound_filters(self._table, claim, volume, is_ephemeral=bool(use.owner_uid))
        elif not claim.volume and storage_class and storage_class.waits_for_consumer:
            self._late.append(LateClaim(self._inventory, claim, storage_class, keep_pin))
        elif not claim.volume and class_name and storage_class is None:
            why = f"is not bound, and its storage class {class_name} does not exist"
            raise _blocked(claim.key, why, (STORAGE_CLASS, class_name))
        else:
            raise _blocked(claim.key, "is waiting for the volume controller to bind it", (STORAGE_CLASS, class_name))


def _blocked(key: str, why: str, *topics: Topic) -> BlockedError:
    return BlockedError(f"PersistentVolumeClaim {key.partition('/')[2]} {why}", (CLAIM, key), *topics)
