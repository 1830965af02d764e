"""Stand-ins for the definitions of other projects' PodGroups. They keep any field, and check only the counts."""

import time
from collections.abc import Iterable
from contextlib import suppress

from moorage.model.errors import UserError
from moorage.model.kinds import Kind
from moorage.sandbox.client import ApiError, Client, Object

SERVED_WITHIN_S = 30
POLL_INTERVAL_S = 0.05

_COUNT = {"type": "integer", "minimum": 0}
_COLUMNS = (
    ("Phase", "string", ".status.phase"),
    ("MinMember", "integer", ".spec.minMember"),
    ("Running", "integer", ".status.running"),
    ("Succeeded", "integer", ".status.succeeded"),
    ("Failed", "integer", ".status.failed"),
    ("Age", "date", ".metadata.creationTimestamp"),
)


def define_pod_groups(api: Client, kinds: Iterable[Kind], *, status_subresource: bool = True) -> None:
    """Returns once they are served."""
    for kind in kinds:
        api.create(_definition(kind, status_subresource=status_subresource))
        deadline_s = time.monotonic() + SERVED_WITHIN_S
        while not _is_served(api, kind):
            if time.monotonic() > deadline_s:
                raise UserError(f"the API server did not begin to serve {kind.title}; try again on a quieter machine")
            time.sleep(POLL_INTERVAL_S)


def _definition(kind: Kind, *, status_subresource: bool) -> Object:
    spec = _open_map(minMember=_COUNT, minTaskMember={"type": "object", "additionalProperties": _COUNT})
    version = {
        "name": kind.api_version.rpartition("/")[2],
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec, "status": _open_map()}}},
        "subresources": {"status": {}} if status_subresource else {},
        "additionalPrinterColumns": [{"name": name, "type": type_, "jsonPath": path} for name, type_, path in _COLUMNS],
    }
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.plural}.{kind.group}"},
        "spec": {
            "group": kind.group,
            "scope": "Namespaced",
            "names": {"kind": kind.name, "plural": kind.plural},
            "versions": [version],
        },
    }


def _open_map(**properties: object) -> Object:
    return {"type": "object", "x-kubernetes-preserve-unknown-fields": True, "properties": properties}


def _is_served(api: Client, kind: Kind) -> bool:
    with suppress(ApiError, KeyError):  # Discovery does not have it yet.
        api.items(kind.title)
        return True
    return False
