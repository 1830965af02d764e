"""A large pod gets a node kept for it, and that holds up no more than it must."""

from moorage.engine.actions.flush import RECOUNT_S
from moorage.engine.actions.reserve import reserve
from moorage.engine.commands import SetCondition
from moorage.engine.engine import Engine
from moorage.engine.explain.explainer import Explainer
from moorage.engine.writers import conditions
from moorage.engine.writers.conditions import REWORDINGS_BURST, REWORDINGS_PER_S
from moorage.model.kinds import NODE
from tests.manifests import daemon_pod, node, pod
from tests.queue_files import document, job, queue

GPU = "example.com/gpu"


def reserved(cluster):
    plans = cluster.engine.planning.every_plan()
    return {owner.pod.name: where for plan in plans for owner, where in plan.placements.items()}


def test_a_stream_of_small_pods_does_not_starve_a_large_one(cluster):
    cluster.settle(node("n"), *job("old", count=4))
    cluster.settle(pod("large", cpu=4, app="large"))
    for number in range(4):
        cluster.finish(f"old-{number}")
        cluster.settle(pod(f"small{number}", app=f"small{number}"))
        if number == 0:
            assert "1 kept for a job ahead in line" in cluster.pod("small0").condition.message
            assert "default/large" in Explainer(cluster.engine).explain(cluster.pod("small0")).summary
    assert (cluster.placed(), "large" in reserved(cluster)) == ({"large": "n"}, False)


def test_reservations_can_be_turned_off(cluster):
    cluster.restart(Engine(reserves=False))
    cluster.settle(node("n"), pod("old", app="old"))
    cluster.settle(pod("large", cpu=4, app="large"))
    cluster.settle(pod("small", app="small"))
    assert list(cluster.placed()) == ["old", "small"]


def test_a_reservation_lets_in_pods_that_are_ahead_or_ask_for_nothing_that_is_lacking(cluster):
    cluster.settle(node("n", cpu=8, resources={GPU: 4}), pod("old", app="old", requests={GPU: 1}))
    cluster.settle(pod("large", app="large", requests={GPU: 4}))
    cluster.settle(pod("gpu", app="gpu", requests={GPU: 1}), pod("cpu", app="cpu"))
    cluster.settle(pod("urgent", app="urgent", requests={GPU: 1}, priority=1))
    assert list(cluster.placed()) == ["old", "cpu", "urgent"]


def test_the_node_nearest_to_fitting_is_reserved_unless_it_can_never_drain_enough(cluster):
    residents = (
        pod("far", cpu=3, nodeName="a"),
        pod("near", cpu=2, nodeName="b"),
        daemon_pod("agent", "c", nodeName="c"),
    )
    cluster.settle(node("a"), node("b"), node("c"), node("small", cpu=3), *residents)
    cluster.settle(*job("large", count=3, cpu=4))
    assert reserved(cluster) == {"large-0": "b", "large-1": "a"}


def test_a_pod_further_ahead_takes_over_the_only_node(cluster):
    cluster.settle(node("n"), pod("old"), pod("large", cpu=4, app="large"))
    cluster.settle(pod("urgent", cpu=4, app="urgent", priority=1))
    assert reserved(cluster) == {"urgent": "n"}


def test_a_pod_that_finds_room_elsewhere_or_is_deleted_ends_its_own_reservation_alone(cluster):
    nodes = [node(name) for name in ("node-1", "node-2")]
    cluster.settle(
        *nodes,
        *(pod(f"on-{name}", nodeName=name) for name in ("node-1", "node-2")),
        *job("large", count=2, cpu=4),
    )
    cluster.settle(node("node-10"))
    assert (cluster.placed()["large-0"], reserved(cluster)) == ("node-10", {"large-1": "node-1"})
    cluster.delete("large-1")
    cluster.settle(*job("small", count=6))
    assert (len(cluster.placed()), reserved(cluster)) == (9, {})


def test_a_reservation_ends_with_its_node(cluster):
    cluster.settle(node("n"), pod("old"), pod("large", cpu=4, app="large"))
    cluster.server.delete(NODE, "n")
    cluster.settle()
    assert reserved(cluster) == {}


def test_a_reservation_does_not_carry_a_pod_past_a_limit_that_was_used_up_meanwhile(cluster):
    cluster.set_queues(document(queue("a", maximum={"vcore": 4}), queue("b")))
    cluster.settle(node("big"), *job("old", "root.b"))
    cluster.settle(*job("large", "root.a", cpu=4))
    assert reserved(cluster) == {"large-0": "big"}
    cluster.settle(node("tiny", cpu=1), *job("small", "root.a"))
    cluster.finish("old-0")
    cluster.settle()
    assert (cluster.placed(), reserved(cluster)) == ({"small-0": "tiny"}, {})


def test_a_daemon_pod_that_cannot_preempt_takes_over_its_node_at_once_and_buys_no_other(cluster):
    cluster.settle(node("n"), *job("old", count=4, priority=1))
    cluster.settle(pod("large", cpu=4, app="large"))
    cluster.create(daemon_pod("agent", "n", cpu=2))
    cluster.run(0.1)
    assert (reserved(cluster), cluster.pod("agent").condition.reason) == ({"agent": "n"}, "SchedulingSkipped")
    cluster.finish("old-0")
    cluster.settle(pod("urgent", app="urgent", priority=5))
    cluster.finish("old-1")
    cluster.settle()
    assert list(cluster.placed()) == ["old-2", "old-3", "agent"]


def test_no_more_nodes_are_reserved_than_the_limit_would_let_be_used(cluster):
    cluster.set_queues(document(queue("a", maximum={"vcore": 8}), queue("b")))
    cluster.settle(*(node(f"n{i}") for i in range(5)), *job("old", "root.b", 5))
    cluster.settle(*job("large", "root.a", 5, cpu=4))
    assert list(reserved(cluster)) == ["large-0", "large-1"]


def test_waiting_daemon_pods_use_up_none_of_the_ordinary_reservations(cluster, monkeypatch):
    monkeypatch.setattr(reserve, "SINGLE_PODS_MAX", 1)
    cluster.settle(*(node(name) for name in "abc"), *job("old", count=3, priority=1))
    cluster.settle(daemon_pod("agent-a", "a", cpu=4), daemon_pod("agent-b", "b", cpu=4), *job("large", count=2, cpu=4))
    assert reserved(cluster) == {"agent-a": "a", "agent-b": "b", "large-0": "c"}


def test_a_cause_that_keeps_changing_makes_no_stream_of_writes(cluster):
    cluster.checking = False
    cluster.settle(*(node(name, cpu=8) for name in "abc"), *job("old", count=24))
    cluster.settle(*job("large", count=20, cpu=2))
    cluster.settle(*job("small", count=200))
    cluster.requests.clear()
    for number in range(20):
        cluster.finish(f"old-{number}")
        cluster.run(1)
    writes = sum(isinstance(request, SetCondition) for request in cluster.requests)
    assert 0 < writes <= REWORDINGS_BURST + 21 * REWORDINGS_PER_S


def test_new_advice_alone_reaches_a_long_line_a_part_at_each_recount(cluster, monkeypatch):
    def writes_until_recounted():
        cluster.requests.clear()
        cluster.run(RECOUNT_S + 10)
        return sum(isinstance(request, SetCondition) for request in cluster.requests)

    monkeypatch.setattr(conditions, "ADVICE_BACKLOG_MAX", 4)
    cluster.restart(Engine(reserves=False))
    cluster.settle(node("a"), node("b"), pod("on-a", 3, nodeName="a"), pod("on-b", 3, nodeName="b"))
    cluster.settle(*job("large", count=10, cpu=2))
    cluster.settle(pod("small", "100m", nodeName="a"))
    assert [writes_until_recounted() for _ in range(4)] == [4, 4, 2, 0]


def test_a_daemon_pod_loses_its_reservation_for_as_long_as_its_limit_is_used_up(cluster):
    cluster.set_queues(document(queue("default", maximum={"vcore": 2}), queue("other")))
    cluster.settle(node("n"), *job("old", "root.other", cpu=4, nodeName="n", priority=1))
    cluster.settle(daemon_pod("agent", "n", cpu=2))
    assert reserved(cluster) == {"agent": "n"}
    cluster.settle(node("spare"), pod("rival"))
    cluster.run(1000)
    assert reserved(cluster) == {}
