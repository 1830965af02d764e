"""A node attaches no more volumes than its CSI drivers allow, and none of a driver that it must have and lacks."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from moorage.fit.changes import Changes
from moorage.fit.rule import Filter, Rule
from moorage.fit.storage.inventory import SLOTS, Inventory
from moorage.fit.table import NodeTable
from moorage.model.counts import Groups
from moorage.model.disks import Attachable
from moorage.model.node import Node
from moorage.model.pod import Pod

_Use = str | Attachable  # A claim's key, or an inline volume.


class AttachLimits(Rule):
    """Claims are resolved to volumes afresh for each node, since a claim's volume changes when it is bound."""

    def __init__(self, table: NodeTable, inventory: Inventory, changes: Changes) -> None:
        self._table, self._inventory, self._changes = table, inventory, changes
        self._uses = Groups[str, _Use]()  # By node.

    def filters(self, pod: Pod) -> Sequence[Filter]:
        inventory, everywhere = self._inventory, self._table.everywhere
        wanted = self._resolve(_uses(pod)) if inventory.csi_nodes or inventory.drivers else set()
        filters = [
            Filter.costly(f"without the CSI driver {name}", everywhere, partial(self._has_driver, name), (SLOTS,))
            for name in sorted({each.driver for each in wanted})
            if name in inventory.drivers and inventory.drivers[name].is_required
        ]
        if wanted and inventory.csi_nodes:
            obstacle = "at the limit of attached volumes"
            filters.append(Filter.costly(obstacle, everywhere, lambda node: self._has_slots(node, wanted), (SLOTS,)))
        return filters

    def count(self, pod: Pod, node: str, sign: int) -> None:
        for use in _uses(pod):
            self._uses.add(node, use, sign)
            self._changes.publish(SLOTS)  # An arrival can help too: a volume that is already there costs no slot.

    def audit(self, residents: Sequence[tuple[Pod, str]]) -> Iterator[str]:
        counted = {(node, use): count for node, uses in self._uses.items() for use, count in uses.items()}
        if counted != Counter((node, use) for pod, node in residents for use in _uses(pod)):
            yield "the volumes counted on the nodes differ from those of the pods"

    def _has_driver(self, driver: str, node: Node) -> bool:
        csi_node = self._inventory.csi_nodes.get(node.name)
        return csi_node is not None and driver in csi_node.drivers

    def _has_slots(self, node: Node, wanted: set[Attachable]) -> bool:
        inventory = self._inventory
        csi_node = inventory.csi_nodes.get(node.name)
        if csi_node is None or not csi_node.attach_limits:
            return True
        in_use = self._resolve(self._uses[node.name])
        lingering = (inventory.volumes.get(name) for name in inventory.attached[node.name])
        attached = in_use | {volume.attachable for volume in lingering if volume and volume.attachable}
        taken, needed = Counter(each.driver for each in attached), Counter(each.driver for each in wanted - in_use)
        limits = csi_node.attach_limits
        return all(taken[driver] + more <= limits[driver] for driver, more in needed.items() if driver in limits)

    def _resolve(self, uses: Iterable[_Use]) -> set[Attachable]:
        resolved = (use if isinstance(use, Attachable) else self._behind(use) for use in uses)
        return {attachable for attachable in resolved if attachable}

    def _behind(self, claim_key: str) -> Attachable | None:
        inventory = self._inventory
        if (claim := inventory.claims.get(claim_key)) is None:
            return None
        if volume := inventory.volumes.get(claim.volume):
            return volume.attachable
        storage_class = inventory.classes.get(claim.terms.storage_class)
        return Attachable(storage_class.driver, f"for claim {claim_key}") if storage_class else None


def _uses(pod: Pod) -> list[_Use]:
    return [*(use.key for use in pod.constraints.claims), *pod.constraints.attachables]
