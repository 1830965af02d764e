"""From the choice of a victim to the start of its preemptor, whatever happens in between."""

import pytest

from moorage.engine.events import Outcome
from moorage.model.kinds import NODE, POD
from tests.engine.observing import evicted, nominated, rest_cores, running, status
from tests.engine.staging import LINGER, impatient, only_on, owed, tenant, tenants
from tests.gang_manifests import ALLOW_PREEMPTION
from tests.manifests import daemon_pod, node
from tests.queue_files import identity
from tests.simulation.network import binding, deletion


@pytest.fixture(autouse=True)
def _full_node(cluster):
    """Four pods that are slow to terminate fill `n`. The youngest is `old-victim`."""
    cluster.set_queues(impatient())
    cluster.settle(node("n"), *tenants("old", 3, on="n", annotations=LINGER))
    cluster.settle(tenant("old-victim", on="n", annotations=LINGER, terminationGracePeriodSeconds=30))


def preempt(cluster, **options):
    cluster.settle(tenant("new", "root.a", **options))


def let_victims_go(cluster):
    for name in cluster.terminating():
        cluster.delete(name)
    cluster.settle()


def preempting(cluster):
    return rest_cores(cluster, "root.b", "preemptingResource")


def add_a_worse_node(cluster):
    unwilling = tenant("old-unwilling", on="worse", annotations={ALLOW_PREEMPTION: "false"})
    cluster.settle(node("worse", cpu=1), unwilling)


def test_a_victim_is_told_for_whom_and_why_and_the_preemptor_shows_its_node(cluster):
    preempt(cluster)
    [condition] = [each for each in status(cluster, "old-victim")["conditions"] if each["type"] == "DisruptionTarget"]
    assert (condition["status"], condition["reason"]) == ("True", "PreemptionByScheduler")
    assert condition["lastTransitionTime"]
    [note] = [each.note for each in cluster.events if each.subject.name == "old-victim" and "reempt" in each.note]
    assert all(word in note for word in ("new", "root.a", "guarantee"))
    assert (cluster.terminating(), nominated(cluster, "new")) == (["old-victim"], "n")


def test_a_victim_stays_on_the_books_until_it_is_gone(cluster):
    preempt(cluster)
    assert (running(cluster), rest_cores(cluster, "root.b"), preempting(cluster)) == ({"old": 4}, 4, 1)
    let_victims_go(cluster)
    assert (running(cluster), rest_cores(cluster, "root.b"), preempting(cluster)) == ({"old": 3, "new": 1}, 3, 0)


def test_slow_victims_are_taken_once_for_each_need_and_their_room_goes_to_the_preemptors(cluster):
    preempt(cluster)
    cluster.settle(*tenants("replacement", 2, priority=9), tenant("second", "root.a"), seconds=55)
    assert (len(evicted(cluster)), preempting(cluster), running(cluster)) == (2, 2, {"old": 4})
    let_victims_go(cluster)
    assert running(cluster) == {"old": 2, "new": 1, "second": 1}


def test_the_room_of_the_first_victim_is_kept_until_the_last_has_gone(cluster):
    preempt(cluster, cpu=2)
    cluster.delete("old-victim")
    cluster.settle(tenant("small", priority=9), seconds=20)
    assert (running(cluster), len(evicted(cluster))) == ({"old": 3}, 2)
    let_victims_go(cluster)
    assert running(cluster) == {"old": 2, "new": 1}


def test_a_pod_that_is_terminating_anyway_is_counted_on_before_anyone_is_evicted(cluster):
    cluster.change_pod("old-1", {"metadata": {"deletionTimestamp": "2027-01-15T08:00:36Z"}})
    preempt(cluster)
    cluster.settle(seconds=20)
    assert evicted(cluster) == []
    cluster.delete("old-1")
    cluster.settle()
    assert running(cluster) == {"old": 3, "new": 1}


def test_victims_that_are_still_terminating_count_towards_their_queues_guarantee_no_longer(cluster):
    cluster.set_queues(impatient(owed("a", 4), owed("b", 3)))
    preempt(cluster)
    cluster.settle(tenant("second", "root.a"), seconds=20)
    assert evicted(cluster) == ["old-victim"]


def test_a_pod_that_takes_a_victims_name_survives_its_late_deletion(cluster):
    slow = cluster.inject(deletion(), hold=True)
    preempt(cluster)
    cluster.delete("old-victim")
    cluster.settle(tenant("old-victim", cpu=None))
    slow.lift()
    cluster.settle(seconds=20)
    assert (running(cluster), cluster.terminating(), preempting(cluster)) == ({"old": 4, "new": 1}, [], 0)


@pytest.mark.parametrize("ending", ["deleted", "placed elsewhere"])
def test_a_preemptor_that_no_longer_needs_its_node_lets_go_of_it_at_once(cluster, ending):
    preempt(cluster, cpu=2)
    cluster.delete("old-victim")
    cluster.settle(tenant("small", **only_on("n")))
    cluster.delete("new") if ending == "deleted" else cluster.create(node("other", cpu=2))
    cluster.settle(seconds=1)
    assert (cluster.placed()["small"], cluster.placed().get("new")) == ("n", None if ending == "deleted" else "other")


@pytest.mark.parametrize("change", ["deleted", "cordoned"])
def test_a_preemptor_whose_node_is_lost_withdraws_its_nomination_so_that_autoscalers_see_it(cluster, change):
    preempt(cluster)
    if change == "deleted":
        cluster.server.delete(NODE, "n")
    else:
        cluster.server.patch(NODE, "n", {"spec": {"unschedulable": True}})
    cluster.settle(seconds=20)
    assert (nominated(cluster, "new"), cluster.pod("new").condition.reason) == (None, "Unschedulable")


def test_a_minute_after_its_victim_should_have_gone_the_preemptor_tries_elsewhere(cluster):
    for number in range(3):
        cluster.delete(f"old-{number}")
    cluster.settle(tenant("fixture", on="n", cpu=3, priority=9))
    add_a_worse_node(cluster)
    preempt(cluster)
    cluster.settle(seconds=85)
    assert evicted(cluster) == ["old-victim"]
    cluster.settle(seconds=20)
    assert (cluster.placed()["new"], rest_cores(cluster, "root.b")) == ("worse", 4)


@pytest.mark.parametrize(
    "how", [{"answer": Outcome.UNKNOWN}, {"answer": Outcome.DEFERRED}, {"lose_reply": True}], ids=str
)
def test_a_deletion_that_fails_at_first_costs_no_second_victim(cluster, how):
    cluster.inject(deletion(), times=2, **how)
    preempt(cluster)
    cluster.settle(seconds=30)
    let_victims_go(cluster)
    assert (evicted(cluster), running(cluster)) == (["old-victim"], {"old": 3, "new": 1})


def test_a_victim_that_cannot_be_deleted_is_given_up_for_another_after_a_minute(cluster):
    refusal = cluster.inject(deletion("old-victim"), answer=Outcome.REFUSED)
    preempt(cluster)
    cluster.settle(seconds=80)
    let_victims_go(cluster)
    assert (running(cluster), "old-victim" in cluster.placed()) == ({"old": 3, "new": 1}, True)
    assert (preempting(cluster), refusal.hits < 30) == (0, True)


def test_a_preemptor_whose_binding_fails_once_needs_no_second_victim(cluster):
    cluster.inject(binding("new"), answer=Outcome.UNKNOWN, times=1)
    preempt(cluster)
    cluster.settle(tenant("replacement"))
    let_victims_go(cluster)
    cluster.settle(seconds=40)
    assert (evicted(cluster), running(cluster)) == (["old-victim"], {"old": 3, "new": 1})


def test_a_pod_whose_freed_room_was_taken_by_another_scheduler_preempts_again(cluster):
    preempt(cluster)
    cluster.create(tenant("foreign", on="n", schedulerName="default-scheduler"))
    let_victims_go(cluster)
    cluster.settle(seconds=20)
    let_victims_go(cluster)
    assert running(cluster) == {"old": 2, "foreign": 1, "new": 1}


@pytest.mark.parametrize("gone", ["during the downtime", "afterwards"])
def test_after_a_restart_the_preemptor_still_gets_its_room_and_takes_no_other_victim(cluster, gone):
    preempt(cluster)
    cluster.settle(tenant("replacement", priority=9))
    cluster.stop()
    if gone == "during the downtime":
        let_victims_go(cluster)
    cluster.restart()
    cluster.settle(seconds=20)
    let_victims_go(cluster)
    assert (evicted(cluster), running(cluster)) == (["old-victim"], {"old": 3, "new": 1})


@pytest.mark.parametrize("named", ["n", "gone"])
def test_a_nomination_that_nothing_backs_is_cleared_after_a_restart(cluster, named):
    cluster.stop()
    cluster.create(tenant("stale") | {"status": {"nominatedNodeName": named}})
    cluster.restart()
    cluster.settle()
    assert (nominated(cluster, "stale"), evicted(cluster)) == (None, [])


def test_a_lagging_watch_costs_no_second_victim(cluster):
    cluster.settle(tenant("new", "root.a"), seconds=0.1)
    cluster.scheduler.lagging.add(POD)
    cluster.settle(seconds=40)
    let_victims_go(cluster)
    cluster.scheduler.resume(POD)
    cluster.settle()
    assert (evicted(cluster), running(cluster)) == (["old-victim"], {"old": 3, "new": 1})


def test_a_daemon_pod_that_waits_for_its_victim_buys_no_node(cluster):
    cluster.settle(daemon_pod("agent", "n", annotations=identity("root.b")))
    assert (nominated(cluster, "agent"), cluster.pod("agent").condition.reason) == ("n", "SchedulingSkipped")
