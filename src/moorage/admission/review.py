"""An AdmissionReview: the parts of a request that we read, and the answer."""

import re
from collections.abc import Sequence

import msgspec
from msgspec import Raw, Struct

from moorage.model.meta import Wire

NO_UID = "yunikorn-invalid-body"

Operation = dict[str, object]  # Of a JSON patch.

_NULL = Raw(b"null")
_UID = re.compile(rb'"request":\s*\{\s*"uid":\s*"([-\w]{1,64})"')
_HEAD_BYTES = 256


class Requester(Wire, frozen=True):
    username: str = ""
    groups: tuple[str, ...] = ()


class _Kind(Wire, frozen=True):
    kind: str


class Request(Wire, frozen=True):
    uid: str
    kind: _Kind
    operation: str
    namespace: str = ""
    name: str = ""
    user_info: Requester = Requester()
    object: Raw = _NULL
    old_object: Raw = _NULL


class _Review(Wire, frozen=True):
    request: Request


class Verdict(Struct, frozen=True):
    denial: str = ""
    patch: Sequence[Operation] = ()
    warnings: Sequence[str] = ()  # kubectl prints these.


ALLOWED = Verdict()


class DeniedError(Exception):
    """The message is for the requester."""


def read_request(body: bytes | bytearray) -> Request:
    """Raises `ValueError` or `RecursionError`."""
    return msgspec.json.decode(body, type=_Review).request


def uid_in(body: bytes | bytearray) -> str:
    """From a review that cannot be read. The API server takes a denial with another UID for an outage, and admits."""
    found = _UID.search(body[:_HEAD_BYTES])
    return found[1].decode() if found else NO_UID


def render(uid: str, verdict: Verdict) -> bytes:
    response: dict[str, object] = {"uid": uid, "allowed": not verdict.denial}
    if verdict.denial:
        response["status"] = {"message": verdict.denial}
    if verdict.patch:
        response |= {"patchType": "JSONPatch", "patch": msgspec.json.encode(verdict.patch)}
    if verdict.warnings:
        response["warnings"] = verdict.warnings
    return msgspec.json.encode({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response})
