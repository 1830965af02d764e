"""A shadow follows another scheduler, writes nothing, and says where it would have done otherwise."""

import pytest

from moorage.engine.engine import Engine
from moorage.engine.events import PeerQueues
from moorage.model.kinds import KINDS, NODE
from tests.gang_manifests import gang_job, group_pods, pod_group
from tests.manifests import claim, local_volume, node, pod, storage_class
from tests.queue_files import document, job, queue
from tests.simulation import invariants


@pytest.fixture
def shadowed(cluster):
    cluster.restart(Engine(shadows=True))
    yield cluster
    assert cluster.requests == []


def bind(cluster, name, where):
    cluster.change_pod(name, {"spec": {"nodeName": where}})


def found(cluster):
    return [(each.kind, each.pod or each.application) for each in cluster.engine.shadow.latest]


def test_sound_bindings_and_pods_that_cannot_start_are_no_disagreement(shadowed):
    shadowed.settle(node("n"), pod("fits"), pod("huge", cpu=99))
    bind(shadowed, "fits", "n")
    shadowed.run(120)
    assert (found(shadowed), shadowed.engine.shadow.bindings) == ([], 1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [({"cpu": 5}, "too little cpu"), ({"nodeSelector": {"pool": "gpu"}}, "pool"), ({"memory": "2Gi"}, "root.default")],
)
def test_a_binding_that_breaks_a_rule_or_a_limit_is_reported_with_the_cause(shadowed, options, cause):
    shadowed.set_queues(document(queue("default", maximum={"memory": "1Gi"})))
    shadowed.settle(node("n"), pod("p", **options))
    bind(shadowed, "p", "n")
    shadowed.run(5)
    assert found(shadowed) == [("ForbiddenBinding", "p")]
    assert cause in shadowed.engine.shadow.latest[0].message
    assert [each.fields["pod"] for each in shadowed.logs if each.message == "the shadow disagrees"] == ["p"]


def test_one_application_too_many_is_reported(shadowed):
    shadowed.set_queues(document(queue("default", maxapplications=1)))
    shadowed.settle(node("n"), *job("first", nodeName="n"), *job("second"))
    bind(shadowed, "second-0", "n")
    shadowed.run(5)
    assert found(shadowed) == [("ForbiddenBinding", "second-0")]


def test_a_binding_to_a_node_that_is_heard_of_a_moment_later_is_not(shadowed):
    shadowed.scheduler.lagging.add(NODE)
    shadowed.settle(node("n"), pod("p"))
    bind(shadowed, "p", "n")
    shadowed.run(1)
    shadowed.scheduler.resume(NODE)
    shadowed.run(30)
    assert found(shadowed) == []


def test_a_pod_that_came_with_its_node_is_nobodys_decision(shadowed):
    shadowed.settle(node("n"), pod("forced", cpu=9, nodeName="n"), seconds=30)
    assert (found(shadowed), shadowed.engine.shadow.bindings) == ([], 0)


def test_a_pod_left_waiting_is_reported_once_and_marked_when_it_starts(shadowed):
    shadowed.settle(node("n"), storage_class(), local_volume("v", "n"), claim("data"), pod("p", claims=["data"]))
    shadowed.run(5)
    assert found(shadowed) == []
    shadowed.settle(node("other"), seconds=120)
    [disagreement] = shadowed.engine.shadow.latest
    assert (disagreement.kind, disagreement.node, disagreement.is_over) == ("LeftWaiting", "n", False)
    shadowed.delete("p")
    shadowed.run(1)
    assert disagreement.is_over


def test_the_members_of_a_gang_may_wait_for_each_other(shadowed):
    shadowed.settle(node("n"), *gang_job("spark", 9), pod_group("torch", 9), *group_pods("torch", 9), seconds=2000)
    assert found(shadowed) == []


def test_an_application_in_another_queue_is_reported_once(shadowed):
    shadowed.set_queues(document(queue("a"), queue("b")))
    shadowed.settle(*job("same", "root.a"), *job("moved", "root.a"), *job("unknown", "root.a"))
    for _ in range(2):
        shadowed.scheduler.receive(PeerQueues({"same": "root.A", "moved": "root.b"}))
    assert found(shadowed) == [("OtherQueue", "moved")]


def test_so_is_one_that_runs_and_would_have_been_rejected(shadowed):
    shadowed.set_queues(document(queue("a")))
    shadowed.settle(node("n"), *job("stray", "root.nowhere"))
    assert found(shadowed) == []
    bind(shadowed, "stray-0", "n")
    shadowed.run(5)
    assert found(shadowed) == [("OtherQueue", "stray")]


def test_nothing_lingers_in_it_but_the_report(shadowed):
    shadowed.settle(node("n"), *job("left", count=2), pod("big", cpu=9), pod_group("torch", 2), seconds=60)
    bind(shadowed, "big", "n")
    shadowed.run(5)
    for kind in KINDS.values():
        for key in list(shadowed.server.objects[kind]):
            shadowed.server.delete(kind, key)
    shadowed.run(4 * 24 * 3600)
    shadow = shadowed.engine.shadow
    assert len(shadow.latest) == 2
    shadow.latest.clear()
    shadow.counts.clear()
    invariants.check_nothing_lingers(shadowed.engine, fresh=Engine(shadows=True))
