"""A Lease, read and written one conditional request at a time."""

from http import HTTPStatus

import msgspec
from msgspec import Struct, field

from moorage.kube.calls import MERGE_PATCH
from moorage.kube.client import ApiClient
from moorage.kube.decoding import unwrap
from moorage.kube.errors import ApiError
from moorage.kube.http import Call
from moorage.model.meta import timestamp

ADDRESS = "moorage/address"  # Where the holder serves HTTP.
RELAY_KEY = "moorage/relay-key"  # With which a standby vouches for a caller there.


class _Annotations(Struct, frozen=True):
    address: str = field(default="", name=ADDRESS)
    relay_key: str = field(default="", name=RELAY_KEY)


class _Metadata(Struct, frozen=True, rename="camel"):
    resource_version: str
    annotations: _Annotations = _Annotations()


class LeaseSpec(Struct, frozen=True, rename="camel"):
    holder_identity: str | None = None
    lease_duration_seconds: int | None = None
    renew_time: str | None = None
    lease_transitions: int | None = None


class Lease(Struct, frozen=True):
    metadata: _Metadata
    spec: LeaseSpec = LeaseSpec()

    @property
    def holder(self) -> str:
        return self.spec.holder_identity or ""


class LeaseClient:
    """Every method raises `ApiError`, with a conflict if someone else has written first."""

    def __init__(self, client: ApiClient, namespace: str, name: str, deadline_s: float, relay_key: str = "") -> None:
        self.key = f"{namespace}/{name}"
        self.holders_key = ""  # The relay key in the Lease when it was last seen.
        self._relay_key = relay_key
        self._client, self._name, self._deadline_s = client, name, deadline_s
        self._collection = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"

    async def read(self) -> Lease | None:
        try:
            return await self._send(Call("GET", f"{self._collection}/{self._name}"))
        except ApiError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return None
            raise

    async def hold(self, known: Lease | None, holder: str, address: str, duration_s: int, at_s: float) -> Lease:
        now = timestamp(at_s, "microseconds")
        spec: dict[str, object] = {"holderIdentity": holder, "leaseDurationSeconds": duration_s, "renewTime": now}
        if known is None or known.holder != holder:
            spec |= {"acquireTime": now, "leaseTransitions": (known.spec.lease_transitions or 0) + 1 if known else 0}
        if known is not None:
            return await self._patch(known, address, spec)
        metadata = {"name": self._name, "annotations": self._annotations(address)}
        lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec}
        return await self._send(Call("POST", self._collection, msgspec.json.encode(lease)))

    async def release(self, known: Lease) -> None:
        await self._patch(known, None, {"holderIdentity": ""})

    async def _patch(self, known: Lease, address: str | None, spec: dict[str, object]) -> Lease:
        metadata = {"resourceVersion": known.metadata.resource_version, "annotations": self._annotations(address)}
        body = msgspec.json.encode({"metadata": metadata, "spec": spec})
        return await self._send(Call("PATCH", f"{self._collection}/{self._name}", body, MERGE_PATCH))

    def _annotations(self, address: str | None) -> dict[str, str | None]:
        return {ADDRESS: address, RELAY_KEY: address and self._relay_key}

    async def _send(self, call: Call) -> Lease:
        lease = unwrap(await self._client.send(call, self._deadline_s), Lease)
        self.holders_key = lease.metadata.annotations.relay_key
        return lease
