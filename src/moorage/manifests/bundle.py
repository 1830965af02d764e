"""All that some files hold, as the objects that a cluster would have once they were applied."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import accumulate
from typing import Any, cast

from msgspec import convert
from msgspec.structs import replace

from moorage.config.settings import CONFIG_MAP_NAMES
from moorage.manifests import defaults, workloads
from moorage.manifests.claims import NewClaim, settle
from moorage.manifests.documents import Document
from moorage.model.kinds import CLAIM, CONFIG_MAP, KINDS, NAMESPACE, NODE, POD, STORAGE_CLASS, VOLUME, Kind
from moorage.model.meta import Metadata, Object, Wire
from moorage.model.namespace import Namespace
from moorage.model.pod import Pod
from moorage.model.storage import StorageClass
from moorage.model.volumes import Claim, Volume

_COMPLETIONS = {NODE: defaults.complete_node, VOLUME: defaults.complete_volume, NAMESPACE: defaults.complete_namespace}
_NAMESPACED = workloads.WORKLOADS | {"ResourceClaimTemplate"} | {name for name in KINDS if KINDS[name].namespaced}


class _Metadata(Metadata, frozen=True):
    generate_name: str = ""

    @property
    def is_from_server(self) -> bool:
        return bool(self.uid or self.resource_version)


class _Object(Wire, frozen=True):
    metadata: _Metadata


class Bundle:
    """An object that came from a server is taken as it is. Changes the documents, and raises `UserError`."""

    def __init__(self, documents: Iterable[Document], namespace: str) -> None:
        self.pods: dict[str, Pod] = {}  # By UID.
        self.notes = defaultdict[str, list[str]](list)  # By UID: what had to be assumed about each pod.
        self._namespace = namespace
        self._objects: dict[Kind, dict[str, Any]] = {kind: {} for kind in KINDS.values() if kind is not POD}
        self._from_server: set[tuple[Kind, str]] = set()
        self._new_claims: dict[str, NewClaim] = {}

        named = [(document, self._identify(document)) for document in documents]
        self._runtime_classes = _by_key(named, "RuntimeClass")
        self._device_templates = _by_key(named, "ResourceClaimTemplate")
        self._priorities = defaults.priorities_of(_by_key(named, "PriorityClass"))
        parents = _parents(named)
        for document, metadata in named:
            if document.kind in KINDS:
                self._add(document, metadata)
            elif document.kind in workloads.WORKLOADS and not (metadata.is_from_server and _key(metadata) in parents):
                self._add_workload(document, metadata)

    def others(self, classes: Mapping[str, StorageClass], volumes: Mapping[str, Volume]) -> dict[Kind, list[Object]]:
        """Everything but the pods, in a cluster that has these classes and volumes already."""
        objects = {kind: dict(by_key) for kind, by_key in self._objects.items()}
        claims = (new for key, new in self._new_claims.items() if key not in objects[CLAIM])
        for kind, settled in list(
            settle(claims, {**objects[STORAGE_CLASS], **classes}, {**objects[VOLUME], **volumes})
        ):
            objects[kind][settled.key] = settled
        for name in {pod.namespace for pod in self.pods.values()} - objects[NAMESPACE].keys():
            objects[NAMESPACE][name] = Namespace("", name, name, 0, defaults.namespace_labels(name))
        return {kind: list(by_key.values()) for kind, by_key in objects.items()}

    def _identify(self, document: Document) -> _Metadata:
        """What is returned says where the object came from. The document itself gains whatever names it lacks."""
        given = document.read_as(_Object).metadata
        if not (name := given.name or given.generate_name.rstrip("-")):
            raise document.error(f"this {document.kind} has no metadata.name", "metadata")
        if given.resource_version and not given.resource_version.isdecimal():
            raise document.error("metadata.resourceVersion must be digits", "metadata", "resourceVersion")
        namespace = (given.namespace or self._namespace) if document.kind in _NAMESPACED else ""
        document.body["metadata"].update(name=name, namespace=namespace, uid=given.uid or f"{namespace}/{name}")
        return replace(given, name=name, namespace=namespace)

    def _add(self, document: Document, metadata: _Metadata) -> None:
        kind, key = KINDS[document.kind], _key(metadata)
        if kind is POD:
            self._add_pod(document, is_new=not metadata.is_from_server)
        elif kind is CONFIG_MAP and metadata.name not in CONFIG_MAP_NAMES:
            return
        elif metadata.is_from_server:
            self._objects[kind][key] = _view(document)
            self._from_server.add((kind, key))
        elif kind is CLAIM:
            claim = cast("Claim", _view(document))
            names_class = bool(claim.terms.storage_class) or "storageClassName" in document.body.get("spec", {})
            self._new_claims[key] = NewClaim(claim, names_class)
        elif (kind, key) not in self._from_server:  # The server's copy knows what has happened since it was applied.
            if complete := _COMPLETIONS.get(kind):
                complete(document, metadata)
            self._objects[kind][key] = _view(document)

    def _add_workload(self, workload: Document, metadata: _Metadata) -> None:
        pod, claims = workloads.first_pod(workload, metadata)
        self._identify(pod)
        uid = pod.body["metadata"]["uid"] = f"{workload.kind}/{_key(metadata)}"
        self.notes[uid] = [f"This is one pod of {workload.kind} {metadata.name}, judged alone."]
        self._add_pod(pod, is_new=True)
        self._add_made(claims)

    def _add_pod(self, document: Document, *, is_new: bool) -> None:
        if is_new:
            metadata = convert(document.body["metadata"], Metadata)
            notes = self.notes[metadata.uid]
            defaults.complete_pod(document, self._runtime_classes, notes)
            spec = document.body["spec"]
            spec.setdefault("priority", self._priorities.get(spec.get("priorityClassName", ""), 0))
            self._add_made(workloads.ephemeral_claims(document, metadata))
            self._add_made(workloads.device_claims(document, metadata, self._device_templates, notes))
        pod = cast("Pod", _view(document))
        self.pods[pod.uid] = pod

    def _add_made(self, documents: Iterable[Document]) -> None:
        """A controller makes only what does not exist yet."""
        for document in documents:
            metadata = self._identify(document)
            if document.kind != CLAIM.name or _key(metadata) not in self._new_claims:
                self._add(document, metadata)


def _view(document: Document) -> Object:
    with document.blamed():
        return KINDS[document.kind].convert(document.body)


def _key(metadata: Metadata) -> str:
    return f"{metadata.namespace}/{metadata.name}" if metadata.namespace else metadata.name


def _by_key(named: Iterable[tuple[Document, Metadata]], kind: str) -> dict[str, Document]:
    return {_key(metadata): document for document, metadata in named if document.kind == kind}


def _parents(named: list[tuple[Document, _Metadata]]) -> set[str]:
    """The workloads that need no stand-in, because the files have their real pods or they are to have none.

    Controllers name what they make after its owner. That also joins a pod to its Deployment when the ReplicaSet
    between them is missing.
    """
    parents: set[str] = set()
    for document, metadata in named:
        if metadata.owner_references and (document.kind == POD.name or document.kind in workloads.WORKLOADS):
            parents.update(accumulate(_key(metadata).split("-")[:-1], "{}-{}".format))
        if isinstance(spec := document.body.get("spec"), dict) and spec.get("replicas") == 0:
            parents.add(_key(metadata))
    return parents
