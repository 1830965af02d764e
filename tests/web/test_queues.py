from moorage.engine.controllers.applications.lifecycle import EMPTY_QUEUE_KEPT_S
from moorage.model.kinds import NODE, POD
from moorage.model.quantity import AMOUNT_MAX
from tests.manifests import config_map, node, pod
from tests.queue_files import document, job, queue

GI = 2**30


def test_an_empty_root_has_the_fields_that_are_always_present_and_no_empty_ones(site):
    assert site.rest("partition/default/queues") == {
        "queuename": "root",
        "partition": "default",
        "status": "Active",
        "isLeaf": False,
        "isManaged": True,
        "currentPriority": -(2**31),
        "sortingPolicy": "fair",
        "prioritySorting": True,
        "isPriorityFence": False,
        "preemptionEnabled": True,
        "preemptionDelay": "30s",
        "quotaPreemptionDelay": "0s",
        "isPreemptionFence": False,
    }


def test_amounts_are_in_millicores_bytes_and_counts_and_percentages_round_down(site):
    site.create(node("n", cpu=3, memory="4Gi", pods=10), pod("runs", 2, "1Gi"), pod("waits", 9, "2Gi", priority=7))
    root = site.queue("root")
    assert root["maxResource"] == {"vcore": 3000, "memory": 4 * GI, "pods": 10}
    assert root["allocatedResource"] == {"vcore": 2000, "memory": GI, "pods": 1}
    assert root["pendingResource"] == {"vcore": 9000, "memory": 2 * GI, "pods": 1}
    assert root["headroom"] == {"vcore": 1000, "memory": 3 * GI, "pods": 9}
    assert root["absUsedCapacity"] == {"vcore": 66, "memory": 25, "pods": 10}
    assert (root["currentPriority"], root["runningApps"]) == (7, 1)


def test_a_namespace_has_a_dynamic_leaf_with_no_maximum_of_its_own(site):
    site.create(node("n"), pod("a", namespace="team"), pod("b", namespace="other"))
    leaf = site.queue("ROOT.Team")
    assert (leaf["queuename"], leaf["parent"], leaf["partition"]) == ("root.team", "root", "")
    assert (leaf["isLeaf"], leaf["isManaged"], leaf["sortingPolicy"]) == (True, False, "fifo")
    assert (leaf["allocatedResource"]["vcore"], leaf["headroom"]["vcore"]) == (1000, 2000)
    assert not leaf.keys() & {"maxResource", "absUsedCapacity", "pendingResource", "childNames"}


def test_children_are_always_named_but_shown_only_in_a_subtree(site):
    site.create(pod("b", namespace="b"), pod("a", namespace="a"))
    assert site.queue("root")["childNames"] == ["root.a", "root.b"]
    assert "children" not in site.queue("root")
    children = [site.queue("root.a"), site.queue("root.b")]
    assert site.queue("root?subtree")["children"] == site.rest("partition/default/queues")["children"] == children


def test_a_dynamic_queue_goes_a_while_after_its_last_application(site):
    site.create(pod("p"))
    site.delete(POD, "default/p")
    assert "childNames" in site.queue("root")
    site.world.run(EMPTY_QUEUE_KEPT_S)
    assert "childNames" not in site.queue("root")


def test_another_schedulers_pods_are_charged_to_no_queue(site):
    site.create(node("n"), pod("foreign", schedulerName="other", nodeName="n"))
    root = site.queue("root")
    assert "allocatedResource" not in root
    assert root["headroom"] == root["maxResource"]


def test_pods_on_a_deleted_node_stay_charged_so_headroom_can_be_negative(site):
    site.create(node("small", cpu=1), node("big", cpu=8), pod("p", cpu=4))
    site.delete(NODE, "big")
    root = site.queue("root")
    assert (root["headroom"]["vcore"], root["absUsedCapacity"]["vcore"]) == (-3000, 400)


def test_absurd_sums_stay_within_what_a_client_can_decode(site):
    bound = [pod(f"bound{number}", memory="7Ei", nodeName="n") for number in range(3)]
    waiting = [pod(f"waiting{number}", cpu="1e30") for number in range(3)]
    site.create(node("n", memory=1), *bound, *waiting)
    root, [application] = site.queue("root"), site.applications().values()
    assert root["allocatedResource"]["memory"] == root["absUsedCapacity"]["memory"] == AMOUNT_MAX
    assert application["usedResource"]["memory"] == application["maxUsedResource"]["memory"] == AMOUNT_MAX
    assert root["pendingResource"]["vcore"] == application["pendingResource"]["vcore"] == AMOUNT_MAX
    assert root["headroom"]["memory"] == -AMOUNT_MAX


def test_a_configured_queue_shows_its_limits_its_policies_and_what_is_left(site):
    properties = {"application.sort.policy": "fair", "priority.offset": "5", "preemption.delay": "90m"}
    leaf = queue("leaf", maximum={"vcore": 3}, guaranteed={"vcore": 1}, maxapplications=2, properties=properties)
    team = queue("team", leaf, maximum={"memory": "3Gi"}, childtemplate={"maxapplications": 4})
    site.create(config_map("yunikorn-configs", {"queues.yaml": document(team)}))
    site.create(node("n", cpu=8, pods=10), *job("job", "root.team.leaf", 2, cpu=2, memory="1Gi"))
    expected = {
        "maxResource": {"vcore": 3000},
        "guaranteedResource": {"vcore": 1000},
        "headroom": {"vcore": 1000, "memory": 2 * GI, "pods": 9},
        "absUsedCapacity": {"vcore": 66},
        "maxRunningApps": 2,
        "runningApps": 1,
        "sortingPolicy": "fair",
        "currentPriority": 5,
        "preemptionDelay": "1h30m0s",
    }
    assert site.queue("root.team.leaf").items() >= expected.items()
    assert site.queue("root.team")["template"] == {"maxApplications": 4}


def test_an_application_shows_the_pods_for_which_a_node_is_reserved(site):
    *_, large = site.create(node("n"), pod("old", nodeName="n"), pod("large", cpu=4, app="large"))
    site.world.run(3)
    shown = site.applications()["large"]
    assert (shown["hasReserved"], shown["reservations"]) == (True, [large.uid])
