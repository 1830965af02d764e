"""PersistentVolumes and the claims on them."""

from msgspec import field

from moorage.model.disks import Attachable, DiskSources
from moorage.model.meta import Labels, Metadata, Object, Value, Wire, shared, shared_labels
from moorage.model.quantity import units
from moorage.model.resources import ResourceList
from moorage.model.selectors import LabelSelector, NodeSelector, Selector, matches

SELECTED_NODE = "volume.kubernetes.io/selected-node"
BOUND_BY_CONTROLLER = "pv.kubernetes.io/bound-by-controller"


class Terms(Value, frozen=True):
    """What a claim and its volume must agree on exactly."""

    storage_class: str
    volume_mode: str
    attributes_class: str


class Claim(Object, frozen=True):
    terms: Terms
    size: int
    access_modes: frozenset[str]
    selector: Selector
    volume: str  # Set a moment before the binding is complete.
    bound: bool
    selected_node: str
    owner_uid: str
    deleting: bool
    lost: bool


class Volume(Object, frozen=True):
    terms: Terms
    size: int
    access_modes: frozenset[str]
    labels: Labels
    topologies: tuple[Selector, ...]  # A node that can reach the volume has the labels of one of these.
    attachable: Attachable | None
    claim_key: str
    claim_uid: str
    available: bool
    deleting: bool

    def could_hold(self, claim: Claim) -> bool:
        return self.terms == claim.terms and self.size >= claim.size and not self.deleting

    def is_reserved_for(self, claim: Claim) -> bool:
        return self.claim_key == claim.key and self.claim_uid in ("", claim.uid)

    def is_free_for(self, claim: Claim) -> bool:
        suits = self.could_hold(claim) and claim.access_modes <= self.access_modes
        return suits and self.available and not self.claim_key and matches(claim.selector, self.labels)

    def reaches(self, node_labels: Labels) -> bool:
        return any(matches(topology, node_labels) for topology in self.topologies)


class _Annotations(Wire, frozen=True):
    storage_class: str | None = field(default=None, name="volume.beta.kubernetes.io/storage-class")
    bind_completed: str | None = field(default=None, name="pv.kubernetes.io/bind-completed")
    selected_node: str = field(default="", name=SELECTED_NODE)


class _Metadata(Metadata, frozen=True):
    annotations: _Annotations = _Annotations()


class _Status(Wire, frozen=True):
    phase: str = ""


class _Requests(Wire, frozen=True):
    requests: ResourceList = {}


class _Reference(Wire, frozen=True):
    namespace: str = ""
    name: str = ""
    uid: str = ""


class _NodeAffinity(Wire, frozen=True):
    required: NodeSelector | None = None


class _Spec(DiskSources, frozen=True):
    """The spec of a claim or of a volume."""

    storage_class_name: str = ""
    volume_mode: str = "Filesystem"
    volume_attributes_class_name: str = ""
    access_modes: frozenset[str] = frozenset()
    resources: _Requests = _Requests()
    selector: LabelSelector = LabelSelector()
    volume_name: str = ""
    capacity: ResourceList = {}
    claim_ref: _Reference | None = None
    node_affinity: _NodeAffinity = _NodeAffinity()


class _Json(Wire, frozen=True):
    metadata: _Metadata
    spec: _Spec = _Spec()
    status: _Status = _Status()

    @property
    def terms(self) -> Terms:
        annotated, spec = self.metadata.annotations.storage_class, self.spec
        storage_class = spec.storage_class_name if annotated is None else annotated
        return shared(Terms(storage_class, spec.volume_mode, spec.volume_attributes_class_name))


class ClaimJson(_Json, frozen=True):
    def view(self) -> Claim:
        meta, spec = self.metadata, self.spec
        return Claim(
            *meta.identity,
            terms=self.terms,
            size=units(spec.resources.requests.get("storage", 0)),
            access_modes=shared(spec.access_modes),
            selector=spec.selector.requirements,
            volume=spec.volume_name,
            bound=bool(spec.volume_name) and meta.annotations.bind_completed is not None,
            selected_node=meta.annotations.selected_node,
            owner_uid=meta.controller_uid,
            deleting=meta.deletion_timestamp is not None,
            lost=self.status.phase == "Lost",
        )


class VolumeJson(_Json, frozen=True):
    def view(self) -> Volume:
        meta, spec, claim = self.metadata, self.spec, self.spec.claim_ref
        return Volume(
            *meta.identity,
            terms=self.terms,
            size=units(spec.capacity.get("storage", 0)),
            access_modes=shared(spec.access_modes),
            labels=shared_labels(meta.labels),
            topologies=shared(_topologies(spec.node_affinity.required)),
            attachable=spec.attachable,
            claim_key=f"{claim.namespace}/{claim.name}" if claim else "",
            claim_uid=claim.uid if claim else "",
            available=self.status.phase == "Available",
            deleting=meta.deletion_timestamp is not None,
        )


def _topologies(affinity: NodeSelector | None) -> tuple[Selector, ...]:
    """Kubernetes shows a volume's affinity only the node's labels, so `matchFields` always holds."""
    if affinity is None:
        return ((),)
    terms = affinity.node_selector_terms
    return tuple(term.match_expressions for term in terms if term.match_expressions or term.match_fields)
