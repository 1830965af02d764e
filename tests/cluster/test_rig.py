"""The rig itself: a test on it proves nothing unless its faults are real and its audit can fail."""

import json
import signal
import subprocess
from http.client import HTTPSConnection

import pytest
import urllib3

from moorage.sandbox.binaries import find_binary
from moorage.sandbox.client import ApiError, Client
from moorage.sandbox.follower import Follower
from tests.cluster import identities
from tests.cluster.proxy import BINDING
from tests.cluster.waiting import eventually, stays
from tests.manifests import claim, local_volume, namespace, node, pod, storage_class


@pytest.fixture
def proxied(cluster):
    return Client(cluster.proxy.url, cluster.plane.tls, cluster.plane.admin_token)


@pytest.fixture
def nodes_seen(cluster, proxied):
    """The names of the nodes that a watch through the proxy has shown."""
    names = set()
    with Follower(proxied, "Node", lambda _, item: item and names.add(item["metadata"]["name"])):
        cluster.create(node("first"))
        eventually(lambda: cluster.proxy.count("watch nodes") and "first" in names)
        yield names


def binding(name, target):
    return {"metadata": {"name": name}, "target": {"name": target}}


def bind(api, name, target):
    api.request("POST", api.path("Pod", name, "default", "binding"), binding(name, target))


def phase(cluster, name):
    return cluster.pod(name)["status"]["phase"]


def test_a_bound_pod_runs_and_then_ends_by_itself(cluster):
    cluster.create(node("n1"), pod("service"), pod("task", annotations={"moorage/run-time": "0.1"}))
    bind(cluster.api, "service", "n1")
    bind(cluster.api, "task", "n1")

    eventually(lambda: (phase(cluster, "service"), phase(cluster, "task")) == ("Running", "Succeeded"))
    assert cluster.kubelet.bindings == [("service", "n1"), ("task", "n1")]
    assert cluster.placements() == {"service": "n1"}


def test_a_deleted_pod_goes_unless_it_is_slow_to_stop(cluster):
    cluster.create(pod("slow", nodeName="n1", annotations={"moorage/stop-for": "1h"}), pod("quick", nodeName="n1"))
    cluster.api.delete("Pod", "slow")
    cluster.api.delete("Pod", "quick")

    eventually(lambda: cluster.pod("quick") is None)
    assert cluster.placements() == {"slow": "n1"}


def test_the_audit_fails_on_an_overfilled_node_even_if_it_has_grown_since(cluster):
    cluster.create(node("n1", cpu=1), pod("a"), pod("b"))
    bind(cluster.api, "a", "n1")
    bind(cluster.api, "b", "n1")
    cluster.api.patch("Node", "n1", {"status": {"allocatable": {"cpu": "8"}}}, subresource="status")

    with pytest.raises(AssertionError, match="b was bound to n1"):
        cluster.audit()
    cluster.kubelet.overfills.clear()


def test_a_finished_pod_takes_no_room(cluster):
    cluster.create(node("n1", cpu=1), pod("a", nodeName="n1"), pod("b"))
    cluster.finish_pod("a")
    bind(cluster.api, "b", "n1")

    eventually(lambda: cluster.kubelet.bindings)
    assert cluster.kubelet.overfills == []


def test_the_volume_controller_binds_claims(cluster):
    cluster.create(storage_class(mode="Immediate"), local_volume("disk", "n1"), claim("data"))

    eventually(lambda: cluster.api.get("PersistentVolumeClaim", "data")["spec"].get("volumeName") == "disk")


def test_a_wipe_removes_even_what_finalizers_protect(cluster, wiper):
    cluster.create(namespace("team"), node("n1"), pod("a", namespace="team"))
    cluster.api.patch("Pod", "a", {"metadata": {"finalizers": ["example.com/keep"]}}, "team")

    wiper.wipe()

    assert cluster.api.items("Pod") == []
    assert cluster.api.get("Namespace", "team") is None
    assert cluster.api.get("Namespace", "yunikorn")


def test_objects_and_the_kubelet_survive_a_restart_of_the_api_server(cluster):
    cluster.create(node("n1"), pod("a"))
    cluster.plane.stop_api_server()
    with pytest.raises(urllib3.exceptions.HTTPError):
        cluster.pod("a")
    cluster.plane.start_api_server()

    bind(cluster.api, "a", "n1")
    eventually(lambda: phase(cluster, "a") == "Running")


def test_a_refusal_hits_only_the_chosen_requests_and_only_so_often(cluster, proxied):
    cluster.create(pod("a"), pod("b"))
    fault = cluster.proxy.refuse(
        BINDING, 500, name="a", times=1, where=lambda call: call.json["target"]["name"] == "n1"
    )

    bind(proxied, "b", "n1")
    with pytest.raises(ApiError, match="500"):
        bind(proxied, "a", "n1")
    assert cluster.placements() == {"b": "n1"}
    bind(proxied, "a", "n1")

    assert (fault.hits, cluster.proxy.count(BINDING)) == (1, 3)


def test_a_refusal_can_say_when_to_retry(cluster):
    cluster.proxy.refuse("* *", 429, retry_after_s=7)

    reply = urllib3.PoolManager(ssl_context=cluster.plane.tls, retries=False).request("GET", cluster.proxy.url + "/api")

    assert (reply.status, reply.headers["Retry-After"]) == (429, "7")


def test_a_held_request_lands_after_its_client_has_gone(cluster):
    cluster.create(pod("a"))
    with cluster.proxy.hold(BINDING) as fault:
        connection = HTTPSConnection(cluster.proxy.url.removeprefix("https://"), context=cluster.plane.tls)
        connection.request(
            "POST",
            "/api/v1/namespaces/default/pods/a/binding",
            json.dumps(binding("a", "n1")),
            {"Authorization": f"Bearer {cluster.plane.admin_token}", "Content-Type": "application/json"},
        )
        eventually(lambda: fault.hits)
        connection.close()
        stays(lambda: not cluster.node_of("a"), 0.3)

    eventually(lambda: fault.statuses == [201])
    assert cluster.node_of("a") == "n1"


@pytest.mark.parametrize(("status", "failure"), [(None, urllib3.exceptions.ProtocolError), (504, ApiError)])
def test_a_write_whose_reply_is_lost_has_happened(cluster, proxied, status, failure):
    cluster.create(pod("a"))
    cluster.proxy.lose_reply(BINDING, status=status)

    with pytest.raises(failure):
        bind(proxied, "a", "n1")

    assert cluster.node_of("a") == "n1"


def test_a_lagging_watch_delivers_late(cluster, nodes_seen):
    with cluster.proxy.lag("nodes"):
        cluster.create(node("late"))
        stays(lambda: "late" not in nodes_seen, 0.3)

    eventually(lambda: "late" in nodes_seen)
    assert cluster.proxy.count("list nodes") == 1


def test_a_cut_watch_can_be_resumed(cluster, nodes_seen):
    cluster.proxy.cut("nodes")
    cluster.create(node("later"))

    eventually(lambda: "later" in nodes_seen)
    assert cluster.proxy.count("list nodes") == 1
    assert cluster.proxy.count("watch nodes") >= 2


@pytest.mark.parametrize("in_stream", [True, False])
def test_an_expired_watch_forces_a_new_list(cluster, nodes_seen, in_stream):
    cluster.proxy.lag("nodes")
    cluster.create(node("missed"))
    cluster.proxy.expire("nodes", in_stream=in_stream)

    eventually(lambda: "missed" in nodes_seen)
    assert cluster.proxy.count("list nodes") == 2


def test_silence_falls_on_old_connections_only(cluster, nodes_seen):
    cluster.proxy.go_silent()
    cluster.create(node("unheard"))

    assert Client(cluster.proxy.url, cluster.plane.tls, cluster.plane.admin_token).get("Node", "unheard")
    stays(lambda: "unheard" not in nodes_seen, 0.3)


@pytest.mark.parametrize("direct", [True, False], ids=["direct", "proxied"])
@pytest.mark.parametrize("identity", [identities.service_account, identities.client_certificate])
def test_another_user_may_do_only_what_was_granted(cluster, identity, direct):
    user = identity(cluster.plane, "reader", [{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}])
    kubeconfig = cluster.kubeconfig(user)
    server = cluster.plane.url if direct else cluster.proxy.url

    def get(resource):
        command = [find_binary("kubectl"), "--kubeconfig", kubeconfig, "--server", server, "get", "--raw"]
        return subprocess.run([*command, f"/api/v1/{resource}"], capture_output=True, text=True, check=False)

    assert get("pods").returncode == 0
    assert 'reader" cannot list resource "nodes"' in get("nodes").stderr


def test_the_scheduler_can_be_started_read_restarted_and_stopped(cluster):
    cluster.create(node("n1"), pod("before", app="job"))
    first = cluster.start_scheduler(user=identities.service_account(cluster.plane, "scheduler"))
    assert cluster.wait_bound("before") == "n1"
    eventually(lambda: cluster.events("before", "Scheduled"))

    cluster.restart_scheduler(user=identities.client_certificate(cluster.plane, "successor"))
    cluster.create(pod("after", app="job"))

    assert cluster.wait_bound("after") == "n1"
    assert cluster.scheduled_condition("after")["status"] == "True"
    assert not first.process.running
    assert cluster.proxy.count(BINDING, name="after") >= 1
    assert list(cluster.applications()) == ["job"]
    assert cluster.queue("root.default")["allocatedResource"]["vcore"] == 2000
    cluster.audit()
    assert cluster.stop_scheduler(signal.SIGTERM) == 0
    assert "Traceback" not in cluster.log()
