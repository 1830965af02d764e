"""Kubernetes' own gangs, in the shape of each release."""

import pytest

from moorage.engine.commands import Patch
from moorage.engine.events import Unavailable
from moorage.model.kinds import GROUP_KINDS, kind_of
from moorage.model.pod_groups import Dialect
from tests.engine.observing import evicted, notes, reasons, running
from tests.engine.staging import impatient, tenant
from tests.gang_manifests import native_group, native_pods, native_workload
from tests.manifests import node
from tests.queue_files import job

CONDITIONS = {"v1alpha2": "PodGroupScheduled"} | dict.fromkeys(("v1alpha3", "v1beta1"), "PodGroupInitiallyScheduled")
POD_GROUPS = pytest.mark.parametrize("version", CONDITIONS)
ALL = pytest.mark.parametrize("version", ["v1alpha1", *CONDITIONS])


def gang(version, minimum, count, queue_name="", **options):
    if version == "v1alpha1":
        return native_workload("job", workers=minimum), *native_pods("job", count, queue_name, entry="workers")
    return native_group("job", minimum, version, **options), *native_pods("job", count, queue_name)


def kind(version):
    return kind_of(f"scheduling.k8s.io/{version}", "PodGroup")


def conditions(cluster, version):
    status = cluster.server.objects[kind(version)]["default/job"].manifest["status"]
    return {each["type"]: (each["status"], each["reason"], each["message"]) for each in status["conditions"]}


@ALL
def test_members_wait_for_their_group_and_then_start_together(cluster, version):
    group, *pods = gang(version, 3, 4)
    cluster.settle(node("a", cpu=2), *pods)
    assert reasons(cluster, pods) == {"SchedulingSkipped": 4}
    assert "does not exist" in cluster.pod("job-0").condition.message
    cluster.settle(group)
    assert reasons(cluster, pods) == {"Unschedulable": 4}
    cluster.settle(node("b", cpu=1))
    assert running(cluster) == {"job": 3}


@ALL
def test_the_pods_of_a_basic_group_start_one_by_one(cluster, version):
    cluster.settle(node("n", cpu=2), *gang(version, 0, 3))
    assert running(cluster) == {"job": 2}


def test_each_replica_of_a_workloads_group_is_a_gang_and_ends_with_its_pods(cluster):
    pods = [each for key in "ab" for each in native_pods("job", 2, entry="workers", replica=key)]
    stray = native_pods("job", 1, entry="unknown", replica="c")
    cluster.settle(node("n", cpu=3), native_workload("job", workers=2), *pods, *stray)
    assert list(cluster.placed()) == ["job-a-0", "job-a-1"]
    assert "group unknown/c of Workload job" in cluster.pod("job-c-0").condition.message
    cluster.finish("job-a-0")
    cluster.finish("job-a-1")
    cluster.settle()
    assert (list(cluster.placed()), len(list(cluster.engine.gangs))) == (["job-b-0", "job-b-1"], 2)


def test_min_count_can_be_lowered_and_raised(cluster):
    def scale(count):
        cluster.server.patch(
            kind("v1beta1"), "default/job", {"spec": {"schedulingPolicy": {"gang": {"minCount": count}}}}
        )
        cluster.settle()

    group, *pods = gang("v1beta1", 3, 4)
    cluster.settle(node("a", cpu=2), group, *pods)
    scale(2)
    assert running(cluster) == {"job": 2}
    scale(4)
    cluster.settle(node("b", cpu=1))
    assert running(cluster) == {"job": 2}
    cluster.settle(node("c", cpu=1))
    assert running(cluster) == {"job": 4}


@pytest.mark.parametrize(("version", "restarts"), [("v1alpha1", False), ("v1alpha2", True), ("v1beta1", True)])
@pytest.mark.usefixtures("_either_watch")
def test_the_retry_of_the_last_member_starts_alone(cluster, version, restarts):
    *objects, retry = gang(version, 2, 3)
    cluster.settle(node("n"), *objects)
    cluster.finish("job-0")
    cluster.finish("job-1", "Failed")
    cluster.settle()
    if restarts:
        cluster.restart()
    cluster.settle(retry, seconds=10)
    assert list(cluster.placed()) == ["job-2"]


def test_replacements_that_waited_before_a_restart_still_start_together(cluster):
    group, *pods = gang("v1beta1", 3, 5)
    cluster.settle(node("n", cpu=3), group, *pods[:3])
    cluster.finish("job-0", "Failed")
    cluster.finish("job-1", "Failed")
    cluster.settle(*job("other"))
    cluster.settle(*pods[3:])
    cluster.restart()
    cluster.settle(seconds=10)
    assert running(cluster) == {"job": 1, "other": 1}


@POD_GROUPS
def test_the_condition_turns_true_once_and_leaves_other_conditions_alone(cluster, version):
    group, *pods = gang(version, 2, 2)
    foreign = {"type": "Other", "status": "True", "reason": "Given", "lastTransitionTime": "2026-01-01T00:00:00Z"}
    cluster.settle(group | {"status": {"conditions": [foreign]}}, *pods)
    assert conditions(cluster, version)[CONDITIONS[version]] == ("False", "Unschedulable", "Waiting for room")
    cluster.settle(node("n"))
    assert conditions(cluster, version) == {
        "Other": ("True", "Given", ""),
        CONDITIONS[version]: ("True", "Scheduled", ""),
    }
    cluster.requests.clear()
    cluster.finish("job-0", "Failed")
    cluster.finish("job-1", "Failed")
    cluster.settle(seconds=10)
    assert not any(isinstance(each, Patch) for each in cluster.requests)


def test_a_group_that_is_served_in_two_versions_is_one_gang(cluster):
    group, *pods = gang("v1alpha3", 2, 2)
    cluster.settle(node("n", cpu=1), group, native_group("job", 2), *pods)
    cluster.server.delete(kind("v1alpha3"), "default/job")
    cluster.settle(node("m", cpu=1))
    assert running(cluster) == {"job": 2}


def test_pods_whose_group_may_not_be_read_wait_and_name_the_right_that_is_missing(cluster):
    for each in GROUP_KINDS[Dialect.KUBERNETES]:
        cluster.scheduler.receive(Unavailable(each, "forbidden"))
    cluster.settle(node("n"), *native_pods("job", 2))
    assert running(cluster) == {}
    assert "list and watch on podgroups of scheduling.k8s.io" in cluster.pod("job-0").condition.message


@POD_GROUPS
@pytest.mark.parametrize(("goes_whole", "minimum", "victims"), [(False, 4, 1), (True, 2, 4)], ids=["single", "all"])
def test_the_disruption_mode_says_what_goes_with_a_victim(cluster, version, goes_whole, minimum, victims):
    cluster.set_queues(impatient())
    cluster.settle(node("n"), *gang(version, minimum, 4, "root.b", goes_whole=goes_whole))
    cluster.settle(tenant("owed-0", "root.a"), seconds=10)
    assert (len(evicted(cluster)), running(cluster)["owed"]) == (victims, 1)


@pytest.mark.parametrize(
    ("spec", "differs_in"), [({"priority": 5}, "priority"), ({"preemptionPolicy": "Never"}, "preemptionPolicy")]
)
def test_pods_must_have_their_groups_priority(cluster, spec, differs_in):
    cluster.settle(node("n"), *gang("v1beta1", 2, 2, **spec))
    assert running(cluster) == {}
    assert f"differs from PodGroup job in {differs_in}." in cluster.pod("job-1").condition.message
    cluster.delete("job-0")
    cluster.delete("job-1")
    cluster.settle(*native_pods("job", 2, **spec))
    assert running(cluster) == {"job": 2}


def test_before_that_rule_a_difference_gets_a_warning(cluster):
    cluster.settle(node("n"), *gang("v1alpha2", 2, 2, priority=5))
    assert running(cluster) == {"job": 2}
    assert "The priority of PodGroup job is not used" in notes(cluster, "job-0", "Warning")[0]
