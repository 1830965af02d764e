"""What is still to be done before a placed pod's volumes are its own.

The answer is worked out afresh from the real objects each time, so it does not matter in what order news arrives, or
whether another pod that shares a claim has done some of the work.
"""

from dataclasses import dataclass, field

from moorage.engine.commands import Patch
from moorage.fit.rule import Topic
from moorage.fit.storage.inventory import Inventory, VolumeGrant
from moorage.model.kinds import CLAIM, VOLUME
from moorage.model.node import Node
from moorage.model.volumes import BOUND_BY_CONTROLLER, SELECTED_NODE, Claim, Volume


@dataclass(frozen=True, slots=True)
class Wait:
    what: str
    wakes_on: tuple[Topic, ...]


@dataclass(frozen=True, slots=True)
class Broken:
    why: str
    blame_node: bool = False


Step = Patch | Wait | Broken


@dataclass(slots=True)
class Claiming:
    inventory: Inventory
    grants: tuple[VolumeGrant, ...]
    _in_place: set[str] = field(default_factory=set)  # Claims whose write is known to have landed.

    @property
    def has_begun_waiting(self) -> bool:
        return len(self._in_place) == len(self.grants)

    def next_step(self, node: Node) -> Step | None:
        """None once every claim is bound to a volume that the node can reach."""
        steps = [step for grant in self.grants if (step := self._step(grant, node))]
        waits = [step for step in steps if isinstance(step, Wait)]
        if len(waits) < len(steps):
            return min((step for step in steps if not isinstance(step, Wait)), key=_urgency)
        return Wait(waits[0].what, tuple(topic for wait in waits for topic in wait.wakes_on)) if waits else None

    def written(self, patch: Patch) -> None:
        """A write may be undone again before we look, and that must not pass for its never having been made."""
        if not _is_unpinning(patch):
            subject = patch.subject
            self._in_place.add(subject.key if patch.kind is CLAIM else self._claim_granted(subject.name))

    def _claim_granted(self, volume: str) -> str:
        return next(grant.claim_key for grant in self.grants if grant.volume == volume)

    def _step(self, grant: VolumeGrant, node: Node) -> Step | None:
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


def _is_unpinning(patch: Patch) -> bool:
    return isinstance(patch.subject, Claim) and bool(patch.subject.selected_node)


def _urgency(step: Patch | Broken) -> int:
    """Old pins go before any new one is set, so that a pod's claims never point at different nodes."""
    return 0 if isinstance(step, Broken) else 1 if _is_unpinning(step) else 2
