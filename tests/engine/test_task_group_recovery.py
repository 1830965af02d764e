"""A task-group gang survives a restart, or a mishap in mid-swap, at any moment."""

import pytest

from moorage.engine.events import Deleted, Outcome
from moorage.model.kinds import NODE, POD
from tests.engine.observing import evicted, holding, rest_application, rest_cores, running, status
from tests.engine.staging import driver, executors, timeout
from tests.gang_manifests import gang_job, task_group
from tests.manifests import node
from tests.queue_files import document, identity, job, queue
from tests.simulation.network import binding, creation, deletion

ADA = identity("root.a", "ada", ["staff"])
SWAP_STAGES = pytest.mark.parametrize("stage", [deletion(), binding("executor-0")], ids=["deleting", "binding"])


def uids(pods):
    return {each.uid for each in pods}


def restart_with_pods_listed_by_name(cluster, *, reverse=False):
    cluster.server.objects[POD] = dict(sorted(cluster.server.objects[POD].items(), reverse=reverse))
    cluster.restart()
    cluster.settle()


@pytest.mark.parametrize("half", [creation, binding()], ids=["created", "bound"])
def test_a_half_formed_gang_adopts_its_placeholders_and_starts_when_room_comes(cluster, half):
    cluster.inject(half, times=2)
    stalled = cluster.inject(half, answer=Outcome.DEFERRED)
    cluster.settle(node("a", cpu=3), *gang_job("job", 4))
    before = uids(cluster.placeholders())
    stalled.lift()
    restart_with_pods_listed_by_name(cluster, reverse=True)
    assert before <= uids(cluster.placeholders())
    assert (len(cluster.placeholders()), holding(cluster), running(cluster)) == (4, {"job": 3}, {})
    cluster.settle(node("b", cpu=1))
    assert (running(cluster), cluster.placeholders()) == ({"job": 4}, [])


@pytest.mark.parametrize("after_ms", range(0, 80, 5))
def test_a_gang_starts_whole_whenever_the_scheduler_is_killed(cluster, after_ms):
    cluster.settle(node("n", cpu=3))
    cluster.settle(*gang_job("job", 3), seconds=after_ms / 1000)
    cluster.stop()
    cluster.run(1)
    cluster.restart()
    cluster.settle(seconds=10)
    assert (running(cluster), cluster.placeholders(), rest_cores(cluster)) == ({"job": 3}, [], 3)


def test_a_restart_keeps_the_queue_user_originator_age_and_placeholders_whatever_the_names(cluster):
    def facts():
        shown = rest_application(cluster, "spark")
        originators = [each["allocationKey"] for each in shown["allocations"] if each.get("originator")]
        return shown["queueName"], shown["user"], shown["submissionTime"], originators

    cluster.set_queues(document(queue("a"), queue("default")))
    cluster.settle(node("n"), driver(task_group("executor", 3), annotations=ADA))
    cluster.settle(*executors(1), executors(2, cpu=9)[1])
    before, placeholders = facts(), uids(cluster.placeholders())
    restart_with_pods_listed_by_name(cluster, reverse=True)
    assert (facts(), uids(cluster.placeholders())) == (before, placeholders)
    assert (before[:2], before[3]) == (("root.a", "ada"), [cluster.pod("driver").uid])


@pytest.mark.parametrize("started", [0, 1, 2])
def test_a_running_gang_does_not_reserve_all_over_again(cluster, started):
    cluster.settle(node("n", cpu=8), driver(), *executors(started))
    cluster.requests.clear()
    restart_with_pods_listed_by_name(cluster)
    assert (cluster.requests, rest_cores(cluster)) == ([], 3)
    cluster.settle(*executors(3)[started:])
    assert (running(cluster), cluster.placeholders()) == ({"driver": 1, "executor": 3}, [])


def test_placeholders_that_timed_out_are_not_made_again_by_a_restart(cluster):
    cluster.settle(node("n"), driver(policy=timeout(10, "Hard")), seconds=15)
    cluster.restart()
    cluster.settle(*executors(1))
    assert (running(cluster), cluster.placeholders()) == ({"driver": 1, "executor": 1}, [])


def test_an_application_rebuilt_from_placeholders_alone_keeps_its_user_and_queue_and_then_ends(cluster):
    cluster.set_queues(document(queue("a"), queue("default")))
    cluster.settle(node("n"), driver(annotations=ADA))
    cluster.stop()
    cluster.finish("driver")
    slow = cluster.inject(deletion(), hold=True)
    cluster.restart()
    cluster.settle()
    shown = rest_application(cluster, "spark")
    assert (shown["user"], shown["queueName"], rest_cores(cluster, "root.a")) == ("ada", "root.a", 2)
    slow.lift()
    cluster.settle(seconds=65)
    assert (cluster.placeholders(), cluster.applications()) == ([], {})


def test_a_gang_that_has_finished_causes_no_placeholder(cluster):
    cluster.settle(node("n"), *gang_job("job", 2))
    cluster.finish("job-0")
    cluster.finish("job-1", "Failed")
    cluster.restart()
    cluster.settle()
    assert (cluster.placeholders(), cluster.applications()) == ([], {})


def test_a_running_gang_is_not_rejected_because_its_queue_shrank_during_downtime(cluster):
    cluster.settle(node("n"), driver(), *executors(2))
    cluster.stop()
    cluster.set_queues(document(queue("default", maximum={"vcore": 1})))
    cluster.restart()
    cluster.settle()
    assert (running(cluster), rest_cores(cluster), evicted(cluster)) == ({"driver": 1, "executor": 2}, 3, [])


def test_a_restart_neither_resets_the_timeout_nor_forgets_the_style(cluster):
    cluster.settle(node("n", cpu=2), *gang_job("job", 3, policy=timeout(20, "Hard")), seconds=10)
    cluster.restart()
    cluster.settle(seconds=9)
    assert holding(cluster) == {"job": 2}
    cluster.settle()
    assert (status(cluster, "job-0")["reason"], cluster.placeholders()) == ("ResourceReservationTimeout", [])


def test_a_restart_does_not_charge_a_gang_for_its_time_in_line(cluster):
    cluster.settle(*gang_job("job", 2, policy=timeout(20, "Hard")), seconds=60)
    cluster.restart()
    cluster.settle()
    cluster.settle(node("n"))
    assert running(cluster) == {"job": 2}


@pytest.mark.parametrize(
    ("policy", "started", "failure", "made"),
    [(timeout(20), 2, None, 0), (timeout(20, "Hard"), 0, "ResourceReservationTimeout", 0), ("", 0, None, 3)],
    ids=["soft", "hard", "no explicit timeout"],
)
def test_a_gang_whose_own_timeout_passed_during_downtime_ends_without_placeholders(
    cluster, policy, started, failure, made
):
    cluster.stop()
    cluster.settle(node("n", cpu=2), *gang_job("job", 3, policy=policy), seconds=1000)
    cluster.restart()
    cluster.settle()
    assert (running(cluster)["job"], status(cluster, "job-0").get("reason")) == (started, failure)
    assert len(list(filter(creation, cluster.requests))) == made


def stall_a_swap(cluster, stage):
    """Three cores hold the driver, a placeholder, and one that is giving way to `executor-0`."""
    cluster.settle(node("n", cpu=3), driver(policy=timeout(60)))
    stalled = cluster.inject(stage, hold=True)
    cluster.settle(*executors(1), seconds=1)
    assert stalled.held
    return stalled


@SWAP_STAGES
def test_the_room_of_a_pod_deleted_in_mid_swap_is_neither_leaked_nor_counted_twice(cluster, stage):
    stalled = stall_a_swap(cluster, stage)
    cluster.delete("executor-0")
    cluster.settle(seconds=1)
    stalled.lift()
    cluster.settle(seconds=10)
    assert rest_cores(cluster) == len(cluster.placed())
    cluster.settle(*job("probe", count=3), seconds=60)
    assert running(cluster) == {"driver": 1, "probe": 2}


@SWAP_STAGES
def test_a_pod_whose_node_is_lost_in_mid_swap_runs_once_another_has_room(cluster, stage):
    stalled = stall_a_swap(cluster, stage)
    stalled.held.clear()
    stalled.lift()
    cluster.server.delete(NODE, "n")
    cluster.settle(node("other", cpu=2), seconds=40)
    assert (cluster.placed()["executor-0"], rest_cores(cluster)) == ("other", len(cluster.placed()))


@SWAP_STAGES
@pytest.mark.parametrize("lands", [True, False], ids=["the last write lands", "it is lost"])
def test_a_swap_is_finished_after_a_restart(cluster, stage, lands):
    stalled = stall_a_swap(cluster, stage)
    cluster.stop()
    if not lands:
        stalled.held.clear()
    stalled.lift()
    cluster.run(1)
    cluster.restart()
    cluster.settle()
    assert (running(cluster), len(cluster.placeholders())) == ({"driver": 1, "executor": 1}, 1)
    assert rest_cores(cluster) == 3


def test_hearing_twice_of_a_placeholders_deletion_frees_its_room_once(cluster):
    cluster.settle(node("n", cpu=3), driver())
    before = cluster.placeholders()
    stalled = cluster.inject(binding("executor-0"), hold=True)
    cluster.settle(*executors(1), *job("rival"))
    [gone] = [each for each in before if each.uid not in uids(cluster.placeholders())]
    # The network would object to a deletion that it has already delivered.
    cluster.engine.handle(Deleted(POD, gone), cluster.timeline.now_s)
    cluster.settle()
    stalled.lift()
    cluster.settle()
    assert (running(cluster), holding(cluster)) == ({"driver": 1, "executor": 1}, {"spark": 1})
