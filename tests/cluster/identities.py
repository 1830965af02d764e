"""Users other than the administrator. Each function returns the `user` part of a kubeconfig."""

import base64

from tests.cluster.waiting import eventually
from tests.manifests import manifest

_RBAC = "rbac.authorization.k8s.io/v1"

EVERYTHING = [{"apiGroups": ["*"], "resources": ["*"], "verbs": ["*"]}]

_FOLLOW = "list watch"
_POD_GROUPS = "scheduling.x-k8s.io scheduling.volcano.sh"
# What docs/connecting.md asks for, less the optional rights to volumes and devices.
SCHEDULER_RULES = [
    {"apiGroups": groups.split(" "), "resources": resources.split(), "verbs": verbs.split()}
    for groups, resources, verbs in (
        ("", "pods nodes namespaces configmaps", _FOLLOW),
        ("", "pods", "get create delete"),
        ("", "configmaps", "create patch"),
        ("", "pods/binding", "create"),
        ("", "pods/status", "patch"),
        ("events.k8s.io", "events", "create patch"),
        ("scheduling.k8s.io", "priorityclasses podgroups workloads", _FOLLOW),
        ("scheduling.k8s.io", "podgroups/status", "patch"),
        ("policy", "poddisruptionbudgets", _FOLLOW),
        ("batch", "jobs", _FOLLOW),
        (_POD_GROUPS, "podgroups", f"get {_FOLLOW}"),
        (_POD_GROUPS, "podgroups podgroups/status", "patch"),
    )
]


def service_account(plane, name, rules=EVERYTHING, namespace="yunikorn"):
    api = plane.api
    api.create(manifest("v1", "ServiceAccount", name, namespace=namespace))
    _grant(api, name, f"system:serviceaccount:{namespace}:{name}", rules)
    issued = api.request("POST", api.path("ServiceAccount", name, namespace, "token"), {"spec": {}})
    return {"token": issued["status"]["token"]}


def client_certificate(plane, name, rules=EVERYTHING):
    _grant(plane.api, name, name, rules)
    return certificate_user(plane, name, "testers")


def certificate_user(plane, name, group):
    issued = plane.authority.issue_cert("user@example.com", common_name=name, organization_name=group)
    return {
        "client-certificate-data": base64.b64encode(issued.cert_chain_pems[0].bytes()).decode(),
        "client-key-data": base64.b64encode(issued.private_key_pem.bytes()).decode(),
    }


def _grant(api, role, user, rules):
    if not rules:
        return
    api.create(manifest(_RBAC, "ClusterRole", role, rules=rules))
    role_ref, subjects = {"kind": "ClusterRole", "name": role}, [{"kind": "User", "name": user}]
    api.create(manifest(_RBAC, "ClusterRoleBinding", role, roleRef=role_ref, subjects=subjects))
    # The authorizer learns of a role through a watch of its own.
    resource, _, subresource = rules[0]["resources"][0].partition("/")
    action = {
        "group": rules[0]["apiGroups"][0],
        "resource": resource,
        "subresource": subresource,
        "verb": rules[0]["verbs"][0],
    }
    review = {"spec": {"user": user, "resourceAttributes": action}}
    eventually(lambda: api.request("POST", api.path("SubjectAccessReview"), review)["status"]["allowed"])
