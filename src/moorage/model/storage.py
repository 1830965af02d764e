"""Storage classes, and what CSI drivers publish about themselves."""

import sys

from msgspec import field

from moorage.model.disks import MIGRATED_PROVISIONERS
from moorage.model.meta import Metadata, Object, Wire
from moorage.model.quantity import Quantity, units
from moorage.model.selectors import LabelSelector, Requirement, Selector


class StorageClass(Object, frozen=True):
    provisioner: str
    waits_for_consumer: bool
    topologies: tuple[Selector, ...]  # It provisions for nodes that have the labels of one of these.
    default_since_s: int | None = None  # A claim that names no class is given the newest default.

    @property
    def provisions(self) -> bool:
        return self.provisioner not in ("", "kubernetes.io/no-provisioner")

    @property
    def driver(self) -> str:
        return MIGRATED_PROVISIONERS.get(self.provisioner, self.provisioner)


class CsiDriver(Object, frozen=True):
    reports_capacity: bool
    is_required: bool = False  # Its volumes' pods may go only to nodes that have it.


class CsiNode(Object, frozen=True):
    attach_limits: dict[str, int]  # By driver.
    drivers: tuple[str, ...] = ()


class StorageCapacity(Object, frozen=True):
    storage_class: str
    size: int  # Of the largest volume that could be made.
    topologies: tuple[Selector, ...]


class VolumeAttachment(Object, frozen=True):
    node: str
    volume: str


class _AllowedLabel(Wire, frozen=True):
    key: str
    values: tuple[str, ...] = ()


class _AllowedTopology(Wire, frozen=True):
    match_label_expressions: tuple[_AllowedLabel, ...] = ()


class _ClassAnnotations(Wire, frozen=True):
    is_default: str = field(default="", name="storageclass.kubernetes.io/is-default-class")
    is_beta_default: str = field(default="", name="storageclass.beta.kubernetes.io/is-default-class")


class _ClassMetadata(Metadata, frozen=True):
    annotations: _ClassAnnotations = _ClassAnnotations()

    @property
    def default_since_s(self) -> int | None:
        if "true" not in (self.annotations.is_default, self.annotations.is_beta_default):
            return None
        return int(self.creation_timestamp.timestamp()) if self.creation_timestamp else sys.maxsize


class StorageClassJson(Wire, frozen=True):
    metadata: _ClassMetadata
    provisioner: str = ""
    volume_binding_mode: str = ""
    allowed_topologies: tuple[_AllowedTopology, ...] = ()

    def view(self) -> StorageClass:
        topologies = tuple(
            tuple(Requirement(label.key, "In", label.values) for label in allowed.match_label_expressions)
            for allowed in self.allowed_topologies
            if allowed.match_label_expressions
        )
        waits = self.volume_binding_mode == "WaitForFirstConsumer"
        return StorageClass(
            *self.metadata.identity,
            self.provisioner,
            waits,
            topologies if self.allowed_topologies else ((),),
            self.metadata.default_since_s,
        )


class _DriverSpec(Wire, frozen=True):
    storage_capacity: bool = False
    prevent_pod_scheduling_if_missing: bool = False


class CsiDriverJson(Wire, frozen=True):
    metadata: Metadata
    spec: _DriverSpec = _DriverSpec()

    def view(self) -> CsiDriver:
        return CsiDriver(
            *self.metadata.identity, self.spec.storage_capacity, self.spec.prevent_pod_scheduling_if_missing
        )


class _Allocatable(Wire, frozen=True):
    count: int | None = None


class _NodeDriver(Wire, frozen=True):
    name: str
    allocatable: _Allocatable = _Allocatable()


class _CsiNodeSpec(Wire, frozen=True):
    drivers: tuple[_NodeDriver, ...] | None = None


class CsiNodeJson(Wire, frozen=True):
    metadata: Metadata
    spec: _CsiNodeSpec = _CsiNodeSpec()

    def view(self) -> CsiNode:
        limits = {each.name: count for each in self.spec.drivers or () if (count := each.allocatable.count) is not None}
        return CsiNode(*self.metadata.identity, limits, tuple(each.name for each in self.spec.drivers or ()))


class StorageCapacityJson(Wire, frozen=True):
    metadata: Metadata
    storage_class_name: str = ""
    node_topology: LabelSelector | None = None
    capacity: Quantity = 0
    maximum_volume_size: Quantity | None = None

    def view(self) -> StorageCapacity:
        size = units(self.capacity if self.maximum_volume_size is None else self.maximum_volume_size)
        topologies = () if self.node_topology is None else (self.node_topology.requirements,)
        return StorageCapacity(*self.metadata.identity, self.storage_class_name, size, topologies)


class _AttachmentSource(Wire, frozen=True):
    persistent_volume_name: str = ""


class _AttachmentSpec(Wire, frozen=True):
    node_name: str = ""
    source: _AttachmentSource = _AttachmentSource()


class VolumeAttachmentJson(Wire, frozen=True):
    metadata: Metadata
    spec: _AttachmentSpec = _AttachmentSpec()

    def view(self) -> VolumeAttachment:
        return VolumeAttachment(*self.metadata.identity, self.spec.node_name, self.spec.source.persistent_volume_name)
