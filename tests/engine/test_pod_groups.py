"""The members of a PodGroup are placed together or not at all, without placeholders, and its status follows."""

from itertools import groupby

import pytest

from moorage.engine.commands import Bind, Patch
from moorage.engine.events import Outcome, Unavailable
from moorage.model.kinds import KINDS
from tests.engine.observing import reasons, rest_cores, running
from tests.engine.staging import DIALECTS, GPU, gang
from tests.gang_manifests import group_pods, pod_group
from tests.manifests import HOSTNAME, REQUIRED, claim, local_volume, node, storage_class
from tests.queue_files import document, job, queue
from tests.simulation.network import binding, creation

BOTH = pytest.mark.parametrize("volcano", [False, True], ids=["coscheduling", "volcano"])


def kind_of(volcano):
    api_version = pod_group("any", 1, volcano=volcano)["apiVersion"]
    return next(kind for kind in KINDS.values() if kind.api_version == api_version)


def group_status(cluster, volcano):
    return cluster.server.objects[kind_of(volcano)]["default/job"].manifest.get("status", {})


@BOTH
def test_no_member_is_bound_until_all_fit(cluster, volcano):
    pods = group_pods("job", 3, volcano=volcano)
    cluster.settle(node("a", cpu=2), pod_group("job", 3, volcano=volcano), *pods)
    assert (reasons(cluster, pods), rest_cores(cluster)) == ({"Unschedulable": 3}, 0)
    cluster.settle(node("b", cpu=1), seconds=0.2)
    assert (running(cluster), list(filter(creation, cluster.requests))) == ({"job": 3}, [])


@BOTH
@pytest.mark.parametrize("late", [0, -1], ids=["the group", "a member"])
def test_members_wait_and_buy_no_nodes_until_the_group_and_enough_of_them_exist(cluster, volcano, late):
    objects = [pod_group("job", 3, volcano=volcano), *group_pods("job", 3, volcano=volcano)]
    last = objects.pop(late)
    cluster.settle(node("n"), *objects)
    assert reasons(cluster, objects[-2:]) == {"SchedulingSkipped": 2}
    assert "job" in cluster.pod("job-0").condition.message
    cluster.settle(last)
    assert running(cluster) == {"job": 3}


def test_a_group_is_looked_for_in_its_pods_own_namespace_and_dialect(cluster):
    cluster.settle(node("n"), pod_group("job", 1, namespace="other"), pod_group("job", 1, volcano=True))
    cluster.settle(*group_pods("job", 1))
    assert running(cluster) == {}


def test_a_gated_member_does_not_count_until_it_is_let_go(cluster):
    gated = group_pods("job", 2, schedulingGates=[{"name": "hold"}])[1]
    cluster.settle(node("n"), pod_group("job", 2), *group_pods("job", 1), gated)
    assert running(cluster) == {}
    cluster.change_pod("job-1", {"spec": {"schedulingGates": None}})
    cluster.settle()
    assert running(cluster) == {"job": 2}


@pytest.mark.parametrize(("minimum", "started"), [(0, 3), (2, 3), (3, 3), (4, 0)])
def test_members_beyond_the_minimum_run_as_room_allows(cluster, minimum, started):
    cluster.settle(node("n", cpu=3), pod_group("job", minimum), *group_pods("job", 5))
    assert running(cluster)["job"] == started


def test_a_member_that_fits_nowhere_does_not_stop_a_group_that_has_enough_without_it(cluster):
    cluster.settle(node("n"), pod_group("job", 2), *group_pods("job", 1, cpu=9), *group_pods("job", 3)[1:])
    assert list(cluster.placed()) == ["job-1", "job-2"]


def test_lowering_the_minimum_lets_a_waiting_group_start(cluster):
    cluster.settle(node("n", cpu=2), pod_group("job", 3), *group_pods("job", 3))
    cluster.server.patch(kind_of(volcano=False), "default/job", {"spec": {"minMember": 2}})
    cluster.settle()
    assert running(cluster) == {"job": 2}


def test_each_role_must_reach_its_own_minimum(cluster):
    group = pod_group("job", 3, volcano=True, minTaskMember={"server": 1, "worker": 2})
    cluster.settle(node("n", cpu=3), group, *group_pods("job", 4, volcano=True, role="worker"))
    assert running(cluster) == {}
    cluster.settle(*group_pods("job", 1, volcano=True, role="server"))
    assert sorted(cluster.placed()) == ["job-server-0", "job-worker-0", "job-worker-1"]


@pytest.mark.usefixtures("_either_watch")
def test_a_member_that_has_succeeded_still_fills_its_role(cluster):
    group = pod_group("job", 3, volcano=True, minTaskMember={"chief": 1})
    workers = group_pods("job", 3, volcano=True, role="worker")
    cluster.settle(node("n"), group, *group_pods("job", 1, volcano=True, role="chief"), *workers[:2])
    cluster.finish("job-chief-0")
    cluster.finish("job-worker-0", "Failed")
    cluster.settle(workers[2])
    assert list(cluster.placed()) == ["job-worker-1", "job-worker-2"]


def test_an_elastic_volcano_job_starts_with_its_min_available(cluster):
    group = pod_group("job", 2, volcano=True, minTaskMember={"worker": 6})
    cluster.settle(node("n", cpu=4), group, *group_pods("job", 6, volcano=True, role="worker"))
    assert running(cluster) == {"job": 4}


def test_a_spare_that_is_too_large_for_the_quota_does_not_hold_back_the_others(cluster):
    cluster.set_queues(document(queue("team", maximum={"vcore": 4})))
    pods = *group_pods("job", 2, "root.team", role="a", cpu=2), *group_pods("job", 1, "root.team", role="b", cpu=3)
    cluster.settle(node("n", cpu=12), pod_group("job", 2), *pods)
    assert sorted(cluster.placed()) == ["job-a-0", "job-a-1"]


def test_a_small_member_does_not_take_the_only_node_that_a_large_one_fits(cluster):
    pods = *group_pods("job", 1, role="launcher"), *group_pods("job", 1, role="worker", cpu=4, requests={GPU: 1})
    cluster.settle(node("a", resources={GPU: 1}), node("b", cpu=1), pod_group("job", 2), *pods)
    assert cluster.placed() == {"job-launcher-0": "b", "job-worker-0": "a"}


def test_members_count_against_each_others_rules(cluster):
    term = {"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"applicationId": "job"}}}
    pods = group_pods("job", 3, affinity={"podAntiAffinity": {REQUIRED: [term]}})
    cluster.settle(node("a"), node("b"), pod_group("job", 3), *pods)
    assert running(cluster) == {}
    cluster.settle(node("c"))
    assert sorted(cluster.placed().values()) == ["a", "b", "c"]


def test_no_volume_is_claimed_until_there_is_one_for_every_member(cluster):
    pods = [group_pods("job", 2, claims=[f"c{number}"])[number] for number in range(2)]
    cluster.settle(node("n"), storage_class(), local_volume("v0", "n"), claim("c0"), claim("c1"))
    cluster.settle(pod_group("job", 2), *pods)
    assert (running(cluster), cluster.claim("c0").bound, cluster.claim("c1").bound) == ({}, False, False)
    cluster.settle(local_volume("v1", "n"))
    assert running(cluster) == {"job": 2}


def test_groups_that_share_an_application_start_separately(cluster):
    huge, small = group_pods("huge", 2, app="shared", cpu=3), group_pods("small", 2, app="shared")
    cluster.settle(node("n"), pod_group("huge", 2), pod_group("small", 2), *huge, *small)
    assert running(cluster) == {"small": 2}


def test_a_group_that_quota_would_not_admit_whole_starts_no_member_and_buys_no_nodes(cluster):
    cluster.set_queues(document(queue("default", maximum={"vcore": 3})))
    cluster.settle(node("a", cpu=2), *job("old"))
    pods = group_pods("job", 3)
    cluster.settle(pod_group("job", 3), *pods)
    assert reasons(cluster, pods) == {"SchedulingSkipped": 3}
    assert "root.default" in cluster.pod("job-0").condition.message
    cluster.finish("old-0")
    cluster.settle()
    assert reasons(cluster, pods) == {"Unschedulable": 3}


def test_a_member_whose_binding_is_refused_still_joins_the_others(cluster):
    cluster.inject(binding("job-1"), answer=Outcome.REFUSED, times=1)
    cluster.settle(node("n", cpu=2), pod_group("job", 2), *group_pods("job", 2), *job("rival"), seconds=40)
    assert running(cluster) == {"job": 2}


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("answer", [Outcome.REFUSED, Outcome.UNKNOWN])
def test_a_gang_that_cannot_bind_lets_go_and_starts_whole_once_it_can(cluster, dialect, answer):
    faults = [cluster.inject(binding(f"job-{number}"), answer=answer) for number in range(3)]
    cluster.settle(node("n", cpu=3), *gang(dialect, "job", 3), seconds=0.5)
    cluster.settle(*job("sound", cpu=3), seconds=15)
    assert running(cluster) == {"sound": 1}
    for fault in faults:
        fault.lift()
    cluster.finish("sound-0")
    cluster.settle(seconds=15)
    assert running(cluster) == {"job": 3}


def test_a_member_that_cannot_bind_keeps_its_room_while_another_runs(cluster):
    refusal = cluster.inject(binding("job-1"), answer=Outcome.REFUSED)
    cluster.settle(node("n", cpu=2), pod_group("job", 2), *group_pods("job", 2), *job("rival"), seconds=120)
    refusal.lift()
    cluster.settle(seconds=15)
    assert running(cluster) == {"job": 2}


def test_a_group_that_a_restart_left_half_bound_is_completed_before_older_pods_are_served(cluster):
    cluster.stop()
    cluster.settle(node("n", cpu=3), *job("older", count=2))
    cluster.create(pod_group("job", 3), *group_pods("job", 1, nodeName="n"), *group_pods("job", 3)[1:])
    cluster.restart()
    cluster.settle()
    assert running(cluster) == {"job": 3}


@pytest.mark.parametrize("ended", ["just now", "before a restart", "during downtime"])
@pytest.mark.usefixtures("_either_watch")
def test_a_replacement_runs_alone_since_running_and_succeeded_members_count(cluster, ended):
    cluster.settle(node("n"), pod_group("job", 3), *group_pods("job", 3))
    if ended == "during downtime":
        cluster.stop()
    cluster.finish("job-0")
    cluster.finish("job-1", "Failed")
    if ended != "just now":
        cluster.settle()
        cluster.restart()
    cluster.settle(group_pods("job", 4)[3])
    assert list(cluster.placed()) == ["job-2", "job-3"]


@pytest.mark.usefixtures("_either_watch")
def test_a_group_whose_members_have_all_failed_must_fit_whole_again(cluster):
    cluster.settle(node("n", cpu=2), pod_group("job", 2), *group_pods("job", 2))
    cluster.finish("job-0", "Failed")
    cluster.finish("job-1", "Failed")
    cluster.settle(*job("other"))
    cluster.settle(*group_pods("job", 4)[2:])
    assert running(cluster) == {"other": 1}


@BOTH
def test_the_groups_own_timeout_and_queue_are_ignored(cluster, volcano):
    group = pod_group("job", 2, volcano=volcano, **({"queue": "nowhere"} if volcano else {"scheduleTimeoutSeconds": 5}))
    cluster.settle(node("a", cpu=1), group, *group_pods("job", 2, volcano=volcano), seconds=100)
    assert running(cluster) == {}
    cluster.settle(node("b"))
    assert rest_cores(cluster, "root.default") == 2


@BOTH
def test_without_the_api_members_run_as_ordinary_pods(cluster, volcano):
    cluster.scheduler.receive(Unavailable(kind_of(volcano), "not served"))
    cluster.settle(node("n", cpu=2), *group_pods("job", 3, volcano=volcano))
    assert running(cluster) == {"job": 2}


@BOTH
def test_a_group_whose_api_has_only_just_been_installed_is_not_started_in_part(cluster, volcano):
    cluster.scheduler.receive(Unavailable(kind_of(volcano), "not served"))
    cluster.scheduler.lagging.add(kind_of(volcano))
    cluster.settle(node("n", cpu=2), pod_group("job", 3, volcano=volcano), *group_pods("job", 3, volcano=volcano))
    assert not any(isinstance(request, Bind) for request in cluster.requests)


def test_without_any_quota_min_resources_keeps_room_in_the_cluster(cluster):
    cluster.settle(node("n"), pod_group("job", 1, minResources={"cpu": "3"}), *group_pods("job", 1))
    cluster.settle(*job("rival", count=4))
    assert running(cluster) == {"job": 1, "rival": 1}
    assert "minResources" in cluster.pod("rival-1").condition.message
    cluster.settle(*group_pods("job", 3)[1:])
    assert running(cluster) == {"job": 3, "rival": 1}
    cluster.finish("job-2")
    cluster.settle()
    assert running(cluster) == {"job": 2, "rival": 2}


def test_min_resources_beyond_the_clusters_size_keep_nobody_out(cluster):
    cluster.settle(node("n"), pod_group("job", 1, minResources={"cpu": "1e9"}), *group_pods("job", 1))
    cluster.settle(*job("rival", count=4))
    assert running(cluster) == {"job": 1, "rival": 3}


def hold_quota_for_a_driver(cluster, volcano=False):
    cluster.set_queues(document(queue("default", maximum={"vcore": 4})))
    group = pod_group("job", 1, volcano=volcano, minResources={"cpu": "3"})
    cluster.settle(node("n", cpu=16), group, *group_pods("job", 1, volcano=volcano))
    cluster.settle(*job("rival", count=4, priority=9))


@BOTH
@pytest.mark.parametrize("restarts", [False, True], ids=["at once", "after a restart"])
def test_min_resources_holds_quota_for_members_that_do_not_exist_yet(cluster, volcano, restarts):
    hold_quota_for_a_driver(cluster, volcano)
    if restarts:
        cluster.restart()
        cluster.settle()
    assert (running(cluster), rest_cores(cluster)) == ({"job": 1, "rival": 1}, 2)
    assert cluster.pod("rival-1").condition.reason == "SchedulingSkipped"
    cluster.settle(*group_pods("job", 3, volcano=volcano)[1:])
    assert running(cluster) == {"job": 3, "rival": 1}


def test_held_quota_is_let_go_with_the_groups_last_pod(cluster):
    hold_quota_for_a_driver(cluster)
    cluster.finish("job-0")
    cluster.settle()
    assert running(cluster) == {"rival": 4}


def test_quota_is_held_no_longer_once_the_group_has_used_that_much(cluster):
    hold_quota_for_a_driver(cluster)
    cluster.settle(*group_pods("job", 3)[1:])
    cluster.finish("job-2")
    cluster.settle()
    assert running(cluster) == {"job": 2, "rival": 2}


def test_drivers_start_only_while_quota_is_left_for_their_executors(cluster):
    cluster.set_queues(document(queue("default", maximum={"vcore": 4})))
    cluster.settle(node("n", cpu=16))
    for name in ("first", "second"):
        cluster.create(pod_group(name, 1, minResources={"cpu": "3"}), *group_pods(name, 1))
    cluster.settle()
    assert (running(cluster), cluster.pod("second-0").condition.reason) == ({"first": 1}, "SchedulingSkipped")
    cluster.finish("first-0")
    cluster.settle()
    assert running(cluster) == {"second": 1}


@pytest.mark.parametrize(
    ("volcano", "waiting", "done"),
    [(False, ("Pending", "Scheduling"), "Finished"), (True, ("Pending", "Inqueue"), "Completed")],
    ids=["coscheduling", "volcano"],
)
@pytest.mark.usefixtures("_either_watch")
def test_the_status_follows_the_members(cluster, volcano, waiting, done):
    def figures():
        shown = group_status(cluster, volcano)
        return shown["phase"], *(shown.get(field, 0) for field in ("running", "succeeded", "failed"))

    cluster.settle(pod_group("job", 2, volcano=volcano), *group_pods("job", 3, volcano=volcano), seconds=5)
    assert figures()[0] in waiting
    cluster.settle(node("n"))
    for number in range(3):
        cluster.change_pod(f"job-{number}", {"status": {"phase": "Running"}})
    cluster.settle()
    assert figures() == ("Running", 3, 0, 0)
    cluster.finish("job-0")
    cluster.settle()
    assert figures() == ("Running", 2, 1, 0)
    cluster.finish("job-1")
    cluster.finish("job-2")
    cluster.settle()
    assert figures() == (done, 0, 3, 0)


def phases_written(cluster):
    phases = (each.changes["status"]["phase"] for each in cluster.requests if isinstance(each, Patch))
    return [phase for phase, _ in groupby(phases)]


@pytest.mark.usefixtures("_either_watch")
def test_a_volcano_job_is_not_called_unknown_when_its_members_end_or_are_replaced(cluster):
    pods = group_pods("job", 4, volcano=True)
    cluster.settle(node("n"), pod_group("job", 3, volcano=True), *pods[:3])
    cluster.requests.clear()
    cluster.finish("job-0", "Failed")
    cluster.settle(seconds=20)
    cluster.settle(pods[3])
    for number in (1, 2, 3):
        cluster.finish(f"job-{number}")
        cluster.settle(seconds=20)
    assert phases_written(cluster) == ["Running", "Completed"]


def test_a_volcano_job_is_called_unknown_once_while_a_member_that_it_needs_has_no_node(cluster):
    cluster.settle(node("n", cpu=2), pod_group("job", 2, volcano=True), *group_pods("job", 2, volcano=True))
    cluster.finish("job-0", "Failed")
    cluster.settle()
    cluster.requests.clear()
    cluster.settle(group_pods("job", 3, volcano=True, cpu=2)[2], seconds=10)
    cluster.restart()
    cluster.settle(seconds=10)
    cluster.settle(node("more"))
    assert phases_written(cluster) == ["Unknown", "Running"]


def test_a_volcano_group_without_pods_is_told_that_they_may_be_created(cluster):
    cluster.settle(pod_group("job", 2, volcano=True), seconds=5)
    assert group_status(cluster, volcano=True)["phase"] == "Inqueue"


def test_a_volcano_groups_conditions_say_whether_it_fits(cluster):
    def true_conditions():
        conditions = group_status(cluster, volcano=True)["conditions"]
        return {each["type"]: each.get("reason") for each in conditions if each["status"] == "True"}

    cluster.settle(node("a", cpu=1), pod_group("job", 2, volcano=True), *group_pods("job", 2, volcano=True))
    assert true_conditions() == {"Unschedulable": "NotEnoughResources"}
    cluster.settle(node("b"))
    assert list(true_conditions()) == ["Scheduled"]


@BOTH
def test_a_status_that_cannot_be_written_delays_no_member_and_is_written_once_it_can_be(cluster, volcano):
    refusal = cluster.inject(lambda request: isinstance(request, Patch), answer=Outcome.UNKNOWN)
    cluster.settle(node("n"), pod_group("job", 2, volcano=volcano), *group_pods("job", 2, volcano=volcano))
    assert (running(cluster), group_status(cluster, volcano)) == ({"job": 2}, {})
    refusal.lift()
    cluster.settle(seconds=60)
    assert group_status(cluster, volcano)["phase"]
    cluster.requests.clear()
    cluster.restart()
    cluster.settle(seconds=60)
    assert cluster.requests == []
