"""The scheduler and the kubelet agree on how much room a node has, and on when it is free again."""

import pytest

from tests.manifests import manifest
from tests.node.nodes import patiently
from tests.node.rig import is_bound, real_pod, shell, version


@pytest.fixture(autouse=True)
def _scheduler(cluster):
    cluster.start_scheduler()


def test_a_node_is_filled_to_the_last_millicore_that_its_kubelet_admits(cluster):
    sandboxed = manifest(
        "node.k8s.io/v1", "RuntimeClass", "costly", handler="runc", overhead={"podFixed": {"cpu": "50m"}}
    )
    helpers = [shell("sidecar", "100m", restartPolicy="Always"), shell("setup", "300m", "true")]
    cluster.create(
        sandboxed,
        real_pod("layered", "200m", on="a", initContainers=helpers, runtimeClassName="costly"),  # 100 + 300 + 50
        real_pod("pooled", "100m", on="a", resources={"requests": {"cpu": "250m"}}),
    )
    assert cluster.wait_running("layered") == cluster.wait_running("pooled") == "a"

    cluster.create(real_pod("too-large", "301m", on="a"))
    assert "ask for 300m CPU instead of 301m" in cluster.wait_refused("too-large")
    cluster.create(real_pod("exact", "300m", on="a"))
    assert cluster.wait_running("exact") == "a"

    cluster.create(real_pod("tiny", "1m", on="a"), real_pod("forced", "1m", nodeName="a", schedulerName="none"))
    assert "too little cpu" in cluster.wait_refused("tiny")
    assert cluster.wait_ended("forced")["status"]["reason"] == "OutOfcpu"


def test_the_kubelet_admits_a_pod_into_room_that_has_just_come_free(cluster):
    endings = {
        "succeeds": cluster.finish_pod,
        "fails": lambda name: cluster.finish_pod(name, phase="Failed"),
        "is-deleted": lambda name: cluster.api.delete("Pod", name),
        "is-force-deleted": cluster.delete_pod,
    }
    names = [*endings, "last"]
    cluster.create(real_pod(names[0], 1, on="b"))
    for (name, end), successor in zip(endings.items(), names[1:], strict=True):
        cluster.wait_running(name)
        cluster.create(real_pod(successor, 1, on="b"))
        cluster.wait_refused(successor)
        end(name)
    assert cluster.wait_running("last") == "b"
    assert version(cluster.wait_ended("is-deleted")) < version(cluster.witness.first("is-force-deleted", is_bound))


def test_after_a_restart_each_pod_that_ends_is_released_once(cluster):
    def submit(*names):
        cluster.create(*(real_pod(name, f"{sizes[name]}m", on="a", app="job") for name in names))

    def wait_booked(*names):
        uids = {cluster.pod(name)["metadata"]["uid"] for name in names}
        patiently(lambda: {each["allocationKey"] for each in cluster.applications()["job"]["allocations"]} == uids)
        assert cluster.queue("root")["allocatedResource"]["vcore"] == sum(sizes[name] for name in names)

    sizes = {"deleted": 100, "succeeds": 200, "stays": 300, "fails": 400, "needs-more": 700}
    submit("deleted", "succeeds", "stays")
    for name in "deleted", "succeeds", "stays":
        cluster.wait_running(name)
    cluster.restart_scheduler()
    submit("fails")
    cluster.wait_running("fails")
    submit("needs-more")

    cluster.stop_scheduler()
    cluster.api.delete("Pod", "deleted")
    patiently(lambda: not cluster.pod("deleted"))
    cluster.start_scheduler()
    wait_booked("succeeds", "stays", "fails")
    cluster.finish_pod("fails", phase="Failed")
    wait_booked("succeeds", "stays")
    cluster.api.delete("Pod", "fails")  # Its room must not come back a second time.
    patiently(lambda: not cluster.pod("fails"))
    wait_booked("succeeds", "stays")
    cluster.finish_pod("succeeds")
    assert cluster.wait_running("needs-more") == "a"
    wait_booked("stays", "needs-more")
    assert cluster.pod("stays")["status"]["phase"] == "Running"
