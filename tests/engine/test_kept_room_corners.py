"""Corners of kept room, each reduced from a seed of the busy cluster."""

from tests.device_manifests import device_claim, device_class, gpus, user_of
from tests.engine.observing import explain, running
from tests.engine.staging import gang, only_on, tenant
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


def test_a_pod_behind_a_backfill_plan_is_not_told_two_things_in_turn_for_ever(cluster):
    cluster.set_queues(document(queue("default", properties={"moorage.backfill": "arrival"})))
    cluster.settle(node("a"), node("b"), device_class(), gpus("a", 2), device_claim("one"), device_claim("two"))
    cluster.settle(pod("old", cpu=2, activeDeadlineSeconds=600, **only_on("a")))
    cluster.settle(user_of("one", name="first", cpu=3), user_of("two", name="later"))
    cluster.settle(pod("unrelated", nodeName="b"))
    sent = len(cluster.requests)
    cluster.run(10)
    assert len(cluster.requests) == sent


def test_a_backfill_plan_keeps_no_device_that_only_another_node_can_use(cluster):
    cluster.set_queues(document(queue("default", properties={"moorage.backfill": "arrival"})))
    cluster.settle(node("a"), node("b"), device_class(), gpus("a"), gpus("b"), device_claim("one"), device_claim("two"))
    cluster.settle(pod("old", cpu=2, activeDeadlineSeconds=600, **only_on("a")))
    cluster.settle(user_of("one", name="first", cpu=3, **only_on("a")), user_of("two", name="later"))
    assert cluster.placed() == {"old": "a", "later": "b"}


def test_three_jobs_do_not_take_the_only_node_with_time_limits_from_each_other_for_ever(cluster):
    cluster.set_queues(document(*(queue(name, properties={"moorage.backfill": "arrival"}) for name in "ab")))
    limited = [tenant(f"old{cpu}", on="n1", cpu=cpu, activeDeadlineSeconds=200 // cpu) for cpu in (2, 1)]
    endless = [tenant(f"service-{name}", on=name, cpu=4) for name in ("n0", "n2")]
    cluster.settle(node("n0"), node("n1"), node("n2"), *limited, *endless)
    cluster.settle(tenant("large", cpu=4))
    cluster.settle(tenant("small", "root.a", cpu=3), *gang("coscheduling", "pair", 2, "root.b"), seconds=20)
    sent = len(cluster.requests)
    cluster.run(10)
    assert len(cluster.requests) == sent


def test_a_new_pod_is_not_given_the_advice_that_one_like_it_got_before_room_was_kept(cluster):
    cluster.settle(node("a", cpu=3), pod("old", cpu=2), seconds=1)
    cluster.settle(*gang("coscheduling", "first", 2), pod("earlier", cpu=2), seconds=1)
    assert "ask for 1 CPU" in cluster.pod("earlier").condition.message
    cluster.settle(pod("later", cpu=2, app="later"), seconds=0.5)
    assert "ask for 1 CPU" not in cluster.pod("later").condition.message


def test_a_member_keeps_no_node_once_a_limit_is_lowered_beneath_what_its_gang_set_aside(cluster):
    cluster.set_queues(document(queue("default", maximum={"vcore": 8}), queue("b")))
    driver, executor = group_pods("spark", 2, cpu=2)
    cluster.settle(node("a", cpu=5), tenant("old", cpu=2, on="a"), pod_group("spark", 1, minResources={"cpu": "4"}))
    cluster.settle(driver)
    cluster.set_queues(document(queue("default", maximum={"vcore": 3}), queue("b")))
    cluster.settle(executor, seconds=10)
    assert not cluster.engine.planning.plans_on("a")
