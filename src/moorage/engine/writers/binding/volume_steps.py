"""The steps that bind a placed pod's PersistentVolumeClaims: reserve a volume or select the node, and then wait."""

from dataclasses import dataclass, field

from moorage.engine.commands import Patch
from moorage.engine.writers.binding.steps import Broken, Step, Wait
from moorage.fit.storage.inventory import Inventory, VolumeGrant
from moorage.model.kinds import CLAIM, VOLUME
from moorage.model.node import Node
from moorage.model.volumes import BOUND_BY_CONTROLLER, SELECTED_NODE, Claim, Volume


@dataclass(slots=True)
class VolumeSteps:
    inventory: Inventory
    grants: tuple[VolumeGrant, ...]
    _in_place: set[str] = field(default_factory=set)  # Claims whose write is known to have landed.

    @property
    def has_begun_waiting(self) -> bool:
        return bool(self.grants) and len(self._in_place) == len(self.grants)

    def written(self, patch: Patch) -> None:
        """A write may be undone again before we look, and that must not pass for its never having been made."""
        if not is_unpinning(patch):
            subject = patch.subject
            self._in_place.add(subject.key if patch.kind is CLAIM else self._claim_granted(subject.name))

    def _claim_granted(self, volume: str) -> str:
        return next(grant.claim_key for grant in self.grants if grant.volume == volume)

    def next_step(self, grant: VolumeGrant, node: Node) -> Step | None:
        claim = self.inventory.claims.get(grant.claim_key)
        if claim is None or claim.uid != grant.claim_uid or claim.deleting:
            return Broken(f"claim {grant.claim_key} was deleted")
        if claim.volume:
            self._in_place.add(claim.key)
            return self._await_completion(claim, node)
        if claim.selected_node not in ("", grant.node):
            if claim.key in self._in_place:
                return Broken(f"claim {claim.name} was given the node {claim.selected_node} instead")
            return unpin(claim)
        return self._take_volume(claim, grant.volume) if grant.volume else self._select_node(claim, grant.node)

    def _await_completion(self, claim: Claim, node: Node) -> Step | None:
        volume = self.inventory.volumes.get(claim.volume)
        if volume is None or not claim.bound:
            return _wait(claim, claim.volume, f"claim {claim.name} to be bound to {claim.volume}")
        if not volume.reaches(node.labels):
            return Broken(f"claim {claim.name} was bound to {volume.name}, which the node cannot reach")
        return None

    def _take_volume(self, claim: Claim, name: str) -> Step:
        volume = self.inventory.volumes.get(name)
        if volume is None:
            return Broken(f"volume {name} was deleted")
        if volume.is_reserved_for(claim):
            self._in_place.add(claim.key)
            return _wait(claim, name, f"claim {claim.name} to be bound to {name}")
        if claim.key in self._in_place or not volume.is_free_for(claim):
            return Broken(f"volume {name} is no longer free for claim {claim.name}")
        return _reserve(volume, claim)

    def _select_node(self, claim: Claim, node: str) -> Step:
        if claim.selected_node:
            self._in_place.add(claim.key)
            return _wait(claim, "", f"a volume to be provisioned for claim {claim.name}")
        if claim.key in self._in_place:
            return Broken(f"the provisioner could not make a volume for claim {claim.name} there", blame_node=True)
        return _annotate(claim, node)


def unpin(claim: Claim) -> Patch:
    """Clearing the selected node races with a slow provisioner, but harmlessly: a late volume's affinity decides."""
    return _annotate(claim, None)


def _annotate(claim: Claim, node: str | None) -> Patch:
    return Patch(CLAIM, claim, {"metadata": {"annotations": {SELECTED_NODE: node}}})


def _reserve(volume: Volume, claim: Claim) -> Patch:
    """The volume controller sees this and completes the claim."""
    reference = {
        "apiVersion": "v1",
        "kind": CLAIM.name,
        "namespace": claim.namespace,
        "name": claim.name,
        "uid": claim.uid,
    }
    return Patch(
        VOLUME, volume, {"metadata": {"annotations": {BOUND_BY_CONTROLLER: "yes"}}, "spec": {"claimRef": reference}}
    )


def _wait(claim: Claim, volume: str, what: str) -> Wait:
    return Wait(what, ((CLAIM, claim.key), (VOLUME, volume)))


def is_unpinning(patch: Patch) -> bool:
    return isinstance(patch.subject, Claim) and bool(patch.subject.selected_node)
