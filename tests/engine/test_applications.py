"""An application lasts exactly as long as there is a reason for it."""

import pytest

from moorage.engine.controllers.applications.history import KEPT_MAX, KEPT_S
from moorage.engine.controllers.applications.lifecycle import COMPLETING_S, EMPTY_QUEUE_KEPT_S
from moorage.model.kinds import NODE, POD
from moorage.queues.application import State
from tests.manifests import node, pod
from tests.simulation.invariants import check_nothing_lingers


@pytest.mark.parametrize("lagging", [False, True], ids=["prompt", "lagging"])
@pytest.mark.parametrize("nodes", [0, 1])
def test_pods_deleted_at_once_leave_nothing_behind(cluster, lagging, nodes):
    cluster.create(*(node("n", cpu=64) for _ in range(nodes)))
    if lagging:
        cluster.scheduler.lagging.add(POD)
    for number in range(1000):
        cluster.create(pod("p", app=f"flash{number}", namespace=f"team{number % 3}"))
        cluster.run(0.006 if number % 50 == 0 else 0)
        cluster.delete(f"team{number % 3}/p")
    cluster.scheduler.resume(POD)
    cluster.run(0.1)
    assert (cluster.applications(), list(cluster.engine.applications.completed)) == ({}, [])
    cluster.run(EMPTY_QUEUE_KEPT_S)
    assert (cluster.engine.tree.root.children, cluster.engine.tree.root.demand) == ({}, 0)


def test_deleting_one_waiting_pod_removes_only_its_own_demand(cluster):
    cluster.create(*(pod(f"p{i}", app="job") for i in range(3)))
    cluster.delete("p0")
    cluster.run(1)
    assert cluster.applications()["job"].pending.pods == 2
    cluster.create(node("n"))
    cluster.run(1)
    assert list(cluster.placed()) == ["p1", "p2"]


def test_an_id_can_be_used_again_right_after_its_last_pod_went(cluster):
    cluster.create(node("n"), pod("first", app="job"))
    cluster.delete("first")
    cluster.create(pod("second", app="job"))
    cluster.run(1)
    assert list(cluster.applications()["job"].pods) == [cluster.pod("second").uid]
    assert cluster.placed() == {"second": "n"}


def test_an_application_that_ran_completes_half_a_minute_after_its_last_pod(cluster):
    cluster.create(node("n"), pod("p", app="job"))
    cluster.run(1)
    cluster.finish("p", "Failed")
    cluster.run(COMPLETING_S - 1)
    assert cluster.applications()["job"].state is State.COMPLETING
    cluster.run(2)
    [completed] = cluster.engine.applications.completed
    assert [state for _, state in completed.state_log] == ["Accepted", "Running", "Completing", "Completed"]
    assert cluster.applications() == {}


@pytest.mark.parametrize("offset_ms", range(-10, 11, 5))
def test_a_pod_that_arrives_as_the_completion_timer_fires_is_charged_to_its_queue(cluster, offset_ms):
    cluster.create(node("n"), pod("first", app="job"))
    cluster.run(1)
    cluster.finish("first")
    cluster.run(COMPLETING_S + offset_ms / 1000)
    cluster.create(pod("second", app="job"))
    cluster.run(60)
    queue = cluster.engine.tree.find("root.default")
    assert (cluster.applications()["job"].state, queue.allocated.pods) == (State.RUNNING, 1)
    cluster.finish("second")
    cluster.run(1)
    assert not queue.allocated


def test_one_id_in_two_namespaces_is_two_applications(cluster):
    cluster.create(pod("p", app="etl", namespace="a"), pod("p", app="etl", namespace="b"))
    cluster.run(1)
    assert [each.queue.path for each in cluster.engine.applications.active.values()] == ["root.a", "root.b"]


def test_history_is_bounded_and_memory_returns_to_where_it_began(cluster):
    cluster.checking = False
    cluster.create(node("n", cpu=1000, memory="1Ti", pods=1000))
    for wave in range(KEPT_MAX // 500 + 2):
        names = [f"p{wave}-{number}" for number in range(500)]
        cluster.create(*(pod(name, app=name) for name in names))
        cluster.run(1)
        for name in names:
            cluster.delete(name)
    cluster.run(COMPLETING_S + 1)
    assert len(cluster.engine.applications.completed) == KEPT_MAX
    cluster.server.delete(NODE, "n")
    cluster.run(KEPT_S)
    check_nothing_lingers(cluster.engine)
