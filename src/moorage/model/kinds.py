"""The kinds of API object that the scheduler follows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import msgspec

from moorage.model.config_map import ConfigMapJson
from moorage.model.device_claims import DeviceClaimJson
from moorage.model.devices import DeviceClassJson, DeviceSliceJson
from moorage.model.meta import Object
from moorage.model.namespace import NamespaceJson
from moorage.model.node import NodeJson
from moorage.model.pod_json import PodJson
from moorage.model.storage import (
    CsiDriverJson,
    CsiNodeJson,
    StorageCapacityJson,
    StorageClassJson,
    VolumeAttachmentJson,
)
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

    def decode(self, document: bytes | memoryview | msgspec.Raw) -> Object:
        """Raises `ValueError` if the document is not an object of this kind."""
        return msgspec.json.decode(document, type=self.json_type).view()

    def convert(self, manifest: object) -> Object:
        """Like `decode`, for a document that is already parsed."""
        return self.decode(msgspec.json.encode(manifest))

    def __repr__(self) -> str:
        return self.name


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

KINDS = {kind.name: kind for kind in (POD, NODE, NAMESPACE, CONFIG_MAP, *STORAGE_KINDS, *DEVICE_KINDS)}
