"""The whole scheduler, on a connection that has a bad day."""

import os
import signal
import sys
import time
from functools import reduce

import pytest

from moorage.kube.follower import Timing
from moorage.kube.kubeconfig import Kubeconfig
from moorage.kube.scope import Scope
from moorage.kube.window import WINDOW_FIRST
from moorage.model.kinds import POD
from moorage.service.listener import Address
from moorage.service.logs import Logs
from moorage.service.scheduler import Options, Scheduler
from tests.cluster.connection import Background
from tests.cluster.proxy import BINDING
from tests.cluster.releases import DEVICES
from tests.cluster.waiting import eventually, stays
from tests.device_manifests import DRIVER, device_claim
from tests.manifests import node, pod


def pods(count, prefix="p"):
    return [pod(f"{prefix}{index}", cpu="10m") for index in range(count)]


def is_ready(cluster):
    return cluster.http("/readyz").status == 200


def test_nothing_is_bound_until_the_last_page_of_every_first_list_is_in(cluster):
    cluster.create(node("n", cpu=1), pod("a-waiting"), pod("z-running", nodeName="n"))
    cluster.api.create_all(pod(f"filler{index}", schedulerName="another") for index in range(Scope(POD).page_size))
    with cluster.proxy.hold("list pods", where=lambda call: "continue" in call.query) as slow:
        cluster.start_scheduler(wait=False)
        eventually(lambda: slow.hits and cluster.proxy.count("watch nodes"))
        stays(lambda: not is_ready(cluster))
        assert cluster.http("/healthz").status == 200
    eventually(lambda: cluster.scheduled_condition("a-waiting").get("reason") == "Unschedulable")
    assert cluster.proxy.count(BINDING) == 0


def test_a_version_of_kubernetes_that_is_not_supported_gets_a_warning_and_pods_are_still_bound(cluster):
    cluster.proxy.rewrite(b'"v1.', b'"v9.')
    cluster.create(node("n"), pod("p"))
    cluster.start_scheduler()
    eventually(lambda: "this version of Kubernetes is not supported" in cluster.log())
    assert cluster.wait_bound("p") == "n"


def test_connections_that_go_silent_are_noticed_and_replaced(cluster):
    impatient = Timing(watch_s=1, watch_grace_s=1)
    source, address = Kubeconfig([cluster.kubeconfig()]), Address("127.0.0.1", 0)
    options = Options(source, address, "yunikorn", frozenset({"yunikorn"}), timing=impatient, flush_s=0)
    cluster.create(node("n"), *pods(20))
    with Background() as background:
        background.start(Scheduler(options, Logs()).run())
        eventually(lambda: len(cluster.api.items("Event", fieldSelector="reason=Scheduled")) == 20)
        cluster.proxy.go_silent()
        cluster.create(pod("meanwhile"))
        assert cluster.wait_bound("meanwhile") == "n"


def test_an_outage_in_the_middle_of_a_burst_shows_in_readiness_and_loses_no_pod(cluster):
    cluster.create(node("n"))
    cluster.api.create_all(pods(100))
    with cluster.proxy.hold(BINDING, where=lambda _: cluster.proxy.count(BINDING) > 10) as slow:
        cluster.start_scheduler()
        eventually(lambda: slow.hits)
        cluster.plane.stop_api_server()
    eventually(lambda: not is_ready(cluster))
    stays(lambda: not is_ready(cluster) and cluster.http("/healthz").status == 200, 2)
    cluster.plane.start_api_server()
    eventually(lambda: len(cluster.placements()) == 100, 60)
    eventually(lambda: is_ready(cluster))
    assert cluster.log().count("waiting for the API server") == 1
    assert len(cluster.proxy.calls) < 2000


def test_retry_after_is_obeyed_and_every_pod_is_bound_afterwards(cluster):
    asked_s = []

    def note_the_time(_call):
        asked_s.append(time.monotonic())
        return True

    cluster.create(node("n"))
    cluster.api.create_all(pods(60))
    with cluster.proxy.refuse(BINDING, 429, retry_after_s=2, where=note_the_time) as throttled:
        cluster.start_scheduler()
        eventually(lambda: throttled.hits > WINDOW_FIRST)
    assert asked_s[WINDOW_FIRST] - asked_s[0] > 1.9
    eventually(lambda: len(cluster.placements()) == 60)


def test_odd_pods_harm_no_other(cluster):
    odd = [
        pod("chatty", annotations={"note": "<" * 250_000}),
        pod("greedy", cpu="1e30", memory="50E"),
        pod("sly", annotations={"yunikorn.apache.org/app-id": "x\nERROR\x1b[2J"}, nodeSelector={"no": "such"}),
    ]
    cluster.create(node("n"), *odd)
    cluster.start_scheduler()
    cluster.create(pod("plain"))
    eventually(lambda: cluster.placements().keys() == {"chatty", "plain"})
    eventually(lambda: cluster.scheduled_condition("greedy") and cluster.scheduled_condition("sly"))
    assert "\x1b" not in cluster.log()


def test_a_bound_pod_is_booked_however_long_its_request_is_written(cluster):
    """The API server keeps a quantity's leading zeros."""
    cluster.create(node("n", 4), pod("padded", "0" * 2000 + "3", nodeName="n"), pod("large", 2), pod("small", 1))
    assert len(cluster.api.get("Pod", "padded")["spec"]["containers"][0]["resources"]["requests"]["cpu"]) > 2000
    cluster.start_scheduler()
    assert cluster.wait_bound("small") == "n"
    assert "nodeName" not in cluster.api.get("Pod", "large")["spec"]


@pytest.mark.needs(DEVICES)
def test_an_object_nested_thousands_deep_makes_no_list_unreadable(cluster):
    parameters = {"deep": reduce(lambda inner, _: [inner], range(4000), [])}
    deep = device_claim("deep", config=[{"opaque": {"driver": DRIVER, "parameters": parameters}}])
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + 10_000)  # For our own client, which takes two frames for each level.
    try:
        cluster.create(deep, node("n"), pod("plain"))
    finally:
        sys.setrecursionlimit(limit)
    cluster.start_scheduler()
    assert cluster.wait_bound("plain") == "n"


def test_only_pods_with_one_of_the_given_scheduler_names_are_taken(cluster):
    cluster.create(node("n"), *(pod(name, schedulerName=name) for name in ("one", "two", "yunikorn")))
    cluster.start_scheduler("--scheduler-name=one", "--scheduler-name=two")
    eventually(lambda: cluster.placements().keys() == {"one", "two"})
    assert cluster.proxy.count(BINDING) == 2


def test_a_log_level_changes_without_a_restart(cluster):
    cluster.start_scheduler()
    cluster.configure({"log.shim.client.level": "debug"})

    def relisting_is_logged():
        cluster.proxy.expire("nodes")
        return "DEBUG\tshim.client\tlisting again" in cluster.log()

    eventually(relisting_is_logged)


@pytest.mark.parametrize("answered", [True, False], ids=["answered", "never answered"])
def test_sigterm_stops_placing_and_gives_writes_in_flight_a_while_to_finish(cluster, answered):
    cluster.create(node("n"), pod("early"))
    slow = cluster.proxy.hold(BINDING)
    process = cluster.start_scheduler().process
    eventually(lambda: slow.hits)
    os.kill(process.pid, signal.SIGTERM)
    eventually(lambda: "stopping" in cluster.log())
    cluster.create(pod("late"))
    if answered:
        slow.end()
    assert cluster.stop_scheduler(how=None) == 0
    assert "Traceback" not in cluster.log()
    assert cluster.proxy.count(BINDING) == 1
    assert (len(cluster.events("early", "Scheduled")), "unfinished" in cluster.log()) == (answered, not answered)
