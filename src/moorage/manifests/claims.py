"""What would become of new claims before any pod is scheduled: a default class, and a volume unless they wait."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from moorage.model.disks import Attachable
from moorage.model.kinds import CLAIM, VOLUME, Kind
from moorage.model.meta import Object
from moorage.model.storage import StorageClass
from moorage.model.volumes import Claim, Volume


class NewClaim(NamedTuple):
    claim: Claim
    names_class: bool  # The empty name counts: it asks for no class at all.


def settle(
    claims: Iterable[NewClaim], classes: Mapping[str, StorageClass], volumes: Mapping[str, Volume]
) -> Iterator[tuple[Kind, Object]]:
    """The claims, and the volumes that they would be bound to."""
    defaults = [each for each in classes.values() if each.default_since_s is not None]
    default = max(defaults, key=lambda each: each.default_since_s or 0).name if defaults else ""
    unbound = {name: volume for name, volume in volumes.items() if volume.available}
    for new in sorted(claims, key=lambda new: not new.claim.volume):  # Those that name their volume choose first.
        claim = new.claim
        if not new.names_class:
            claim = replace(claim, terms=replace(claim.terms, storage_class=default))
        storage_class = classes.get(claim.terms.storage_class)
        if claim.volume:
            volume = volumes.get(claim.volume)
        elif storage_class and storage_class.waits_for_consumer:
            volume = None
        else:
            volume = _best_match(claim, unbound.values()) or _provisioned(claim, storage_class)
        if volume is None or volume.claim_key not in ("", claim.key):
            yield CLAIM, claim
            continue
        unbound.pop(volume.name, None)
        yield CLAIM, replace(claim, volume=volume.name, bound=True)
        yield VOLUME, replace(volume, claim_key=claim.key, available=False)


def _best_match(claim: Claim, volumes: Iterable[Volume]) -> Volume | None:
    suitable = (v for v in volumes if v.is_free_for(claim) or (v.is_reserved_for(claim) and v.could_hold(claim)))
    return min(suitable, key=lambda volume: (not volume.claim_key, volume.size, volume.name), default=None)


def _provisioned(claim: Claim, storage_class: StorageClass | None) -> Volume | None:
    if storage_class is None or not storage_class.provisions:
        return None
    name = f"pvc-{claim.namespace}-{claim.name}"
    return Volume(
        *("", name, name, 0),
        terms=claim.terms,
        size=claim.size,
        access_modes=claim.access_modes,
        labels={},
        topologies=storage_class.topologies,
        attachable=Attachable(storage_class.driver, name),
        claim_key="",
        claim_uid="",
        available=True,
        deleting=False,
    )
