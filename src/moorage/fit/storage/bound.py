"""A bound claim ties its pod to the nodes that can reach the volume."""

from collections.abc import Iterator

from moorage.fit.node_match import in_any, with_labels
from moorage.fit.rule import Filter
from moorage.fit.table import Mask, NodeTable
from moorage.model.kinds import CLAIM, VOLUME
from moorage.model.selectors import Requirement
from moorage.model.volumes import Claim, Volume

_SUCCESSORS = {
    "failure-domain.beta.kubernetes.io/zone": "topology.kubernetes.io/zone",
    "failure-domain.beta.kubernetes.io/region": "topology.kubernetes.io/region",
}
_ZONE_KEYS = (*_SUCCESSORS, *_SUCCESSORS.values())


def bound_filters(table: NodeTable, claim: Claim, volume: Volume, *, is_ephemeral: bool) -> Iterator[Filter]:
    topics = (CLAIM, claim.key), (VOLUME, volume.name)
    reach = table.derived(("reach", volume.topologies), in_any, table, volume.topologies)
    yield Filter.fixed(f"out of reach of claim {claim.name}'s volume", reach, topics)
    for key in () if is_ephemeral else _ZONE_KEYS:  # kube-scheduler reads zone labels only for named claims.
        zones = tuple(zone.strip() for zone in volume.labels.get(key, "").split("__"))
        if all(zones):
            mask = table.derived(("zones", key, zones), _in_zones, table, key, zones)
            yield Filter.fixed(f"outside the zone of claim {claim.name}'s volume", mask, topics)


def _in_zones(table: NodeTable, key: str, zones: tuple[str, ...]) -> Mask:
    zoneless = tuple(Requirement(each, "DoesNotExist") for each in _ZONE_KEYS)
    by_successor = Requirement(key, "DoesNotExist"), Requirement(_SUCCESSORS.get(key, key), "In", zones)
    return with_labels(table, zoneless) | in_any(table, ((Requirement(key, "In", zones),), by_successor))
