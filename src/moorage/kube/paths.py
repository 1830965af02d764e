"""Where the API server keeps things."""

from urllib.parse import quote

from moorage.model.kinds import Kind
from moorage.model.meta import Object


def collection_path(kind: Kind, namespace: str = "") -> str:
    root = "apis" if "/" in kind.api_version else "api"
    within = f"/namespaces/{namespace}" if namespace else ""
    return f"/{root}/{kind.api_version}{within}/{kind.plural}"


def object_path(kind: Kind, subject: Object, subresource: str = "") -> str:
    """The name may be whatever a pod calls its claim or its group."""
    path = f"{collection_path(kind, subject.namespace)}/{quote(subject.name, safe='')}"
    return f"{path}/{subresource}" if subresource else path
