"""Corners of kept room, each reduced from a seed of the busy cluster."""

from tests.engine.observing import explain, running
from tests.engine.staging import gang
from tests.gang_manifests import group_pods, pod_group
from tests.manifests import node, pod
from tests.queue_files import document, queue


def test_explain_advises_no_smaller_request_for_room_that_is_kept(cluster):
    cluster.settle(node("a"), pod("old", cpu=2), seconds=1)
    cluster.settle(*gang("coscheduling", "first", 2, cpu=2))
    cluster.settle(pod("later", cpu=3))
    assert explain(cluster, "later").advice == ()
    cluster.delete("first-0")
    cluster.run(3)
    assert explain(cluster, "later").advice == ("To fit a, ask for 2 CPUs instead of 3.",)


def test_a_gang_that_rests_from_a_search_keeps_its_plan_when_the_last_time_limit_has_gone(cluster):
    cluster.set_queues(document(queue("default", properties={"moorage.backfill": "arrival"})))
    old = [pod(f"old-{name}", cpu=1, nodeName=name, activeDeadlineSeconds=600) for name in "ab"]
    members = [each for cpu in (1, 2, 4, 5) for each in group_pods("first", 1, role=f"of{cpu}", cpu=cpu)]
    cluster.settle(node("a", cpu=6), node("b", cpu=6), *old, pod_group("first", 4), *members)
    cluster.settle(pod("later", cpu=2))
    for name in "old-a", "old-b":
        cluster.delete(name)
        cluster.run(0.02)
    cluster.run(3)
    assert running(cluster) == {"first": 4}
