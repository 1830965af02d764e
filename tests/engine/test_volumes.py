"""Volumes are claimed before their pod is bound, and whatever goes wrong sends the pod back to its queue."""

import pytest

from moorage.engine.commands import Bind
from moorage.engine.events import Outcome, Unavailable
from moorage.model.kinds import CLAIM, CSI_NODE, NODE, VOLUME
from moorage.queues.application import State
from tests.manifests import HOSTNAME, claim, csi_driver, csi_node, local_volume, node, pod, storage_class
from tests.simulation.network import binding, patch_of
from tests.simulation.volume_controller import BIND_COMPLETED, give_up, provision


@pytest.fixture(autouse=True)
def _classes(cluster):
    cluster.create(storage_class("local"), storage_class("dynamic", provisioner="csi.example.com"))


def dynamic(name):
    return claim(name, storage_class="dynamic")


def user_of(*claims, name="p", **options):
    return pod(name, claims=claims, **options)


def reasons(cluster, name):
    return [event.reason for event in cluster.warnings(name) if event.reason != "FailedScheduling"]


def test_pods_that_race_for_volumes_each_get_their_own(cluster):
    cluster.settle(*(node(f"n{i}", cpu=16) for i in range(3)), *(local_volume(f"v{i}", f"n{i % 3}") for i in range(9)))
    cluster.settle(*(claim(f"c{i}") for i in range(9)), *(user_of(f"c{i}", name=f"p{i}") for i in range(9)))

    volumes = [int(cluster.claim(f"c{i}").volume[1:]) for i in range(9)]
    assert sorted(volumes) == list(range(9))
    assert cluster.placed() == {f"p{i}": f"n{volume % 3}" for i, volume in enumerate(volumes)}
    assert [event for event in cluster.events if event.type == "Warning"] == []


def test_a_volume_taken_from_outside_is_not_stolen_back(cluster):
    cluster.settle(node("a", cpu=64), node("b"), local_volume("on-a", "a"), local_volume("on-b", "b"), claim("data"))
    cluster.scheduler.lagging.add(VOLUME)
    cluster.server.patch(VOLUME, "on-a", {"spec": {"claimRef": {"namespace": "default", "name": "rival"}}})
    cluster.settle(user_of("data"))
    assert cluster.placed() == {"p": "b"}
    assert cluster.get(VOLUME, "on-a").claim_key == "default/rival"


def test_a_failing_volume_holds_up_no_other_pod(cluster):
    cluster.inject(patch_of(VOLUME), answer=Outcome.UNKNOWN)
    cluster.settle(node("n", cpu=200), local_volume("v", "n"), claim("data"), user_of("data"))
    cluster.create(*(pod(f"plain{i}") for i in range(100)))
    cluster.run(0.05)
    assert len(cluster.placed()) == 100


@pytest.mark.parametrize("answer", [Outcome.REFUSED, Outcome.UNKNOWN, Outcome.CONFLICT])
def test_a_volume_that_cannot_be_claimed_sends_the_pod_to_another_node(cluster, answer):
    cluster.inject(patch_of(VOLUME, "on-a"), answer=answer)
    cluster.settle(node("a", cpu=64), node("b"), local_volume("on-a", "a"), local_volume("on-b", "b"), claim("data"))
    cluster.create(user_of("data", app="job"))
    cluster.run(3)

    assert cluster.placed() == {"p": "b"}
    assert reasons(cluster, "p") == ["AssumePodFailed"]
    assert "SCHEDULING_FAILED_ON_RM" in cluster.warnings("p")[0].note
    assert [state for _, state in cluster.applications()["job"].state_log] == [State.ACCEPTED, State.RUNNING]
    assert not cluster.engine.cluster.table.hosts["a"].used


def test_no_mark_on_a_volume_outlives_its_pod(cluster):
    cluster.settle(node("n"), local_volume("v1", "n"), local_volume("v2", "n"), *map(claim, "abcd"))
    fault = cluster.inject(patch_of(VOLUME), answer=Outcome.UNKNOWN)
    cluster.create(user_of("a", "b", name="doomed"))
    cluster.run(120)
    cluster.delete("doomed")
    fault.lift()
    cluster.settle(user_of("c", "d", name="heir"))
    assert cluster.placed() == {"heir": "n"}
    assert cluster.engine.tree.root.allocated.pods == 1


def test_a_volume_that_is_late_frees_the_room_at_the_timeout_and_is_used_when_it_comes(cluster):
    cluster.configure({"service.volumeBindTimeout": "5s"})
    cluster.settle(node("n", cpu=1), dynamic("data"), user_of("data"), seconds=1)
    cluster.settle(pod("other", app="other"), seconds=1)
    assert cluster.placed() == {}
    asked = cluster.claim("data")
    cluster.run(4)
    assert cluster.placed() == {"other": "n"}
    assert reasons(cluster, "p") == ["PodVolumesBindFailure"]
    assert "5 s of waiting for a volume to be provisioned for claim data" in cluster.warnings("p")[0].note

    cluster.run(60)
    provision(cluster, asked, "n")
    cluster.finish("other")
    cluster.run(1)
    assert cluster.placed() == {"p": "n"}


def test_a_timeout_moves_the_claim_to_another_node_if_there_is_one(cluster):
    cluster.configure({"service.volumeBindTimeout": "5s"})
    cluster.settle(node("a"), dynamic("data"), user_of("data"))
    cluster.run(6)
    assert cluster.claim("data").selected_node == "a"
    cluster.create(node("b"))
    cluster.run(5)
    assert cluster.claim("data").selected_node == "b"


def test_a_provisioner_that_gives_up_is_noticed_at_once_and_not_asked_again(cluster):
    cluster.settle(node("a"), node("b"), dynamic("data"), user_of("data"))
    assert cluster.claim("data").selected_node == "a"
    give_up(cluster, cluster.claim("data"))
    cluster.run(1)
    assert cluster.claim("data").selected_node == "b"
    provision(cluster, cluster.claim("data"), "b")
    cluster.run(1)
    assert (cluster.placed(), reasons(cluster, "p")) == ({"p": "b"}, ["PodVolumesBindFailure"])


def test_a_volume_provisioned_for_the_wrong_node_takes_the_pod_there(cluster):
    cluster.settle(node("a"), node("b"), dynamic("data"), user_of("data"))
    provision(cluster, cluster.claim("data"), "b")
    cluster.run(1)
    assert [request.node for request in cluster.requests if isinstance(request, Bind)] == ["b"]


def test_a_selected_node_is_cleared_when_that_node_is_gone(cluster):
    cluster.settle(node("a"), dynamic("data"), user_of("data"))
    cluster.server.delete(NODE, "a")
    cluster.run(1)
    assert (cluster.claim("data").selected_node, cluster.pod("p").condition.reason) == ("", "Unschedulable")


def test_a_restart_keeps_the_selected_node(cluster):
    cluster.settle(node("first", cpu=2), dynamic("data"), user_of("data"))
    cluster.create(node("emptier", cpu=64), pod("filler", nodeName="first"))
    cluster.requests.clear()
    cluster.restart()
    cluster.run(5)
    assert (cluster.claim("data").selected_node, cluster.requests) == ("first", [])


def test_a_claim_that_changed_under_the_write_is_read_again_and_given_the_same_node(cluster):
    cluster.settle(node("a"), node("b"), dynamic("one"), dynamic("two"))
    cluster.scheduler.lagging.add(CLAIM)
    cluster.server.patch(CLAIM, "default/two", {"metadata": {"labels": {"new": "label"}}})
    cluster.settle(user_of("one", "two"))
    assert [cluster.claim(name).selected_node for name in ("one", "two")] == ["a", "a"]
    assert cluster.warnings("p") == []


def test_two_claims_never_point_at_different_nodes_while_their_pod_moves(cluster):
    cluster.configure({"service.volumeBindTimeout": "2s"})
    seen = set()
    cluster.settle(node("a"), node("b"), dynamic("one"), dynamic("two"))
    cluster.server.watchers.append(
        lambda _: seen.add(cluster.claim("one").selected_node + cluster.claim("two").selected_node)
    )
    cluster.create(user_of("one", "two"))
    cluster.run(10)
    assert seen == {"", "a", "aa", "b", "bb"}


def test_a_missing_claim_is_named_and_its_arrival_wakes_the_pod(cluster):
    cluster.settle(node("n"), local_volume("v", "n"), user_of("data"))
    assert "PersistentVolumeClaim data does not exist" in cluster.warnings("p")[0].note
    cluster.settle(claim("data"))
    assert cluster.placed() == {"p": "n"}


def test_a_half_bound_claim_is_waited_for_and_takes_no_second_volume(cluster):
    cluster.settle(node("n"), local_volume("named", "n"), local_volume("spare", "n"))
    cluster.settle(claim("data", volumeName="named"), user_of("data"))
    assert cluster.placed() == {}
    cluster.server.patch(CLAIM, "default/data", BIND_COMPLETED)
    cluster.run(1)
    assert (cluster.placed(), cluster.get(VOLUME, "spare").claim_key) == ({"p": "n"}, "")


def test_waiting_for_provisioning_uses_no_request_and_slows_no_other_pod(cluster):
    cluster.settle(node("n", cpu=64), *(dynamic(f"c{i}") for i in range(50)))
    cluster.settle(*(user_of(f"c{i}", name=f"stuck{i}") for i in range(50)))
    cluster.requests.clear()
    cluster.run(300)
    cluster.create(pod("ordinary"))
    cluster.run(0.02)
    assert (cluster.placed(), len(cluster.requests)) == ({"ordinary": "n"}, 1)


def test_pods_that_share_a_claim_land_together_even_if_the_first_is_deleted(cluster):
    cluster.settle(node("a"), node("b"), dynamic("data"), *(user_of("data", name=f"p{i}") for i in range(3)))
    cluster.delete("p0")
    cluster.run(1)
    provision(cluster, cluster.claim("data"), "a")
    cluster.run(1)
    assert cluster.placed() == {"p1": "a", "p2": "a"}


def test_an_ephemeral_volume_uses_only_a_claim_that_was_made_for_its_pod(cluster):
    cluster.settle(node("n"), local_volume("v", "n"), claim("p-scratch"))
    cluster.settle(pod("p", volumes=[{"name": "scratch", "ephemeral": {}}]))
    assert "was not made for this pod" in cluster.pod("p").condition.message
    owner = {"kind": "Pod", "uid": cluster.pod("p").uid, "controller": True}
    cluster.server.patch(CLAIM, "default/p-scratch", {"metadata": {"ownerReferences": [owner]}})
    cluster.run(1)
    assert cluster.placed() == {"p": "n"}


def test_a_storage_kind_that_cannot_be_read_holds_back_only_pods_with_claims(cluster):
    cluster.scheduler.receive(Unavailable(CSI_NODE, "forbidden"))
    cluster.settle(node("n"), local_volume("v", "n"), claim("data"), user_of("data"), pod("plain"))
    assert cluster.placed() == {"plain": "n"}
    assert "csinodes" in cluster.pod("p").condition.message
    cluster.scheduler.relist(CSI_NODE)
    cluster.run(1)
    assert cluster.placed() == {"plain": "n", "p": "n"}


def test_a_binding_is_not_resent_to_a_node_that_can_no_longer_reach_the_volume(cluster):
    cluster.inject(binding(), answer=Outcome.DEFERRED, retry_after_s=5, times=1)
    cluster.settle(node("n"), local_volume("v", "n"), claim("data"))
    cluster.settle(user_of("data"))
    cluster.server.patch(NODE, "n", {"metadata": {"labels": {HOSTNAME: "renamed"}}})
    cluster.run(10)
    assert (cluster.placed(), reasons(cluster, "p")) == ({}, ["PodBindFailure"])


def test_a_driver_can_keep_its_volumes_pods_off_the_nodes_that_lack_it(cluster):
    required = csi_driver("csi.example.com", preventPodSchedulingIfMissing=True)
    cluster.settle(required, node("a"), node("b"), csi_node("a", {"other": 1}), dynamic("c"), user_of("c"))
    assert "2 without the CSI driver csi.example.com" in cluster.pod("p").condition.message
    cluster.settle(csi_node("b", {"csi.example.com": 1}))
    assert cluster.claim("c").selected_node == "b"
