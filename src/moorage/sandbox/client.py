"""A small blocking client for setting a stage: any kind of object, as plain dicts, from any thread."""

import ssl
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from typing import Any, NamedTuple
from urllib.parse import urlencode

import msgspec
import urllib3

Object = dict[str, Any]

CONNECTIONS_MAX = 64
PARALLEL_CREATES = 8
TIMEOUT_S = 60
DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"


class ApiError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status = status


# What a caller that rides out a restart of the API server has to catch.
REQUEST_FAILURES = (ApiError, urllib3.exceptions.HTTPError)


class _Resource(NamedTuple):
    root: str
    plural: str
    namespaced: bool


class Client:
    def __init__(self, url: str, tls: ssl.SSLContext, token: str) -> None:
        self._pool = urllib3.connection_from_url(
            url, ssl_context=tls, maxsize=CONNECTIONS_MAX, retries=False, timeout=TIMEOUT_S
        )
        self._authorization = {"Authorization": f"Bearer {token}"}
        self._resources: dict[str, _Resource] = {}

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
        reply = self._send("GET", f"{self.path(kind)}?{urlencode({'watch': 'true', **query})}")
        try:
            yield from map(msgspec.json.decode, reply)
        finally:
            reply.close()

    def request(self, method: str, path: str, body: Object | None = None, /, **query: str) -> Object:
        return msgspec.json.decode(self._send(method, f"{path}?{urlencode(query)}", body).data, type=Object)

    def path(self, kind: str, name: str = "", namespace: str | None = None, subresource: str = "") -> str:
        """Where two API groups have a kind of one name, say which, as in "PodGroup.scheduling.x-k8s.io"."""
        if kind not in self._resources:  # It may be a custom resource that was defined since we last asked.
            self._resources = self._discover("/apis") | self._discover("/api")  # The core group's Event wins.
        root, plural, namespaced = self._resources[kind]
        scope = f"namespaces/{namespace}" if namespaced and namespace else ""
        return "/".join(filter(None, (root, scope, plural, name, subresource)))

    def _discover(self, root: str) -> dict[str, _Resource]:
        resources: dict[str, _Resource] = {}
        for group in self._send("GET", root, accept=DISCOVERY).json()["items"]:
            group_name = group["metadata"].get("name")
            for version in group["versions"]:  # The preferred one comes first.
                prefix = "/".join(filter(None, (root, group_name, version["version"])))
                for found in version.get("resources", ()):
                    resource = _Resource(prefix, found["resource"], found["scope"] == "Namespaced")
                    kind = found["responseKind"]["kind"]
                    resources.setdefault(kind, resource)
                    resources.setdefault(f"{kind}.{group_name}" if group_name else kind, resource)
        return resources

    def _send(
        self, method: str, target: str, body: Object | None = None, accept: str = "application/json"
    ) -> urllib3.BaseHTTPResponse:
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        reply = self._pool.urlopen(
            method,
            target,
            body=None if body is None else msgspec.json.encode(body),
            headers={**self._authorization, "Accept": accept, "Content-Type": content_type},
            preload_content=False,
        )
        if reply.status >= HTTPStatus.BAD_REQUEST:
            raise ApiError(reply.status, f"{method} {target}: {reply.data.decode(errors='replace')}")
        return reply


def answers(url: str, tls: ssl.SSLContext | None = None) -> bool:
    """Whether a health route says 200."""
    try:
        with urllib3.PoolManager(ssl_context=tls, retries=False, timeout=TIMEOUT_S) as pool:
            return pool.request("GET", url).status == HTTPStatus.OK
    except urllib3.exceptions.HTTPError:
        return False
