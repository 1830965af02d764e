"""Which object a document is, where it came from, and which others it has made."""

from collections import Counter
from collections.abc import Iterable
from itertools import accumulate

from msgspec.structs import replace

from moorage.manifests import workloads
from moorage.manifests.documents import Document
from moorage.model.kinds import KINDS, POD
from moorage.model.meta import Metadata, Object, Wire

_NAMESPACED = workloads.WORKLOADS | {"ResourceClaimTemplate"} | {name for name in KINDS if KINDS[name].namespaced}


class Naming(Metadata, frozen=True):
    generate_name: str = ""

    @property
    def is_from_server(self) -> bool:
        return bool(self.uid or self.resource_version)


class _Object(Wire, frozen=True):
    metadata: Naming


def identify(document: Document, default_namespace: str) -> Naming:
    """What is returned says where the object came from. The document itself gains whatever names it lacks."""
    given = document.read_as(_Object).metadata
    if not (name := given.name or given.generate_name.rstrip("-")):
        raise document.error(f"this {document.kind} has no metadata.name", "metadata")
    if given.resource_version and not given.resource_version.isdecimal():
        raise document.error("metadata.resourceVersion must be digits", "metadata", "resourceVersion")
    namespace = (given.namespace or default_namespace) if document.kind in _NAMESPACED else ""
    document.body["metadata"].update(name=name, namespace=namespace, uid=given.uid or f"{namespace}/{name}")
    return replace(given, name=name, namespace=namespace)


def number_namesakes(documents: Iterable[Document]) -> None:
    """The API server would make a new object of each with a `generateName`, so none of them replaces another."""
    seen = Counter[tuple[str, str, str]]()
    for document in documents:
        metadata = document.body.get("metadata")
        if isinstance(metadata, dict) and metadata.get("generateName") and not metadata.get("name"):
            given = document.read_as(_Object).metadata
            seen[key := (document.kind, given.namespace, given.generate_name)] += 1
            if seen[key] > 1:
                metadata["name"] = f"{given.generate_name}{seen[key]}"


def view_of(document: Document) -> Object:
    with document.blamed():
        return KINDS[document.kind].convert(document.body)


def key_of(metadata: Metadata) -> str:
    return f"{metadata.namespace}/{metadata.name}" if metadata.namespace else metadata.name


def of_kind(named: Iterable[tuple[Document, Metadata]], kind: str) -> dict[str, Document]:
    return {key_of(metadata): document for document, metadata in named if document.kind == kind}


def parents_in(named: list[tuple[Document, Naming]]) -> set[str]:
    """The workloads that need no stand-in, because the files have their real pods or they are to have none.

    Controllers name what they make after its owner. That also joins a pod to its Deployment when the ReplicaSet
    between them is missing.
    """
    parents: set[str] = set()
    for document, metadata in named:
        if metadata.owner_references and (document.kind == POD.name or document.kind in workloads.WORKLOADS):
            parents.update(accumulate(key_of(metadata).split("-")[:-1], "{}-{}".format))
        if isinstance(spec := document.body.get("spec"), dict) and spec.get("replicas") == 0:
            parents.add(key_of(metadata))
    return parents
