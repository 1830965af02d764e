"""The two webhook configurations. They have YuniKorn's names, so that a switch either way replaces them."""

from base64 import b64encode
from dataclasses import dataclass
from typing import Any

from yarl import URL

from moorage.admission.routes import MUTATE, VALIDATE
from moorage.admission.workloads import WORKLOADS
from moorage.model.errors import UserError
from moorage.queues.identity import USER_INFO

Json = dict[str, Any]

API_VERSION = "admissionregistration.k8s.io/v1"
MUTATING, VALIDATING = "MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"
NAMES = {MUTATING: "yunikorn-admission-controller-mutations", VALIDATING: "yunikorn-admission-controller-validations"}


def _rule(group: str, resources: list[str], *operations: str) -> Json:
    return {
        "apiGroups": [group],
        "apiVersions": ["v1"],
        "resources": resources,
        "operations": [*operations],
        "scope": "*",
    }


def _user_info(subject: str) -> str:
    """In CEL: a list of the annotation's value, which is empty without one."""
    annotations = f"{subject}.metadata.annotations"
    is_there = f"{subject} != null && has({annotations}) && '{USER_INFO}' in {annotations}"
    return f"({is_there} ? [{annotations}['{USER_INFO}']] : [])"


NEW_PODS = (
    _rule("", ["pods"], "CREATE"),
    *(_rule(each.group, [each.plural], "CREATE", "UPDATE") for each in WORKLOADS.values()),
)
POD_CHANGES = _rule("", ["pods", "pods/status"], "UPDATE"), _rule("", ["pods/binding", "bindings"], "CREATE")
# Those are a cluster's most frequent writes, so the API server itself picks out the few that concern us.
USER_INFO_CHANGES = f"{_user_info('object')} != {_user_info('oldObject')}"


@dataclass(frozen=True, slots=True)
class Endpoint:
    """Where the API server finds us."""

    namespace: str
    service: str
    url: URL | None  # In place of the Service.

    @property
    def hosts(self) -> tuple[str, ...]:
        inside = f"{self.service}.{self.namespace}"
        return f"{inside}.svc", inside, *([self.url.raw_host] if self.url and self.url.raw_host else [])

    def client_config(self, path: str, bundle: bytes) -> Json:
        service = {"namespace": self.namespace, "name": self.service, "path": path, "port": 443}
        where: Json = {"url": str(self.url).rstrip("/") + path} if self.url else {"service": service}
        return where | {"caBundle": b64encode(bundle).decode()}


def parse_url(text: str) -> URL:
    try:
        url = URL(text)
        if url.scheme == "https" and url.host and url.port and not (url.raw_user or url.query_string or url.fragment):
            return url
    except ValueError:
        pass
    raise UserError(f"--url {text!r} is no address for a webhook; give something like https://127.0.0.1:9089")


def webhooks(endpoint: Endpoint, bundle: bytes, token: str) -> dict[str, list[Json]]:
    """By the kind of their configuration. Defaults are spelled out, so that a sound one reads back as equal."""
    mutating = {"clientConfig": endpoint.client_config(f"{MUTATE}/{token}", bundle), "reinvocationPolicy": "Never"}
    new_pods = _webhook("mutate-pods", *NEW_PODS)
    condition = {"name": "user-info-changes", "expression": USER_INFO_CHANGES}
    guard = _webhook("guard-user-info", *POD_CHANGES) | {"matchConditions": [condition]}
    validating = _webhook("validate-conf", _rule("", ["configmaps"], "CREATE", "UPDATE")) | {
        "clientConfig": endpoint.client_config(f"{VALIDATE}/{token}", bundle),
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": endpoint.namespace}},
        "timeoutSeconds": 30,
    }
    return {MUTATING: [new_pods | mutating, guard | mutating], VALIDATING: [validating]}


def _webhook(name: str, *rules: Json) -> Json:
    return {
        "name": f"admission-webhook.yunikorn.{name}",
        "rules": list(rules),
        "admissionReviewVersions": ["v1"],
        "failurePolicy": "Ignore",  # Or no pod could be created while we are down, not even ours.
        "sideEffects": "None",
        "matchPolicy": "Equivalent",
        "namespaceSelector": {},
        "objectSelector": {},
        "timeoutSeconds": 10,
    }
