"""The official dynamic client, made handy: any kind of object by its name, as plain dicts, from any thread."""

# mypy: allow-untyped-calls

import os
import ssl
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from http import HTTPStatus
from typing import Any

import msgspec
import urllib3
from kubernetes.client import ApiClient, Configuration
from kubernetes.client.exceptions import ApiException
from kubernetes.dynamic import DynamicClient, LazyDiscoverer, Resource
from kubernetes.dynamic.exceptions import NotFoundError

Object = dict[str, Any]

CONNECTIONS_MAX = 64
PARALLEL_CREATES = 8
TIMEOUT_S = 60
_NO_CACHE_FILE = f"{os.devnull}/none"  # By default discovery is cached in /tmp, where any user could plant it.

ApiError = ApiException
# What a caller that rides out a restart of the API server has to catch.
REQUEST_FAILURES = (ApiError, urllib3.exceptions.HTTPError)


class _Discoverer(LazyDiscoverer):
    def get_resources_for_api_version(self, prefix: str, group: str, version: str, preferred: bool) -> object:  # noqa: FBT001
        """A group whose definition is coming or going is listed but not served. That must not fail a search."""
        try:
            return super().get_resources_for_api_version(prefix, group, version, preferred)
        except NotFoundError:
            return {}


class Client:
    def __init__(self, url: str, tls: ssl.SSLContext, token: str) -> None:
        self._configuration = Configuration(
            url,
            api_key={"BearerToken": f"Bearer {token}"},
            ca_cert_data=b"".join(tls.get_ca_certs(binary_form=True)),
            connection_pool_maxsize=CONNECTIONS_MAX,
            retries=urllib3.Retry(total=False),
            proxy="",
        )
        self._resources: dict[str, Resource] = {}
        self._discovering = threading.Lock()

    @cached_property
    def _dynamic(self) -> DynamicClient:
        """Made at first use, since making it asks the server for its API groups."""
        return DynamicClient(ApiClient(self._configuration), _NO_CACHE_FILE, _Discoverer)

    def create(self, manifest: Object) -> Object:
        namespace = manifest["metadata"].get("namespace", "default")
        group = manifest.get("apiVersion", "").rpartition("/")[0]
        kind = f"{manifest['kind']}.{group}" if group else manifest["kind"]
        return self.request("POST", self.path(kind, namespace=namespace), manifest)

    def create_all(self, manifests: Iterable[Object]) -> None:
        """Create many objects, several at a time and so in no certain order."""
        with ThreadPoolExecutor(PARALLEL_CREATES) as threads:
            for _ in threads.map(self.create, manifests):
                pass

    def get(self, kind: str, name: str, namespace: str = "default") -> Object | None:
        try:
            return self.request("GET", self.path(kind, name, namespace))
        except ApiError as error:
            if error.status == HTTPStatus.NOT_FOUND:
                return None
            raise

    def items(self, kind: str, namespace: str | None = None, **query: str) -> list[Object]:
        items: list[Object] = self.request("GET", self.path(kind, namespace=namespace), None, **query)["items"]
        return items

    def patch(self, kind: str, name: str, changes: Object, namespace: str = "default", subresource: str = "") -> Object:
        """Apply a JSON merge patch: maps are merged, lists are replaced, and None removes a key."""
        return self.request("PATCH", self.path(kind, name, namespace, subresource), changes)

    def delete(self, kind: str, name: str, namespace: str = "default", **options: object) -> None:
        self.request("DELETE", self.path(kind, name, namespace), options)

    def watch(self, kind: str, **query: str) -> Iterator[Object]:
        with self._send("GET", self.path(kind), None, query | {"watch": "true"}) as reply:
            yield from map(msgspec.json.decode, reply)

    def request(self, method: str, path: str, body: Object | None = None, /, **query: str) -> Object:
        return msgspec.json.decode(self._send(method, path, body, query).data, type=Object)

    def path(self, kind: str, name: str = "", namespace: str | None = None, subresource: str = "") -> str:
        """Where two API groups have a kind of one name, say which, as in "PodGroup.scheduling.x-k8s.io"."""
        resource = self._resources.get(kind) or self._discover(kind)
        return str(resource.path(name, namespace)) + (f"/{subresource}" if subresource else "")

    def _discover(self, kind: str) -> Resource:
        """Raises `KeyError` if the kind is not served."""
        name, _, group = kind.partition(".")
        with self._discovering:
            if found := self._dynamic.resources.search(kind=name, group=group):
                # The core group's Event comes before that of events.k8s.io.
                self._resources[kind] = min(found, key=lambda each: (bool(each.group), not each.preferred))
        return self._resources[kind]

    def _send(self, method: str, path: str, body: Object | None, query: dict[str, str]) -> urllib3.BaseHTTPResponse:
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        reply: urllib3.BaseHTTPResponse = self._dynamic.request(
            method,
            path,
            body,
            query_params=list(query.items()),
            content_type=content_type,
            serialize=False,
            _request_timeout=TIMEOUT_S,
        )
        return reply


def answers(url: str, tls: ssl.SSLContext | None = None) -> bool:
    """Whether a health route says 200."""
    try:
        with urllib3.PoolManager(ssl_context=tls, retries=False, timeout=TIMEOUT_S) as pool:
            return pool.request("GET", url).status == HTTPStatus.OK
    except urllib3.exceptions.HTTPError:
        return False
