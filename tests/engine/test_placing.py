"""Pods reach nodes in the right order, and those that cannot are told why."""

from collections import Counter

import pytest

from moorage.engine.actions.flush import FLUSH_S
from moorage.engine.commands import Bind, SetCondition
from moorage.engine.engine import Budget
from moorage.engine.events import Outcome, WatchLost, WatchResumed
from moorage.model.kinds import NODE, POD
from tests.manifests import node, pod
from tests.simulation.network import condition_write

GPU = "nvidia.com/gpu"


def requests_of(cluster, kind):
    return [request for request in cluster.requests if isinstance(request, kind)]


def test_pods_go_to_the_emptiest_node_and_ties_to_the_first_name(cluster):
    cluster.create(node("b", cpu=4), node("a", cpu=4), node("c", cpu=2))
    cluster.create(*(pod(f"p{i}", memory=None) for i in range(5)))
    cluster.run(1)
    assert list(cluster.placed().values()) == ["a", "b", "c", "a", "b"]


def test_namespaces_share_the_cluster_equally_whoever_came_first(cluster):
    cluster.create(*(pod(f"early{i}", namespace="early") for i in range(20)))
    cluster.run(5)
    cluster.create(*(pod(f"late{i}", cpu=2, namespace="late") for i in range(20)), node("n", cpu=12))
    cluster.run(1)
    assert Counter(name.rstrip("0123456789") for name in cluster.placed()) == {"early": 6, "late": 3}


def test_within_a_queue_priority_goes_first_and_then_age(cluster):
    for name, priority in (("z-old", 0), ("a-young", 0), ("urgent", 10)):
        cluster.create(pod(name, app=name, priority=priority))
        cluster.run(2)
    cluster.create(node("n"))
    cluster.run(1)
    assert [bind.pod.name for bind in requests_of(cluster, Bind)] == ["urgent", "z-old", "a-young"]


def test_a_pod_that_fits_nowhere_is_passed_over_and_told_what_each_rule_removed(cluster):
    taint = {"key": "dedicated", "value": "ml", "effect": "NoSchedule"}
    cluster.create(node("small", cpu=2), node("tainted", cpu=64, taints=[taint]), node("shut", unschedulable=True))
    cluster.create(pod("big", cpu=3), pod("fits"))
    cluster.run(1)

    assert cluster.placed() == {"fits": "small"}
    condition = cluster.pod("big").condition
    assert condition.reason == "Unschedulable"
    assert "1 under cordon, 1 with the untolerated taint dedicated=ml, 1 with too little cpu" in condition.message
    assert [(event.reason, event.note) for event in cluster.warnings("big")] == [
        ("FailedScheduling", condition.message)
    ]


def test_the_happy_path_costs_one_binding_and_one_event(cluster):
    cluster.create(node("n"), pod("p"))
    cluster.run(100)
    assert [type(request) for request in cluster.requests] == [Bind]
    assert [(event.type, event.reason) for event in cluster.events] == [("Normal", "Scheduled")]


def test_waiting_pods_are_told_once_however_often_room_comes_and_goes(cluster):
    cluster.create(node("n", cpu=1), *(pod(f"p{i:02}", app=f"app{i:02}") for i in range(20)))
    for number in range(10):
        cluster.run(1)
        assert cluster.placed() == {f"p{number:02}": "n"}
        cluster.finish(f"p{number:02}")
    assert len(requests_of(cluster, SetCondition)) == 19


def test_the_condition_follows_the_cause(cluster):
    cluster.create(pod("p", cpu=8), pod("q", cpu=8, app="other"))
    cluster.run(1)
    assert "no nodes" in cluster.pod("q").condition.message
    cluster.create(node("small"))
    cluster.run(1)
    assert all("1 with too little cpu" in cluster.pod(name).condition.message for name in "pq")


def test_a_condition_that_could_not_be_written_is_tried_again_with_back_off(cluster):
    fault = cluster.inject(condition_write, answer=Outcome.REFUSED)
    cluster.create(pod("p"))
    cluster.run(60)
    assert 3 <= fault.hits <= 7
    fault.lift()
    cluster.run(120)
    assert cluster.pod("p").condition.reason == "Unschedulable"


def test_a_condition_whose_reply_is_lost_is_written_once_and_has_its_event(cluster):
    cluster.inject(condition_write, lose_reply=True)
    cluster.create(pod("p"))
    cluster.run(60)
    assert (len(requests_of(cluster, SetCondition)), len(cluster.warnings("p"))) == (1, 1)


def test_a_condition_that_someone_else_overwrote_is_put_right(cluster):
    cluster.create(pod("p"))
    cluster.run(1)
    stale = {"type": "PodScheduled", "status": "False", "reason": "SchedulerError", "message": "from a dead process"}
    cluster.change_pod("p", {"status": {"conditions": [stale]}})
    cluster.run(1)
    assert cluster.pod("p").condition.reason == "Unschedulable"


def test_a_gated_pod_is_left_alone_and_has_no_application(cluster):
    cluster.create(node("a"), node("b"), pod("p", schedulingGates=[{"name": "hold"}]))
    cluster.run(10)
    assert (cluster.requests, cluster.applications()) == ([], {})
    cluster.change_pod("p", {"spec": {"schedulingGates": None, "nodeSelector": {"kubernetes.io/hostname": "b"}}})
    cluster.run(1)
    assert cluster.placed() == {"p": "b"}


def test_a_pod_that_uses_an_unsupported_rule_waits_and_buys_no_nodes(cluster):
    cluster.settle(node("n"), pod("p", nodeSelector={f"key{i}": "value" for i in range(2001)}))
    assert cluster.pod("p").condition.reason == "SchedulingSkipped"
    assert "more than 2,000" in cluster.pod("p").condition.message


def test_contradicting_application_ids_draw_a_warning_and_the_pod_runs(cluster):
    cluster.create(node("n"), pod("p", app="legacy", labels={"yunikorn.apache.org/app-id": "chosen"}))
    cluster.run(1)
    assert list(cluster.applications()) == ["chosen"]
    assert "'legacy' is ignored" in cluster.warnings("p")[0].note


def test_decide_stays_within_its_budget(cluster):
    cluster.scheduler.budget = Budget(placements=0, conditions=0)
    cluster.create(node("n", cpu=64), *(pod(f"p{i}") for i in range(10)))
    cluster.run(1)
    commands = cluster.engine.decide(cluster.timeline.now_s, Budget(placements=3))
    assert [type(command) for command in commands] == [Bind] * 3


@pytest.mark.parametrize("kind", [POD, NODE])
def test_an_engine_that_cannot_see_places_nothing(cluster, kind):
    cluster.scheduler.receive(WatchLost(kind))
    cluster.create(node("n"), pod("p"))
    cluster.run(10)
    assert (cluster.engine.ready, cluster.requests) == (False, [])
    cluster.scheduler.receive(WatchResumed(kind))
    cluster.run(1)
    assert cluster.placed() == {"p": "n"}


def test_the_flush_rescues_a_missed_wake_up_and_counts_it(cluster, monkeypatch):
    cluster.checking = False
    cluster.create(pod("p"))
    cluster.run(1)
    monkeypatch.setattr(cluster.engine.pending.hints, "helped_by", lambda *_: [])
    cluster.create(node("n"))
    cluster.run(FLUSH_S)
    assert (cluster.placed(), cluster.engine.rescued) == ({"p": "n"}, 1)
    cluster.restart()


def test_a_pod_waits_for_a_resource_that_no_node_has_yet(cluster):
    cluster.create(node("plain"), pod("p", requests={GPU: 1}))
    cluster.run(1)
    cluster.create(node("gpu", resources={GPU: 1}))
    cluster.run(1)
    assert cluster.placed() == {"p": "gpu"}
