"""A replay has no volume controller, so a pod would wait for ever for a claim that is not yet bound."""

from typing import cast

from moorage.manifests.documents import Document, Manifest
from moorage.manifests.notes import Notes
from moorage.model.kinds import CLAIM
from moorage.model.volumes import Claim
from moorage.simulator.inputs.inventory import Inventory


def drop_unbound_volumes(pod: Document, inventory: Inventory, notes: Notes, subject: str) -> None:
    """The pod must have been read without fault. A bound volume stays, and limits where the pod can go."""
    metadata, spec = pod.body["metadata"], pod.body.get("spec", {})

    def is_unbound(volume: Manifest) -> bool:
        if "ephemeral" in volume:
            name = f"{metadata['name']}-{volume.get('name', '')}"
        elif "persistentVolumeClaim" in volume:
            name = volume["persistentVolumeClaim"].get("claimName", "")
        else:
            return False
        claim = cast("Claim | None", inventory.view(CLAIM.name, f"{metadata['namespace']}/{name}"))
        return claim is None or not claim.bound

    kept = [volume for volume in spec.get("volumes", ()) if not is_unbound(volume)]
    if len(kept) < len(spec.get("volumes", ())):
        spec["volumes"] = kept
        notes.add("Volumes that are not bound yet are taken to be ready on every node.", subject)
