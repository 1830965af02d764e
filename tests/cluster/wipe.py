"""Takes a control plane back to how it started, far faster than starting another."""

import base64
from contextlib import suppress

import urllib3

from moorage.admission import guard
from moorage.queues.identity import USER_INFO
from moorage.sandbox.client import ApiError
from tests.cluster.releases import DEVICES, POLICIES
from tests.cluster.waiting import eventually
from tests.manifests import pod

_EVERY_KEY = {"key": "AA==", "range_end": "AA=="}  # A zero byte at both ends, in base64.
_KINDS_CACHED = ("Pod", "Node", "PersistentVolume", "PersistentVolumeClaim", "StorageClass")


class Wiper:
    """Deletes in etcd whatever is newer than itself, where no finalizer or grace period can get in the way."""

    def __init__(self, plane):
        self._api = plane.api
        self._etcd = urllib3.connection_from_url(plane.etcd.url, ssl_context=plane.etcd.tls)
        self._first_revision = int(self._call("range", **_EVERY_KEY, count_only=True)["header"]["revision"]) + 1

    def wipe(self):
        was_guarded = POLICIES.is_served and self._api.get(guard.BINDING, guard.NAME) is not None
        while keys := self._new_keys():  # Again, in case a controller wrote meanwhile.
            for key in keys:
                self._call("deleterange", key=key)
        # The next scheduler may list from the API server's caches, which hear of this a moment later.
        cached = (*_KINDS_CACHED, "ResourceSlice") if DEVICES.is_served else _KINDS_CACHED
        eventually(lambda: not any(self._api.items(kind, resourceVersion="0") for kind in cached))
        if was_guarded:  # The API server reloads its admission policies once a second.
            eventually(self._admits_any_user)

    def delete_all(self, plural):
        """Quicker than `wipe` for thousands of objects, since that goes key by key."""
        bounds = {"key": f"/registry/{plural}/", "range_end": f"/registry/{plural}0"}
        self._call("deleterange", **{name: base64.b64encode(key.encode()).decode() for name, key in bounds.items()})

    def _admits_any_user(self):
        claim = pod("probe", annotations={USER_INFO: "anybody"})
        with suppress(ApiError):
            return self._api.request("POST", self._api.path("Pod", namespace="default"), claim, dryRun="All")

    def _new_keys(self):
        found = self._call("range", **_EVERY_KEY, keys_only=True, min_create_revision=self._first_revision)
        return [entry["key"] for entry in found.get("kvs", ()) if not _is_the_servers(base64.b64decode(entry["key"]))]

    def _call(self, method, **body):
        return self._etcd.request("POST", f"/v3/kv/{method}", json=body).json()


def _is_the_servers(key):
    return not key.startswith(b"/registry/") or key.startswith(
        (b"/registry/leases/kube-system/", b"/registry/configmaps/kube-system/", b"/registry/ipaddresses/")
    )
