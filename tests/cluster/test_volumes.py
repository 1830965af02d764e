"""The volume protocol, against Kubernetes' own volume controller."""

import pytest

from moorage.model.volumes import SELECTED_NODE
from tests.cluster.waiting import eventually, stays
from tests.manifests import claim, csi_driver, local_volume, node, pod, storage_capacity, storage_class

CLAIM, VOLUME, DRIVER = "PersistentVolumeClaim", "PersistentVolume", "csi.example.com"
VOLUME_WRITE = "patch persistentvolumes"


@pytest.fixture(autouse=True)
def _classes(cluster):
    cluster.create(storage_class("local"), storage_class("dynamic", provisioner=DRIVER))


def claim_named(cluster, name="data"):
    return cluster.api.get(CLAIM, name, "default")


def selected_node(cluster):
    return claim_named(cluster)["metadata"].get("annotations", {}).get(SELECTED_NODE)


def provision(cluster, on):
    reference = {"namespace": "default", "name": "data", "uid": claim_named(cluster)["metadata"]["uid"]}
    cluster.create(local_volume("made", on, storage_class="dynamic", claimRef=reference))


def start_with_available_volumes(cluster):
    eventually(lambda: all(volume["status"]["phase"] == "Available" for volume in cluster.api.items(VOLUME)))
    cluster.start_scheduler()


def test_pods_that_race_for_local_volumes_each_land_with_their_own(cluster):
    cluster.create(*(node(f"n{i}") for i in range(3)), *(local_volume(f"n{i % 3}-{i}", f"n{i % 3}") for i in range(9)))
    start_with_available_volumes(cluster)
    cluster.create(*(claim(f"p{i}") for i in range(9)), *(pod(f"p{i}", claims=[f"p{i}"]) for i in range(9)))
    eventually(lambda: len(cluster.placements()) == 9)
    volumes = {name: claim_named(cluster, name)["spec"]["volumeName"] for name in cluster.placements()}
    assert len(set(volumes.values())) == 9
    assert cluster.placements() == {name: volume[:2] for name, volume in volumes.items()}


def test_a_volume_taken_from_outside_meanwhile_stays_with_its_taker(cluster):
    cluster.create(node("a"), node("b"), local_volume("on-a", "a"), local_volume("on-b", "b"), claim("data"))
    start_with_available_volumes(cluster)
    with cluster.proxy.lag("persistentvolumes"):
        cluster.api.patch(VOLUME, "on-a", {"spec": {"claimRef": {"namespace": "default", "name": "rival"}}})
        cluster.create(pod("p", claims=["data"]))
        assert cluster.wait_bound("p") == "b"
    assert cluster.api.get(VOLUME, "on-a")["spec"]["claimRef"]["name"] == "rival"


def test_a_volume_that_cannot_be_claimed_sends_its_pod_elsewhere_with_a_warning(cluster):
    cluster.create(node("a"), node("b"), local_volume("on-a", "a"), local_volume("on-b", "b"), claim("data"))
    cluster.proxy.refuse(VOLUME_WRITE, 403, name="on-a")
    start_with_available_volumes(cluster)
    cluster.create(pod("p", claims=["data"]))
    assert cluster.wait_bound("p") == "b"
    [warning] = eventually(lambda: cluster.events("p", "AssumePodFailed"))
    assert "SCHEDULING_FAILED_ON_RM" in warning["message"]


def test_a_volume_write_whose_reply_is_lost_is_not_taken_for_a_failure(cluster):
    cluster.create(node("n"), local_volume("v", "n"), claim("data"))
    cluster.proxy.lose_reply(VOLUME_WRITE, times=1)
    start_with_available_volumes(cluster)
    cluster.create(pod("p", claims=["data"]))
    assert cluster.wait_bound("p") == "n"
    assert "rolled back" not in cluster.log()


def test_a_provisioner_that_gives_up_on_one_node_is_asked_for_another(cluster):
    cluster.create(node("a"), node("b"), claim("data", storage_class="dynamic"), pod("p", claims=["data"]))
    cluster.start_scheduler()
    eventually(lambda: selected_node(cluster) == "a")
    cluster.api.patch(CLAIM, "data", {"metadata": {"annotations": {SELECTED_NODE: None}}}, "default")
    eventually(lambda: selected_node(cluster) == "b")
    assert cluster.node_of("p") is None
    provision(cluster, "b")
    assert cluster.wait_bound("p") == "b"


def test_a_provisioner_that_never_answers_loses_its_node_at_the_timeout(cluster):
    cluster.configure({"service.volumeBindTimeout": "2s"})
    cluster.create(node("a"), node("b"), claim("data", storage_class="dynamic"), pod("p", claims=["data"]))
    cluster.start_scheduler()
    eventually(lambda: selected_node(cluster) == "b")
    provision(cluster, "b")
    assert cluster.wait_bound("p") == "b"
    assert eventually(lambda: cluster.events("p", "PodVolumesBindFailure"))


def test_provisioning_waits_for_a_node_with_published_capacity(cluster):
    cluster.create(node("a"), node("b", labels={"pool": "fast"}), csi_driver(DRIVER, reports_capacity=True))
    cluster.create(claim("data", "5Gi", storage_class="dynamic"), pod("p", claims=["data"]))
    cluster.create(storage_capacity("too-small", "dynamic", "1Gi", {}))
    cluster.start_scheduler()
    eventually(lambda: "claim data" in cluster.scheduled_condition("p").get("message", ""))
    cluster.create(storage_capacity("ample", "dynamic", "1Ti", {"pool": "fast"}))
    assert eventually(lambda: selected_node(cluster)) == "b"


def test_an_immediate_claim_is_left_to_the_controller_and_then_followed(cluster):
    cluster.create(node("a"), node("b"), storage_class("now", mode="Immediate"), claim("data", storage_class="now"))
    cluster.start_scheduler()
    cluster.create(pod("p", claims=["data"]))
    stays(lambda: cluster.node_of("p") is None)
    reference = {"namespace": "default", "name": "data", "uid": claim_named(cluster)["metadata"]["uid"]}
    cluster.create(local_volume("v", "b", storage_class="now", claimRef=reference))
    assert (cluster.wait_bound("p"), cluster.proxy.count(VOLUME_WRITE)) == ("b", 0)


def test_an_ephemeral_volume_gets_its_claim_from_the_controller(cluster):
    cluster.create(node("a"), node("b"), local_volume("v", "b"))
    start_with_available_volumes(cluster)
    template = {"volumeClaimTemplate": {"spec": claim("unused")["spec"]}}
    cluster.create(pod("p", volumes=[{"name": "scratch", "ephemeral": template}]))
    assert cluster.wait_bound("p") == "b"
