"""A pod is charged to whoever sent it, and is told when it is not."""

import pytest

from tests.engine.observing import holding, notes, running, status
from tests.gang_manifests import gang_job, group_pods, pod_group
from tests.manifests import node, pod, replica
from tests.queue_files import document, identity, queue


def payers(cluster):
    applications = cluster.engine.applications.active.values()
    return {(each.user, each.queue.path): each.allocated.cpu // 1000 for each in applications}


def surprises(cluster, name):
    return notes(cluster, name, "Warning", "Scheduling")


@pytest.fixture(autouse=True)
def _queues(cluster):
    cluster.set_queues(document(queue("a"), queue("b")))
    cluster.create(node("n", cpu=16))


def test_pods_without_an_application_id_are_charged_to_their_own_user_and_queue(cluster):
    sent = [("ann", "root.a", 1), ("bo", "root.b", 2), ("bo", "root.a", 3), ("ann", "root.a", 4)]
    for user, path, cpu in sent:
        cluster.settle(pod(f"p{cpu}", cpu, annotations=identity(path, user)))
    for _ in range(2):
        assert payers(cluster) == {("ann", "root.a"): 5, ("bo", "root.b"): 2, ("bo", "root.a"): 3}
        assert len(cluster.applications()) == 3
        assert cluster.applications()["yunikorn-default-autogen"].user == "ann"
        cluster.restart()
        cluster.run(3)
    assert not [event for event in cluster.events if event.type == "Warning"]


def test_a_pod_group_of_two_submitters_is_one_gang(cluster):
    first, second = group_pods("g", 2, app=None, cpu=9)
    first["metadata"]["annotations"] = identity("root.a", "ann")
    second["metadata"]["annotations"] = identity("root.b", "bo")
    cluster.settle(pod_group("g", 2), first, second)
    assert not cluster.placed()
    cluster.settle(node("m", cpu=16))
    assert payers(cluster) == {("ann", "root.a"): 9, ("bo", "root.b"): 9}


def test_placeholders_follow_a_gang_that_shares_its_generated_id(cluster):
    cluster.settle(pod("first", annotations=identity("root.a", "ann")))
    pods = gang_job("g", 2, "root.b")
    for each in pods:
        del each["metadata"]["labels"]
    cluster.settle(*pods, seconds=10)
    assert payers(cluster) == {("ann", "root.a"): 1, ("nobody", "root.b"): 2}
    assert running(cluster) == {"first": 1, "g": 2}


def test_a_pod_that_joins_an_application_of_another_queue_or_user_is_warned(cluster):
    cluster.settle(pod("first", app="etl", annotations=identity("root.a", "ann")))
    executor = pod("executor", app="etl", annotations=identity("a", "system:serviceaccount:default:spark"))
    executor["metadata"]["ownerReferences"] = [{"kind": "Pod", "uid": cluster.pod("first").uid}]
    cluster.settle(executor, pod("quiet", app="etl"), pod("other", app="etl", annotations=identity("root.b", "bo")))
    assert surprises(cluster, "first") == surprises(cluster, "executor") == surprises(cluster, "quiet") == []
    assert surprises(cluster, "other") == [
        "The pod asks for queue 'root.b', and is in root.a because application etl is there already.",
        "The pod was submitted by 'bo', and is charged to 'ann' because that user began application etl.",
    ]


def test_a_pod_that_the_rules_send_to_another_queue_is_warned(cluster):
    cluster.set_queues(document(queue("default"), queue("vision")))
    cluster.settle(pod("p", annotations=identity("root.vison")), pod("q", annotations=identity("root.Vision")))
    assert "'root.vison', and is in root.default" in surprises(cluster, "p")[0]
    assert surprises(cluster, "q") == []


@pytest.mark.parametrize(
    ("kind", "restart_policy", "waits"),
    [
        ("ReplicaSet", "Always", True),
        ("StatefulSet", "Always", True),
        ("RayCluster", "Never", True),
        ("CloneSet", "Always", True),
        ("Job", "Never", False),
        ("Workflow", "Never", False),
    ],
)
def test_a_pod_without_a_queue_waits_if_its_controller_would_replace_it(cluster, kind, restart_policy, waits):
    owned = replica(pod("owned", app="web", annotations=identity("root.new"), restartPolicy=restart_policy), kind)
    cluster.settle(owned, pod("bare", app="web", annotations=identity("root.new")), seconds=60)
    assert (cluster.pod("bare").failed, cluster.pod("owned").failed) == (True, not waits)
    assert "queue root.new does not exist" in cluster.pod("owned").condition.message
    cluster.set_queues(document(queue("new")))
    cluster.run(1)
    assert list(cluster.placed()) == ["owned"] * waits


def test_a_replica_starts_when_another_users_rule_makes_its_queue(cluster):
    rules = [{"name": "provided", "create": True, "filter": {"users": ["ann"]}}, {"name": "provided"}]
    cluster.set_queues(document(rules=rules))
    cluster.settle(replica(pod("web", app="web", annotations=identity("root.new", "bo"))), seconds=60)
    assert cluster.pod("web").condition.reason == "SchedulingSkipped"
    cluster.settle(pod("first", app="first", annotations=identity("root.new", "ann")))
    assert set(cluster.placed()) == {"first", "web"}


def test_a_gang_of_replicas_that_its_queue_is_too_small_for_waits_until_that_grows(cluster):
    cluster.set_queues(document(queue("a", maximum={"vcore": 2})))
    cluster.settle(*map(replica, gang_job("g", 3, "root.a")), seconds=60)
    assert (status(cluster, "g-0").get("phase"), holding(cluster)) == (None, {})
    assert "the maximum for queue root.a is 2" in cluster.pod("g-0").condition.message
    cluster.set_queues(document(queue("a", maximum={"vcore": 3})))
    cluster.run(10)
    assert running(cluster) == {"g": 3}
