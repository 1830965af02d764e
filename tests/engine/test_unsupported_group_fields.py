"""No field of a group is ignored in silence: a requirement holds the group, and a preference gets a Warning."""

import pytest

from moorage.model.kinds import POD_GROUPS
from moorage.model.pod_groups import Dialect
from tests.engine.observing import explain, notes, reasons, running
from tests.gang_manifests import group_pods, native_group, native_pods, pod_group, subgroup_policy
from tests.manifests import node
from tests.queue_files import document, job, queue


def volcano(queue_name="", **spec):
    return pod_group("job", 2, volcano=True, **spec), *group_pods("job", 2, queue_name, volcano=True)


def native(**spec):
    return native_group("job", 2, **spec), *native_pods("job", 2)


@pytest.mark.parametrize(
    ("objects", "field"),
    [
        (volcano(subGroupPolicy=[subgroup_policy("a", 2)] * 65), "more than 64"),
        (native(resourceClaims=[{"name": "gpus"}]), "resourceClaims"),
        (native(parentCompositePodGroupName="all"), "CompositePodGroup"),
        (native(schedulingPolicy={"ofTheFuture": {}}), "scheduling policy"),
    ],
)
def test_a_requirement_holds_the_group_which_names_it_and_keeps_nothing(cluster, objects, field):
    cluster.settle(node("n", cpu=2), *objects, seconds=10)
    assert reasons(cluster, objects[1:]) == {"SchedulingSkipped": 2}
    assert field in cluster.pod("job-1").condition.message
    assert field in explain(cluster, "job-1").summary
    cluster.settle(*job("other", count=2))
    assert running(cluster) == {"other": 2}


def test_the_group_starts_once_the_requirement_is_dropped(cluster):
    cluster.settle(node("n"), *volcano(subGroupPolicy=[subgroup_policy("a", 2)] * 65))
    assert "more than 64" in cluster.get(POD_GROUPS[Dialect.VOLCANO], "default/job").progress.message
    cluster.server.patch(POD_GROUPS[Dialect.VOLCANO], "default/job", {"spec": {"subGroupPolicy": None}})
    cluster.settle()
    assert running(cluster) == {"job": 2}


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        ({"queue": "research"}, "queue"),
        ({"priorityClassName": "urgent"}, "priority"),
    ],
)
def test_a_preference_gets_one_warning(cluster, spec, field):
    cluster.settle(node("n"), *volcano(**spec))
    cluster.restart()
    cluster.settle()
    (warning,) = notes(cluster, "job-0", "Warning") + notes(cluster, "job-1", "Warning")
    assert (field in warning, running(cluster)) == (True, {"job": 2})


def test_a_queue_that_the_pods_are_in_anyway_gets_none(cluster):
    cluster.set_queues(document(queue("research")))
    cluster.settle(node("n"), *volcano("root.research", queue="research"))
    assert (cluster.warnings("job-0"), running(cluster)) == ([], {"job": 2})


def test_a_pod_that_declares_task_groups_is_told_that_its_pod_group_is_not_used(cluster):
    declared = {"yunikorn.apache.org/task-groups": "[]"}
    cluster.settle(node("n"), pod_group("job", 2), *group_pods("job", 1, annotations=declared))
    assert "is not used" in notes(cluster, "job-0", "Warning")[0]
