"""A binding that goes wrong never fails the pod, leaks its room, or gives that room away too soon."""

import pytest

from moorage.engine.commands import Bind
from moorage.engine.core.pod_info import Phase
from moorage.engine.events import Outcome
from moorage.engine.placement.bind_failures import SUSPECT_FOR_S
from moorage.model.kinds import NODE, POD
from tests.manifests import HOSTNAME, node, pod
from tests.simulation.network import binding, condition_write


def phase_of(cluster, name):
    return cluster.engine.pods[cluster.pod(name).uid].phase


@pytest.mark.parametrize(
    "answer", [Outcome.UNKNOWN, Outcome.DEFERRED, Outcome.REFUSED, Outcome.CONFLICT, Outcome.MISSING]
)
def test_minutes_of_failed_bindings_are_retried_with_back_off_and_lose_no_pod(cluster, answer):
    fault = cluster.inject(binding(), answer=answer)
    cluster.create(node("n"), pod("p"), pod("q"))
    cluster.run(120)
    assert fault.hits < 2 * 80
    fault.lift()
    cluster.run(16)
    assert cluster.placed() == {"p": "n", "q": "n"}


def test_a_throttled_binding_is_not_resent_before_it_may_be(cluster):
    cluster.inject(binding(), answer=Outcome.DEFERRED, retry_after_s=7, times=1)
    cluster.create(node("n"), pod("p"))
    cluster.run(6.9)
    assert len(cluster.requests) == 1
    cluster.run(0.2)
    assert cluster.placed() == {"p": "n"}


def test_a_refused_pod_is_warned_and_goes_to_another_node(cluster):
    cluster.inject(binding(node="best"), answer=Outcome.REFUSED)
    cluster.create(node("best", cpu=64), node("other"), pod("p"))
    cluster.run(1)

    assert cluster.placed() == {"p": "other"}
    [warning] = cluster.warnings("p")
    assert warning.reason == "PodBindFailure"
    assert all(part in warning.note for part in ("best", "SCHEDULING_FAILED_ON_RM", "injected"))
    assert [log.fields["release"] for log in cluster.logs if log.level == "warning"] == ["SCHEDULING_FAILED_ON_RM"]


def test_a_refused_pod_keeps_its_place_in_line(cluster):
    cluster.inject(binding("first"), answer=Outcome.REFUSED, times=1)
    cluster.create(node("n", cpu=1))
    for name in ("first", "second", "third"):
        cluster.create(pod(name, app=name))
    cluster.run(1)
    cluster.finish("second")
    cluster.run(1)
    assert cluster.placed() == {"first": "n"}


def test_a_node_that_fails_many_pods_is_tried_last_by_all_for_a_while(cluster):
    fault = cluster.inject(binding(node="best"), answer=Outcome.REFUSED)
    cluster.create(node("best", cpu=64), node("other", cpu=16))
    for number in range(6):
        cluster.create(pod(f"p{number}"))
        cluster.run(1)
    assert (fault.hits, len(cluster.placed())) == (3, 6)

    fault.lift()
    cluster.run(SUSPECT_FOR_S)
    cluster.create(pod("later"))
    cluster.run(1)
    assert cluster.placed()["later"] == "best"


def test_a_binding_whose_reply_is_lost_keeps_its_room(cluster):
    cluster.create(pod("first"), pod("second"))
    cluster.run(1)
    cluster.scheduler.lagging.add(POD)
    cluster.inject(binding(), lose_reply=True, times=1)
    cluster.create(node("n", cpu=1))
    cluster.run(300)
    assert cluster.placed() == {"first": "n"}
    assert cluster.engine.tree.root.allocated.pods == 1


def test_a_binding_held_beyond_every_timeout_is_fenced_off_before_its_room_is_given_away(cluster):
    held = cluster.inject(binding("slow"), hold=True)
    cluster.create(node("n", cpu=1), pod("slow"))
    cluster.run(1)
    cluster.create(pod("waiting"))
    cluster.run(120)
    assert cluster.placed() == {"waiting": "n"}
    held.lift()
    cluster.run(30)
    assert cluster.placed() == {"waiting": "n"}


def test_a_pod_in_doubt_keeps_its_room_for_as_long_as_it_cannot_be_fenced(cluster):
    held = cluster.inject(binding("slow"), hold=True)
    cluster.inject(condition_write, answer=Outcome.REFUSED)
    cluster.create(node("n", cpu=1), pod("slow"), pod("waiting"))
    cluster.run(600)
    assert (cluster.placed(), phase_of(cluster, "slow")) == ({}, Phase.ASSUMED)
    held.lift()
    cluster.run(1)
    assert cluster.placed() == {"slow": "n"}


def test_a_pod_that_cannot_be_fenced_is_still_bound_once_bindings_work_again(cluster):
    cluster.inject(condition_write, answer=Outcome.REFUSED)
    cluster.inject(binding(), answer=Outcome.UNKNOWN, times=5)
    cluster.create(node("n"), pod("p"))
    cluster.run(60)
    assert cluster.placed() == {"p": "n"}


def test_a_refusal_of_a_resent_binding_says_nothing_about_the_first(cluster):
    held = cluster.inject(binding("slow"), hold=True, times=1)
    cluster.inject(binding("slow"), answer=Outcome.REFUSED)
    cluster.create(node("n", cpu=1), pod("slow"), pod("waiting"))
    cluster.run(30)
    held.lift()
    cluster.run(1)
    assert cluster.placed() == {"waiting": "n"}


def test_a_late_binding_does_not_catch_a_namesake(cluster):
    held = cluster.inject(binding(), hold=True, times=1)
    cluster.create(node("a"), node("b"), pod("web-0"))
    cluster.run(1)
    cluster.delete("web-0")
    cluster.create(pod("web-0", nodeSelector={HOSTNAME: "b"}))
    held.lift()
    cluster.run(1)
    assert cluster.placed() == {"web-0": "b"}


@pytest.mark.parametrize("after_ms", range(4, 22, 2))
@pytest.mark.parametrize("ending", ["deleted", "Failed"])
def test_a_pod_that_ends_at_any_moment_of_its_binding_is_released_once(cluster, after_ms, ending):
    cluster.create(node("n", cpu=1), pod("p"))
    cluster.run(after_ms / 1000)
    cluster.delete("p") if ending == "deleted" else cluster.finish("p", ending)
    cluster.create(pod("next", app="next"))
    cluster.run(1)
    assert cluster.placed() == {"next": "n"}
    assert cluster.engine.tree.root.allocated.pods == 1


def test_a_late_condition_does_not_land_on_a_bound_pod(cluster):
    held = cluster.inject(condition_write, hold=True)
    cluster.create(pod("p"))
    cluster.run(1)
    cluster.create(node("n"))
    cluster.run(1)
    held.lift()
    cluster.run(1)
    assert (held.hits, cluster.pod("p").node, cluster.pod("p").condition) == (1, "n", None)


def test_a_pod_bound_by_someone_else_is_charged_there_and_left_alone(cluster):
    cluster.inject(binding("p"), answer=Outcome.REFUSED)
    cluster.create(node("a", cpu=1), pod("p"))
    cluster.run(0.1)
    cluster.create(node("b", cpu=1))
    cluster.change_pod("p", {"spec": {"nodeName": "b"}})
    cluster.create(pod("q"))
    cluster.run(60)
    assert cluster.placed() == {"p": "b", "q": "a"}
    assert [request.pod.name for request in cluster.requests if isinstance(request, Bind)] == ["p", "q"]


def test_a_pod_that_changes_during_its_binding_is_read_and_judged_again(cluster):
    cluster.create(pod("relabelled"), pod("grown"))
    cluster.run(1)
    cluster.scheduler.lagging.add(POD)
    cluster.change_pod("relabelled", {"metadata": {"labels": {"new": "label"}}})
    cluster.change_pod("grown", {"spec": {"containers": pod("grown", cpu=8)["spec"]["containers"]}})
    cluster.create(node("n"))
    cluster.run(5)
    assert cluster.placed() == {"relabelled": "n"}


def test_a_pod_placed_on_a_node_that_goes_and_comes_back_is_placed_afresh(cluster):
    held = cluster.inject(binding(), hold=True, times=1)
    cluster.create(node("n"), pod("p"))
    cluster.run(1)
    cluster.server.delete(NODE, "n")
    cluster.run(20)
    assert (phase_of(cluster, "p"), cluster.engine.tree.root.allocated.pods) == (Phase.WAITING, 0)
    held.lift()
    cluster.create(node("n"))
    cluster.run(1)
    assert cluster.placed() == {"p": "n"}
