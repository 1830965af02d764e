"""The kinds of API object that the scheduler follows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import msgspec

from moorage.model.config_map import ConfigMapJson
from moorage.model.device_claims import DeviceClaimJson
from moorage.model.device_taints import DeviceTaintRuleJson
from moorage.model.devices import DeviceClassJson, DeviceSliceJson
from moorage.model.disruption import DisruptionBudgetJson, PriorityClassJson
from moorage.model.meta import Object
from moorage.model.namespace import NamespaceJson
from moorage.model.networks import HyperNodeJson, TopologyJson
from moorage.model.node import NodeJson
from moorage.model.pod_groups import CoschedulingJson, Dialect, GroupRef, PodGroup, VolcanoJson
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
from moorage.model.workload_api import PodGroupAlpha2Json, PodGroupBetaJson, Workload, WorkloadJson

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
    custom: bool = False  # Another API group may use its name too, as with any custom resource.
    versioned: bool = False  # Its fields differ between API versions, so each version is a kind of its own.

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def title(self) -> str:
        """A name that no other kind has."""
        if self.versioned:
            return _versioned_title(self.api_version, self.name)
        return f"{self.name}.{self.group}" if self.custom else self.name

    def decode(self, document: bytes | memoryview | msgspec.Raw) -> Object:
        """Raises `ValueError` if the document is not an object of this kind."""
        return msgspec.json.decode(document, type=self.json_type).view()

    def convert(self, manifest: object) -> Object:
        """Like `decode`, for a document that is already parsed."""
        return self.decode(msgspec.json.encode(manifest))

    def __repr__(self) -> str:
        return self.title


def _versioned_title(api_version: str, name: str) -> str:
    group, _, version = api_version.rpartition("/")
    return f"{name}.{version}.{group}"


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
# A server may show one rule in several versions. A device that gets a taint twice is none the worse.
DEVICE_TAINT_RULES = tuple(
    Kind("DeviceTaintRule", each, "devicetaintrules", DeviceTaintRuleJson, optional=True, custom=True, versioned=True)
    for each in (_RESOURCE, "resource.k8s.io/v1beta2", "resource.k8s.io/v1alpha3")
)

BUDGET = Kind(
    "PodDisruptionBudget", "policy/v1", "poddisruptionbudgets", DisruptionBudgetJson, namespaced=True, optional=True
)
PRIORITY_CLASS = Kind("PriorityClass", "scheduling.k8s.io/v1", "priorityclasses", PriorityClassJson, optional=True)
JOB = Kind("Job", "batch/v1", "jobs", BatchJobJson, namespaced=True, optional=True)

TOPOLOGIES = tuple(
    Kind("Topology", each, "topologies", TopologyJson, optional=True, custom=True, versioned=True)
    for each in ("kueue.x-k8s.io/v1beta2", "kueue.x-k8s.io/v1beta1", "kai.scheduler/v1alpha1")
)
HYPER_NODE = Kind("HyperNode", "topology.volcano.sh/v1alpha1", "hypernodes", HyperNodeJson, optional=True, custom=True)


def _pod_group(api_version: str, json_type: type[_Json]) -> Kind:
    return Kind("PodGroup", api_version, "podgroups", json_type, namespaced=True, optional=True, custom=True)


POD_GROUPS = {
    Dialect.COSCHEDULING: _pod_group(f"{Dialect.COSCHEDULING}/v1alpha1", CoschedulingJson),
    Dialect.VOLCANO: _pod_group(f"{Dialect.VOLCANO}/v1beta1", VolcanoJson),
}


def _built_in(name: str, version: str, json_type: type[_Json]) -> Kind:
    api_version, plural = f"{Dialect.KUBERNETES}/{version}", f"{name.lower()}s"
    return Kind(name, api_version, plural, json_type, namespaced=True, optional=True, custom=True, versioned=True)


# A server may show one object in several versions. The first that has it is used.
GROUP_KINDS: dict[Dialect, tuple[Kind, ...]] = {
    **{dialect: (kind,) for dialect, kind in POD_GROUPS.items()},
    Dialect.KUBERNETES: (
        _built_in("PodGroup", "v1beta1", PodGroupBetaJson),
        _built_in("PodGroup", "v1alpha3", PodGroupBetaJson),
        _built_in("PodGroup", "v1alpha2", PodGroupAlpha2Json),
    ),
    Dialect.WORKLOAD: (_built_in("Workload", "v1alpha1", WorkloadJson),),
}

_GROUPS = [kind for kinds in GROUP_KINDS.values() for kind in kinds]
_REQUIRED = POD, NODE, NAMESPACE, CONFIG_MAP
_OF_NODES = *STORAGE_KINDS, *DEVICE_KINDS, *DEVICE_TAINT_RULES, *TOPOLOGIES, HYPER_NODE
KINDS = {kind.title: kind for kind in (*_REQUIRED, *_OF_NODES, BUDGET, PRIORITY_CLASS, JOB, *_GROUPS)}


def kind_of(api_version: str, name: str) -> Kind | None:
    """The kind that a manifest means. Only a custom resource needs its API group spelled out."""
    group = api_version.rpartition("/")[0]
    kind = KINDS.get(_versioned_title(api_version, name)) or KINDS.get(f"{name}.{group}") or KINDS.get(name)
    return kind if kind and kind.name == name and ("." not in group or group == kind.group) else None


def find_group(
    namespace: str, ref: GroupRef, look_up: Callable[[Kind, str], Object | None]
) -> tuple[Kind, PodGroup | None]:
    """The group that a pod names, and the kind of the object that has it."""
    for kind in GROUP_KINDS[ref.dialect]:
        match look_up(kind, f"{namespace}/{ref.name}"):
            case PodGroup() as group:
                return kind, group
            case Workload(groups=groups):
                return kind, groups.get(ref.entry)
    return GROUP_KINDS[ref.dialect][0], None
