"""A gang that cannot form times out, is rejected or says what is wrong, and none leaves anything behind."""

import json

import pytest

from moorage.engine.events import Outcome
from tests.engine.observing import evicted, holding, notes, placeholder_figures, reasons, rest_cores, running, status
from tests.engine.staging import driver, executors, timeout
from tests.gang_manifests import TASK_GROUPS, gang_job, task_group
from tests.manifests import namespace, node
from tests.queue_files import document, identity, job, queue
from tests.simulation.network import condition_write, creation, deletion

HARD = "gangSchedulingStyle=Hard"
BROKEN = [
    ("[{", "JSON"),
    (json.dumps([task_group("", 2)]), "name"),
    (json.dumps([task_group("workers", -1)]), "minMember"),
    (json.dumps([{"name": "workers", "minMember": 2}]), "minResource"),
    (json.dumps([task_group("workers", 2, cpu="lots")]), "lots"),
    (json.dumps([task_group("workers", 2, cpu=-1)]), "negative"),
    (json.dumps([task_group("workers", 2, requests={"pods": 1})]), "pods"),
]


def failures(cluster, name, count):
    return [status(cluster, f"{name}-{number}").get("reason") for number in range(count)]


def test_a_soft_gang_that_times_out_gives_up_its_placeholders_and_runs_as_far_as_it_can(cluster):
    cluster.settle(node("n", cpu=2), *gang_job("job", 3, policy=timeout(20)), seconds=19)
    assert (running(cluster), holding(cluster)) == ({}, {"job": 2})
    cluster.settle()
    assert (running(cluster), cluster.placeholders()) == ({"job": 2}, [])
    assert placeholder_figures(cluster, "job") == {"workers": (3, 0, 3)}
    assert notes(cluster, "job-0", "Warning")
    assert cluster.pod("job-2").condition.reason == "Unschedulable"


def test_a_hard_gang_that_times_out_fails_its_pods_and_frees_its_room(cluster):
    cluster.settle(node("n", cpu=2), *gang_job("job", 3, policy=timeout(20, "Hard")), seconds=19)
    assert failures(cluster, "job", 3) == [None] * 3
    cluster.settle(*job("next", cpu=2))
    assert failures(cluster, "job", 3) == ["ResourceReservationTimeout"] * 3
    assert status(cluster, "job-0")["phase"] == "Failed"
    assert "timed out" in status(cluster, "job-0")["message"]
    assert (cluster.placed(), cluster.placeholders(), evicted(cluster)) == ({"next-0": "n"}, [], [])
    assert notes(cluster, "job-0", "Warning")


@pytest.mark.parametrize("write", [condition_write, deletion()], ids=["failing pods", "deleting placeholders"])
def test_a_hard_timeout_is_carried_through_although_its_writes_fail_at_first(cluster, write):
    cluster.settle(node("n", cpu=2), *gang_job("job", 3, policy=timeout(5, "Hard")))
    fault = cluster.inject(write, answer=Outcome.UNKNOWN)
    cluster.settle(seconds=10)
    fault.lift()
    cluster.settle(seconds=40)
    assert (failures(cluster, "job", 3), cluster.placeholders()) == (["ResourceReservationTimeout"] * 3, [])


@pytest.mark.usefixtures("_either_watch")
def test_pods_that_arrive_after_a_hard_timeout_start_afresh_under_the_same_id(cluster):
    pods = gang_job("job", 3, policy=timeout(5, "Hard"))
    cluster.settle(node("a", cpu=2), *pods, seconds=7)
    for number in range(3):
        cluster.delete(f"job-{number}")
    cluster.settle(*pods, seconds=2)
    assert (failures(cluster, "job", 3), holding(cluster)) == ([None] * 3, {"job": 2})
    cluster.settle(node("b"))
    assert running(cluster) == {"job": 3}


@pytest.mark.parametrize(
    "policy",
    ["", timeout(0), timeout(-5), timeout("soon"), "gangSchedulingStyle=hard", "placeholderTimeoutInSeconds=5=5 x=y"],
)
def test_a_policy_that_says_nothing_usable_means_soft_after_fifteen_minutes(cluster, policy):
    cluster.settle(node("n", cpu=1), *gang_job("job", 2, policy=policy), seconds=898)
    assert running(cluster) == {}
    cluster.settle(seconds=5)
    assert running(cluster) == {"job": 1}


def test_waiting_in_line_costs_a_gang_none_of_its_timeout(cluster):
    cluster.settle(*gang_job("job", 3, policy=timeout(20, "Hard")), seconds=100)
    cluster.settle(node("n", cpu=2), seconds=18)
    assert (failures(cluster, "job", 1), holding(cluster)) == ([None], {"job": 2})
    cluster.settle(seconds=5)
    assert failures(cluster, "job", 1) == ["ResourceReservationTimeout"]


@pytest.mark.parametrize("style", ["Soft", "Hard"])
def test_the_timeout_of_a_running_gang_only_frees_the_placeholders_that_went_unused(cluster, style):
    cluster.settle(node("n"), driver(policy=timeout(20, style)), *executors(1), seconds=23)
    assert (running(cluster), cluster.placeholders()) == ({"driver": 1, "executor": 1}, [])
    assert placeholder_figures(cluster, "spark") == {"driver": (1, 1, 0), "executor": (2, 1, 1)}
    cluster.settle(executors(2)[1])
    assert (running(cluster)["executor"], cluster.placeholders()) == (2, [])


@pytest.mark.parametrize("ending", ["deleted", "Failed"])
@pytest.mark.usefixtures("_either_watch")
def test_a_job_that_ends_before_it_starts_leaves_nothing_behind(cluster, ending):
    cluster.settle(node("n", cpu=2), driver())
    cluster.delete("driver") if ending == "deleted" else cluster.finish("driver", ending)
    cluster.settle()
    assert (cluster.placeholders(), cluster.applications(), rest_cores(cluster)) == ([], {}, 0)


def test_a_job_deleted_while_its_placeholders_are_being_created_leaves_nothing_behind(cluster):
    slow = cluster.inject(creation, hold=True)
    cluster.settle(node("n"), driver())
    cluster.finish("driver", "Failed")
    cluster.settle()
    slow.lift()
    cluster.settle()
    assert (cluster.placeholders(), cluster.applications(), rest_cores(cluster)) == ([], {}, 0)


def test_a_finished_job_keeps_its_unused_placeholders_for_half_a_minute(cluster):
    cluster.settle(node("n"), driver())
    cluster.finish("driver")
    cluster.settle(seconds=28)
    assert holding(cluster) == {"spark": 2}
    cluster.settle(seconds=5)
    assert (cluster.placeholders(), rest_cores(cluster)) == ([], 0)
    cluster.settle(seconds=30)
    assert cluster.applications() == {}


@pytest.mark.parametrize(("text", "culprit"), BROKEN)
def test_a_hard_gang_with_a_broken_annotation_waits_and_says_what_is_wrong(cluster, text, culprit):
    pods = gang_job("job", 2, policy=HARD, annotations={TASK_GROUPS: text})
    cluster.settle(node("n"), *pods)
    assert (reasons(cluster, pods), cluster.placeholders()) == ({"SchedulingSkipped": 2}, [])
    assert all(word in cluster.pod("job-1").condition.message for word in ("task-groups", culprit))


def test_a_hard_gang_starts_once_its_annotation_is_mended(cluster):
    cluster.settle(node("n"), *gang_job("job", 2, policy=HARD, annotations={TASK_GROUPS: "[{"}))
    cluster.change_pod("job-0", {"metadata": {"annotations": {TASK_GROUPS: json.dumps([task_group("workers", 2)])}}})
    cluster.settle()
    assert (running(cluster), placeholder_figures(cluster, "job")) == ({"job": 2}, {"workers": (2, 2, 0)})


def test_a_soft_gang_with_a_broken_annotation_runs_as_ordinary_pods_with_a_warning(cluster):
    cluster.settle(node("n", cpu=1), *gang_job("job", 2, annotations={TASK_GROUPS: "[{"}))
    [warning] = notes(cluster, "job-0", "Warning")
    assert (running(cluster), cluster.placeholders(), "task-groups" in warning) == ({"job": 1}, [], True)


def test_an_absurd_member_count_floods_neither_the_api_server_nor_the_scheduler(cluster):
    cluster.checking = False
    absurd = {TASK_GROUPS: json.dumps([task_group("workers", 2**31 - 1)])}
    cluster.settle(node("n"), *gang_job("job", 1, policy=HARD, annotations=absurd), *job("other"), seconds=0.2)
    assert (running(cluster), cluster.placeholders()) == ({"other": 1}, [])


def test_a_soft_gang_that_is_refused_a_placeholder_drops_the_others_and_runs_with_a_warning(cluster):
    cluster.inject(creation, times=1)
    cluster.inject(creation, answer=Outcome.REFUSED)
    cluster.settle(node("n", cpu=2), *gang_job("job", 3), seconds=10)
    assert (running(cluster), cluster.placeholders()) == ({"job": 2}, [])
    assert any("injected" in note for note in notes(cluster, "job-0", "Warning"))


def test_a_hard_gang_that_is_refused_its_placeholders_says_so_and_keeps_trying(cluster):
    refusal = cluster.inject(creation, answer=Outcome.REFUSED)
    cluster.settle(node("n"), *gang_job("job", 2, policy=HARD), seconds=60)
    assert (running(cluster), refusal.hits < 60) == ({}, True)
    assert "injected" in cluster.pod("job-0").condition.message
    refusal.lift()
    cluster.settle(seconds=70)
    assert running(cluster) == {"job": 2}


def test_an_outage_does_not_turn_a_soft_gang_into_ordinary_pods(cluster):
    outage = cluster.inject(creation, answer=Outcome.UNKNOWN)
    cluster.settle(node("n", cpu=1), *gang_job("job", 2), seconds=20)
    outage.lift()
    cluster.settle(seconds=40)
    assert (running(cluster), holding(cluster)) == ({}, {"job": 1})


@pytest.mark.parametrize(
    ("team", "cause"),
    [
        (queue("team", queue("a", maximum={"vcore": 2})), "root.team.a"),
        (queue("team", queue("a"), maximum={"vcore": 2}), "root.team"),
        (queue("team", queue("a", limits=[{"users": ["ada"], "maxresources": {"vcore": 2}}])), "ada"),
        (queue("team", queue("a", properties={"application.sort.policy": "fair"})), "fair"),
    ],
    ids=["over its leaf", "over a parent", "over its user's limit", "in a fair leaf"],
)
def test_a_gang_that_its_queue_could_never_run_is_rejected(cluster, team, cause):
    cluster.set_queues(document(team))
    cluster.settle(node("n"), *gang_job("job", 3, annotations=identity("root.team.a", "ada", ["staff"])))
    assert failures(cluster, "job", 3) == ["ApplicationRejected"] * 3
    assert cause in status(cluster, "job-0")["message"]
    assert (list(filter(creation, cluster.requests)), cluster.applications()) == ([], {})


def test_a_gang_over_its_namespaces_quota_is_rejected_even_as_the_first_in_a_new_queue(cluster):
    cluster.settle(node("n"), namespace("default", annotations={"yunikorn.apache.org/namespace.quota": '{"cpu": "2"}'}))
    cluster.settle(*gang_job("job", 3), seconds=15)
    assert failures(cluster, "job", 3) == ["ApplicationRejected"] * 3
    assert (cluster.placeholders(), cluster.engine.tree.find("root.default")) == ([], None)


def test_a_pod_that_is_stopping_keeps_its_room_when_the_next_run_of_its_gang_is_rejected(cluster):
    cluster.settle(node("n"), *gang_job("job", 1, "root.default", annotations={"test/linger": "true"}))
    cluster.set_queues(document(queue("default", properties={"application.sort.policy": "fair"})))
    cluster.server.delete_gracefully("default/job-0")
    cluster.settle(gang_job("job", 2, "root.default")[1])
    assert cluster.pod("job-1").failed
    assert not cluster.pod("job-0").failed
