"""Bearer tokens on the scheduler's port, judged by a real API server."""

import ssl

import pytest
import trustme

from moorage.kube.lease import RELAY_KEY
from moorage.sandbox.scheduler import Scheduler
from moorage.web.access.gate import RELAYED
from tests.cluster.callers import ACTIVE, LIST_PODS, bearer, get, let_list_pods, two_teams
from tests.cluster.identities import SCHEDULER_RULES, client_certificate, service_account
from tests.cluster.waiting import eventually

BOTH = {"red", "blue"}


@pytest.fixture
def tenant(cluster):
    cluster.create(*two_teams())
    user = service_account(cluster.plane, "rui", rules=None, namespace="red")
    let_list_pods(cluster.api, "red", ("User", "system:serviceaccount:red:rui"))
    return bearer(user)


def test_a_token_is_judged_without_a_right_or_the_certificate_of_the_schedulers(cluster, tenant):
    plane = cluster.plane
    own = plane.render_kubeconfig(client_certificate(plane, "scheduler", SCHEDULER_RULES), plane.url)
    scheduler = Scheduler(cluster.workspace, cluster.workspace.write("own", own), "--namespace=yunikorn")
    scheduler.wait_until_ready()
    operator, idler = (bearer(service_account(plane, *each)) for each in (("operator", LIST_PODS), ("idler", None)))
    eventually(lambda: get(scheduler.url + ACTIVE, operator).teams == BOTH)
    callers = tenant, idler, {"Authorization": "Bearer forged"}, {}
    assert [get(scheduler.url + ACTIVE, each).teams for each in callers] == [{"red"}, set(), 401, 401]

    cluster.api.delete("RoleBinding", "reader", "red")
    eventually(lambda: get(scheduler.url + ACTIVE, tenant).teams == set())


def test_nothing_is_shown_while_the_api_server_gives_no_verdict(cluster, tenant):
    url = cluster.start_scheduler().url + ACTIVE
    with cluster.proxy.refuse("create selfsubjectaccessreviews", 500):
        assert get(url, tenant).status == 503
    eventually(lambda: get(url, tenant).teams == {"red"})


def test_a_standby_passes_on_a_token_and_a_port_forwards_trust_but_adds_none(cluster, tenant):
    leader, standby = (cluster.start_scheduler("--leader-elect").url for _ in range(2))
    eventually(lambda: get(standby + ACTIVE, source="127.0.0.1").teams == BOTH)
    assert [get(standby + ACTIVE, each).teams for each in (tenant, {}, {RELAYED: "local"})] == [{"red"}, 401, 503]
    assert [get(standby + "/debug/stack", each).status for each in (tenant, {})] == [403, 401]
    key = cluster.api.get("Lease", "moorage-yunikorn", "yunikorn")["metadata"]["annotations"][RELAY_KEY]
    assert [get(leader + ACTIVE, {RELAYED: each}).teams for each in (key, key[:-1])] == [BOTH, 401]


def test_replicas_serve_tls_and_take_up_a_renewed_certificate(cluster, tenant):
    def issue():
        authority = trustme.CA()
        issued = authority.issue_cert("127.0.0.1")
        issued.private_key_and_cert_chain_pem.write_to_path(path)
        return ssl.create_default_context(cadata=authority.cert_pem.bytes().decode())

    def is_served(url, tls):
        try:
            return get(url + ACTIVE, tenant, tls=tls).teams == {"red"}
        except OSError:
            return False

    path = cluster.workspace.folder / "serving.pem"
    tls, urls = issue(), []
    for _ in range(2):
        replica = Scheduler(
            cluster.workspace, cluster.kubeconfig(), "--namespace=yunikorn", "--leader-elect", f"--tls-cert-file={path}"
        )
        urls.append(replica.url.replace("http:", "https:"))
        eventually(lambda: is_served(urls[-1], tls))
    assert get(urls[1] + ACTIVE, source="127.0.0.1", tls=tls).teams == BOTH
    renewed = issue()
    eventually(lambda: all(is_served(url, renewed) for url in urls))
