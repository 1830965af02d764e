"""Tenants, and requests to the scheduler's port as another pod would send them."""

import http.client
from typing import NamedTuple

from yarl import URL

from tests.cluster.waiting import eventually
from tests.manifests import manifest, namespace, node, pod

ANOTHER_POD = "127.0.0.6"  # On this machine, but not the address that is trusted.
ACTIVE = "/ws/v1/partition/default/applications/active"
LIST_PODS = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}]

_RBAC = "rbac.authorization.k8s.io/v1"


class Reply(NamedTuple):
    status: int
    text: str

    @property
    def teams(self):
        """Whose work it shows, or its status if that is not 200."""
        return {team for team in ("red", "blue") if f"{team}-etl" in self.text} if self.status == 200 else self.status


def get(url, headers=(), *, source=ANOTHER_POD, tls=None):
    url = URL(url)
    options = {"timeout": 30, "source_address": (source, 0)}
    if tls:
        connection = http.client.HTTPSConnection(url.host, url.port, context=tls, **options)
    else:
        connection = http.client.HTTPConnection(url.host, url.port, **options)
    try:
        connection.request("GET", url.raw_path_qs, headers=dict(headers))
        reply = connection.getresponse()
        return Reply(reply.status, reply.read().decode())
    finally:
        connection.close()


def bearer(user):
    return {"Authorization": f"Bearer {user['token']}"}


def two_teams():
    """Each has a pod that waits."""
    teams = [(namespace(team), pod(f"{team}-etl-0", 9, app=f"{team}-etl", namespace=team)) for team in ("red", "blue")]
    return [node("n"), *(each for team in teams for each in team)]


def let_list_pods(api, where, *subjects):
    """Each subject is a kind and a name."""
    subjects = [{"kind": kind, "name": name} for kind, name in subjects]
    role = {"kind": "Role", "name": "reader"}
    api.create(manifest(_RBAC, "Role", "reader", namespace=where, rules=LIST_PODS))
    api.create(manifest(_RBAC, "RoleBinding", "reader", namespace=where, roleRef=role, subjects=subjects))
    name = subjects[0]["name"]
    action = {"resource": "pods", "verb": "list", "namespace": where}
    review = {"spec": {"user": name, "groups": [name], "resourceAttributes": action}}
    eventually(lambda: api.request("POST", api.path("SubjectAccessReview"), review)["status"]["allowed"])
