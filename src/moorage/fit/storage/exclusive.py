"""Volumes that pods may not share: a ReadWriteOncePod claim anywhere, and an inline disk on one node."""

from collections import Counter
from collections.abc import Iterator, Sequence

from moorage.fit.changes import Changes
from moorage.fit.node_counts import NodeCountsByKey
from moorage.fit.rule import BlockedError, Filter, Rule
from moorage.fit.storage.inventory import Inventory
from moorage.fit.table import NodeTable
from moorage.model.counts import Counts
from moorage.model.disks import DiskUse
from moorage.model.kinds import CLAIM
from moorage.model.pod import Pod


class ExclusiveVolumes(Rule):
    def __init__(self, table: NodeTable, inventory: Inventory, changes: Changes) -> None:
        self._inventory, self._changes = inventory, changes
        self._claim_users = Counts[str]()
        self._disk_users = NodeCountsByKey[DiskUse](table, changes)

    def filters(self, pod: Pod) -> Sequence[Filter]:
        for use in pod.constraints.claims:
            claim = self._inventory.claims.get(use.key)
            if claim and "ReadWriteOncePod" in claim.access_modes and self._claim_users[use.key]:
                why = f"PersistentVolumeClaim {claim.name} is ReadWriteOncePod, and another pod has it"
                raise BlockedError(why, (CLAIM, use.key), (ExclusiveVolumes, use.key))
        return [
            self._disk_users.is_absent(rival, f"where {use.disk} is in use")
            for use in pod.constraints.disks
            for shareable in ((False,) if use.shareable else (False, True))
            if (rival := DiskUse(use.disk, shareable)) in self._disk_users
        ]

    def count(self, pod: Pod, node: str, sign: int) -> None:
        for claim_use in pod.constraints.claims:
            self._claim_users.add(claim_use.key, sign)
            if sign < 0:
                self._changes.publish((ExclusiveVolumes, claim_use.key))
        for disk_use in pod.constraints.disks:
            self._disk_users.add(disk_use, node, sign)

    def audit(self, residents: Sequence[tuple[Pod, str]]) -> Iterator[str]:
        if self._claim_users != Counter(use.key for pod, _ in residents for use in pod.constraints.claims):
            yield "the claims in use differ from those of the pods"
        if self._disk_users.differ_from((use, node) for pod, node in residents for use in pod.constraints.disks):
            yield "the inline disks in use differ from those of the pods"
