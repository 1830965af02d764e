"""Each of a Volcano PodGroup's subgroups starts whole, and the group starts with enough of them."""

from collections import Counter

import pytest

from moorage.model.kinds import POD_GROUPS
from moorage.model.pod_groups import Dialect
from tests.engine.observing import evicted, reasons
from tests.engine.staging import impatient, tenant
from tests.gang_manifests import group_pods, pod_group, subgroup_pods, subgroup_policy
from tests.manifests import node
from tests.queue_files import document, queue

VOLCANO = POD_GROUPS[Dialect.VOLCANO]


def group(size, needed, min_member=None, **spec):
    policies = [subgroup_policy("worker", size, needed)]
    return pod_group("job", min_member or size * needed, volcano=True, subGroupPolicy=policies, **spec)


def workers(count, size, queue_name=""):
    return [each for index in range(count) for each in subgroup_pods("job", index, size, queue_name)]


def started(cluster):
    return Counter(name.split("-")[1] for name in cluster.placed() if name.startswith("job"))


@pytest.mark.parametrize(("cores", "subgroups"), [(5, 0), (6, 2), (8, 2), (40, 12)])
@pytest.mark.parametrize("group_is_late", [False, True])
def test_as_many_whole_subgroups_start_as_fit_and_the_lowest_come_first(cluster, cores, subgroups, group_is_late):
    first, second = [group(3, 2, minTaskMember={"worker": 6})], workers(12, 3)
    cluster.settle(node("n", cpu=cores), *(second if group_is_late else first))
    cluster.settle(*(first if group_is_late else second))
    assert started(cluster) == {f"worker{index}": 3 for index in range(subgroups)}


def test_min_sub_groups_holds_although_min_member_is_met(cluster):
    cluster.settle(node("n", cpu=8), group(2, 2, min_member=1), *workers(1, 2), *subgroup_pods("job", 1, 1))
    assert started(cluster) == {}
    cluster.settle(*subgroup_pods("job", 2, 2))
    assert started(cluster) == {"worker0": 2, "worker2": 2}
    assert "other pods of subgroup worker/1 of PodGroup job" in cluster.pod("job-worker1-0").condition.message


def test_min_member_is_made_up_of_whole_subgroups(cluster):
    cluster.settle(node("a", cpu=3), group(2, 0, min_member=3), *workers(3, 2))
    assert started(cluster) == {}
    cluster.settle(node("b", cpu=2))
    assert started(cluster) == {"worker0": 2, "worker1": 2}


def test_no_subgroup_starts_without_the_chief_that_the_group_needs(cluster):
    chief = group_pods("job", 1, volcano=True, role="chief", cpu=8)
    cluster.settle(
        node("a"), group(2, 1, min_member=3, minTaskMember={"chief": 1, "worker": 2}), *chief, *workers(2, 2)
    )
    assert started(cluster) == {}
    cluster.settle(node("b", cpu=8))
    assert started(cluster) == {"chief": 1, "worker0": 2, "worker1": 2}


def test_tasks_outside_the_subgroups_do_not_stand_in_for_them(cluster):
    cluster.settle(node("n"), group(2, 1, minTaskMember={"chief": 2}))
    cluster.settle(*group_pods("job", 2, volcano=True, role="chief"))
    assert started(cluster) == {}


def test_each_policy_has_its_own_minimum(cluster):
    policies = [subgroup_policy("prefill", 2, 1), subgroup_policy("decode", 3, 1)]
    pods = [each for index in range(2) for each in subgroup_pods("job", index, 2, task="prefill")]
    cluster.settle(node("n", cpu=6), pod_group("job", 1, volcano=True, subGroupPolicy=policies), *pods)
    assert started(cluster) == {}
    cluster.settle(*subgroup_pods("job", 0, 3, task="decode"))
    assert started(cluster) == {"prefill0": 2, "decode0": 3}


def test_quota_admits_whole_subgroups_and_only_those_bring_nodes(cluster):
    cluster.set_queues(document(queue("default", maximum={"vcore": 5})))
    cluster.settle(node("n", cpu=2), group(2, 1), *(pods := workers(4, 2)), seconds=10)
    assert reasons(cluster, pods) == {"Unschedulable": 2, "SchedulingSkipped": 4}


def test_min_resources_do_not_keep_a_groups_own_subgroups_out(cluster):
    cluster.set_queues(document(queue("default", maximum={"vcore": 4})))
    cluster.settle(node("n"), group(2, 1, minResources={"cpu": "4"}), *workers(2, 2))
    assert started(cluster) == {"worker0": 2, "worker1": 2}


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("index", [0, 1], ids=["needed", "spare"])
@pytest.mark.usefixtures("_either_watch")
def test_a_retry_starts_although_the_rest_of_its_subgroup_has_succeeded(cluster, index, restarts):
    cluster.settle(node("n"), group(2, 1), *workers(2, 2))
    cluster.finish(f"job-worker{index}-0")
    cluster.finish(f"job-worker{index}-1", "Failed")
    cluster.settle()
    if restarts:
        cluster.restart()
    cluster.settle(subgroup_pods("job", index, 3)[2], seconds=10)
    assert started(cluster) == {f"worker{index}": 1, f"worker{1 - index}": 2}


def test_members_that_have_succeeded_excuse_no_part_of_a_waiting_subgroup(cluster):
    cluster.settle(node("n", cpu=2), group(2, 1), *workers(2, 2))
    cluster.finish("job-worker0-0")
    cluster.settle()
    assert started(cluster) == {"worker0": 1}
    cluster.finish("job-worker0-1")
    cluster.settle()
    assert started(cluster) == {"worker1": 2}


def test_a_retry_does_not_start_without_a_subgroup_that_the_group_still_needs(cluster):
    cluster.settle(node("a"), group(2, 2), *workers(2, 2))
    for name, phase in (("0-0", "Succeeded"), ("0-1", "Failed"), ("1-0", "Failed"), ("1-1", "Failed")):
        cluster.finish(f"job-worker{name}", phase)
    cluster.settle(tenant("other-0", "", cpu=2))
    cluster.settle(subgroup_pods("job", 0, 3)[2], *subgroup_pods("job", 1, 4)[2:], seconds=10)
    assert started(cluster) == {}
    cluster.settle(node("b", cpu=1))
    assert started(cluster) == {"worker0": 1, "worker1": 2}


def test_the_status_counts_every_subgroup(cluster):
    cluster.settle(node("n", cpu=8), group(2, 1), *workers(3, 2))
    cluster.finish("job-worker2-0")
    cluster.settle()
    progress = cluster.get(VOLCANO, "default/job").progress
    assert (progress.stage.name, progress.running, progress.succeeded) == ("RUNNING", 5, 1)


def test_without_its_policy_the_waiting_pods_of_a_group_start_singly(cluster):
    cluster.settle(node("n", cpu=3), group(2, 1), *workers(2, 2))
    cluster.server.patch(VOLCANO, "default/job", {"spec": {"subGroupPolicy": None}})
    cluster.settle()
    assert started(cluster) == {"worker0": 2, "worker1": 1}


def test_preemption_takes_a_spare_subgroup_whole_and_spares_the_rest(cluster):
    cluster.set_queues(impatient())
    cluster.settle(node("n"), group(2, 1), *workers(2, 2, "root.b"))
    cluster.settle(tenant("owed-0", "root.a"), seconds=10)
    assert sorted(evicted(cluster)) == ["job-worker1-0", "job-worker1-1"]


def test_spare_subgroups_go_with_the_members_that_the_group_needs(cluster):
    cluster.set_queues(impatient())
    chief = group_pods("job", 1, "root.b", volcano=True, role="chief", nodeSelector={"pool": "a"})
    cluster.settle(node("a", cpu=1, labels={"pool": "a"}), node("b"))
    cluster.settle(group(2, 1, min_member=3, minTaskMember={"chief": 1}), *chief, *workers(2, 2, "root.b"))
    cluster.settle(tenant("owed-0", "root.a", nodeSelector={"pool": "a"}), seconds=10)
    assert (len(evicted(cluster)), list(cluster.placed())) == (5, ["owed-0"])


def test_a_spare_subgroup_preempts_for_all_its_pods(cluster):
    cluster.set_queues(impatient())
    cluster.settle(node("n"), tenant("x-0"), tenant("y-0"))
    cluster.settle(group(2, 1), *workers(2, 2, "root.a"), seconds=10)
    assert started(cluster) == {"worker0": 2, "worker1": 2}
