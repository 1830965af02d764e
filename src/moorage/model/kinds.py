"""The kinds of API object that the scheduler follows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import msgspec

from moorage.model.config_map import ConfigMapJson
from moorage.model.device_claims import DeviceClaimJson
from moorage.model.devices import DeviceClassJson, DeviceSliceJson
from moorage.model.disruption import DisruptionBudgetJson, PriorityClassJson
from moorage.model.meta import Object
from moorage.model.namespace import NamespaceJson
from moorage.model.node import NodeJson
from moorage.model.pod_groups import CoschedulingJson, Dialect, VolcanoJson
from moorage.model.pod_json import PodJson
from moorage.model.storage import (
    CsiDriverJson,
    CsiNodeJson,
    StorageCapacityJson,
    StorageClassJson,
    VolumeAttachmentJson,
)
from moorage.model.time_limits import BatchJobJson
from moorage.model.volumes import ClaimJson, VolumeJson

Follower = Callable[[str, Any], None]  # Keeps up with one kind. It takes a key, and the new object or None.


class _Json(Protocol):
    def view(self) -> Object: ...


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Kind:
    name: str
    api_version: str
    plural: str
    json_type: type[_Json]
    namespaced: bool = False
    optional: bool = False  # If it is not served or not readable, only the pods that need it wait.
    custom: bool = False  # A custom resource, whose name another API group may use too.

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def title(self) -> str:
        """A name that no other kind has."""
        return f"{self.name}.{self.group}" if self.custom else self.name

    def decode(self, document: bytes | memoryview | msgspec.Raw) -> Object:
        """Raises `ValueError` if the document is not an object of this kind."""
        return msgspec.json.decode(document, type=self.json_type).view()

    def convert(self, manifest: object) -> Object:
        """Like `decode`, for a document that is already parsed."""
        return self.decode(msgspec.json.encode(manifest))

    def __repr__(self) -> str:
        return self.title


POD = Kind("Pod", "v1", "pods", PodJson, namespaced=True)
NODE = Kind("Node", "v1", "nodes", NodeJson)
NAMESPACE = Kind("Namespace", "v1", "namespaces", NamespaceJson)
CONFIG_MAP = Kind("ConfigMap", "v1", "configmaps", ConfigMapJson, namespaced=True)

_STORAGE = "storage.k8s.io/v1"
CLAIM = Kind("PersistentVolumeClaim", "v1", "persistentvolumeclaims", ClaimJson, namespaced=True, optional=True)
VOLUME = Kind("PersistentVolume", "v1", "persistentvolumes", VolumeJson, optional=True)
STORAGE_CLASS = Kind("StorageClass", _STORAGE, "storageclasses", StorageClassJson, optional=True)
CSI_DRIVER = Kind("CSIDriver", _STORAGE, "csidrivers", CsiDriverJson, optional=True)
CSI_NODE = Kind("CSINode", _STORAGE, "csinodes", CsiNodeJson, optional=True)
CAPACITY = Kind(
    "CSIStorageCapacity", _STORAGE, "csistoragecapacities", StorageCapacityJson, namespaced=True, optional=True
)
ATTACHMENT = Kind("VolumeAttachment", _STORAGE, "volumeattachments", VolumeAttachmentJson, optional=True)
STORAGE_KINDS = CLAIM, VOLUME, STORAGE_CLASS, CSI_DRIVER, CSI_NODE, CAPACITY, ATTACHMENT

_RESOURCE = "resource.k8s.io/v1"
DEVICE_CLASS = Kind("DeviceClass", _RESOURCE, "deviceclasses", DeviceClassJson, optional=True)
DEVICE_SLICE = Kind("ResourceSlice", _RESOURCE, "resourceslices", DeviceSliceJson, optional=True)
DEVICE_CLAIM = Kind("ResourceClaim", _RESOURCE, "resourceclaims", DeviceClaimJson, namespaced=True, optional=True)
DEVICE_KINDS = DEVICE_CLAIM, DEVICE_CLASS, DEVICE_SLICE

BUDGET = Kind(
    "PodDisruptionBudget", "policy/v1", "poddisruptionbudgets", DisruptionBudgetJson, namespaced=True, optional=True
)
PRIORITY_CLASS = Kind("PriorityClass", "scheduling.k8s.io/v1", "priorityclasses", PriorityClassJson, optional=True)
JOB = Kind("Job", "batch/v1", "jobs", BatchJobJson, namespaced=True, optional=True)


def _pod_group(api_version: str, json_type: type[_Json]) -> Kind:
    return Kind("PodGroup", api_version, "podgroups", json_type, namespaced=True, optional=True, custom=True)


POD_GROUPS = {
    Dialect.COSCHEDULING: _pod_group(f"{Dialect.COSCHEDULING}/v1alpha1", CoschedulingJson),
    Dialect.VOLCANO: _pod_group(f"{Dialect.VOLCANO}/v1beta1", VolcanoJson),
}

_REQUIRED = POD, NODE, NAMESPACE, CONFIG_MAP
KINDS = {
    kind.title: kind
    for kind in (*_REQUIRED, *STORAGE_KINDS, *DEVICE_KINDS, BUDGET, PRIORITY_CLASS, JOB, *POD_GROUPS.values())
}


def kind_of(api_version: str, name: str) -> Kind | None:
    """The kind that a manifest means. Only a custom resource needs its API group spelled out."""
    group = api_version.rpartition("/")[0]
    kind = KINDS.get(f"{name}.{group}") or KINDS.get(name)
    return kind if kind and kind.name == name and ("." not in group or group == kind.group) else None
