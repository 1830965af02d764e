"""Reading a live cluster for `moorage snapshot`. Each object is redacted as it arrives."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import cast

import msgspec

from moorage.config.settings import CONFIG_MAP_NAMES, ORDERS_NAME
from moorage.engine.view import Past, UnreadableError, names_of
from moorage.kube.client import ApiClient
from moorage.kube.credentials import CredentialSource
from moorage.kube.decoding import identify
from moorage.kube.errors import ApiError, UntrustedServerError
from moorage.kube.listing import listed
from moorage.kube.scope import Scope, scope_of
from moorage.manifests.documents import Manifest
from moorage.manifests.redaction import redacted, without_foreign_keys
from moorage.model.config_map import ConfigMap
from moorage.model.errors import UserError
from moorage.model.kinds import CONFIG_MAP, KINDS, NODE, POD
from moorage.model.words import counted, in_words
from moorage.service.leadership import record_name


@dataclass(slots=True)
class Reading:
    items: list[Manifest] = field(default_factory=list)
    unreadable: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @property
    def contents(self) -> str:
        counts = Counter(item["kind"] for item in self.items)
        others = len(self.items) - counts[NODE.name] - counts[POD.name]
        parts = (counts[NODE.name], "node"), (counts[POD.name], "pod"), (others, "other object")
        return in_words([counted(*part) for part in parts])


async def read_cluster(credentials: CredentialSource, namespace: str, scheduler_names: Collection[str]) -> Reading:
    """Raises `UserError`."""
    reading, record = Reading(), record_name(scheduler_names)
    async with ApiClient.connect(credentials) as client:
        for kind in KINDS.values():  # Pods come first, so whatever one of them names is in a later list.
            scope = scope_of(kind, namespace, names_of(record))
            try:
                items = await _read(client, scope, reading.warnings)
                reading.items += (
                    _settings_and_usage(items, namespace, record, reading.warnings) if kind is CONFIG_MAP else items
                )
            except ApiError as error:
                if not (kind.optional and error.status in (HTTPStatus.FORBIDDEN, HTTPStatus.NOT_FOUND)):
                    cause = f"cannot list {kind.plural} at {client.server} ({error})"
                    raise UserError(f"{cause}; {_remedy(scope, error)}") from None
                if error.status == HTTPStatus.FORBIDDEN:
                    reading.unreadable[kind.title] = "forbidden"
                    reading.warnings.append(f"{kind.title} is left out; {_remedy(scope, error)}")
    return reading


async def _read(client: ApiClient, scope: Scope, warnings: list[str]) -> list[Manifest]:
    kind, items = scope.kind, []
    async for item in listed(client, scope):
        try:
            kind.decode(item)
            items.append(redacted(kind, msgspec.json.decode(item)))
        except (ValueError, OverflowError, RecursionError) as error:  # The scheduler skips such an object too.
            warnings.append(f"{kind.title} {identify(item).key} cannot be read, and is left out: {error}")
    return items


def _settings_and_usage(items: list[Manifest], namespace: str, record: str, warnings: list[str]) -> list[Manifest]:
    if not (settings := [each for each in items if each["metadata"]["name"] in CONFIG_MAP_NAMES]):
        warnings.append(
            f"namespace {namespace} has neither {' nor '.join(CONFIG_MAP_NAMES)}, so the default queues apply; "
            "if they are elsewhere, give --namespace"
        )
    kept = without_foreign_keys(settings) + [each for each in items if each["metadata"]["name"] == ORDERS_NAME]
    try:
        if past := Past.read(
            {each["metadata"]["name"]: cast("ConfigMap", CONFIG_MAP.convert(each)) for each in items}, record
        ):
            kept += past.for_sharing().config_maps(namespace)
    except UnreadableError as error:
        warnings.append(f"{error}, so usage and run times are left out")
    return kept


def _remedy(scope: Scope, error: ApiError) -> str:
    if isinstance(error, UntrustedServerError):
        return "correct the kubeconfig's certificate-authority(-data) or tls-server-name"
    if error.status == HTTPStatus.UNAUTHORIZED:
        return "renew the token or client certificate, or log in again"
    if error.status == HTTPStatus.FORBIDDEN:
        where = f"namespace {scope.namespace}" if scope.namespace else "the whole cluster"
        return f"use an account that may list {scope.kind.plural} in {where}"
    return "check that the server runs at this address, and try again"
