"""Gangs that need both nodes."""

from moorage.model.kinds import POD_GROUPS
from moorage.model.pod import PLACEHOLDER
from moorage.model.pod_groups import Dialect
from tests.gang_manifests import gang_annotations, group_pods, pod_group, task_group
from tests.node.nodes import patiently
from tests.node.rig import real_pod, running_options


def placeholders(cluster):
    return [each for each in cluster.api.items("Pod") if PLACEHOLDER in each["metadata"].get("annotations", {})]


def test_a_running_placeholder_holds_a_node_until_its_member_comes(cluster):
    groups = task_group("driver", 1, memory=None), task_group("executor", 1, memory=None)
    cluster.configure({"service.placeholderRunAsGroup": "2000"})  # containerd is particular about a group alone.
    cluster.start_scheduler()
    cluster.create(real_pod("driver", 1, app="job", annotations=gang_annotations("driver", *groups)))
    first_node = cluster.wait_running("driver")
    [holder] = placeholders(cluster)
    held = cluster.wait_running(holder["metadata"]["name"])
    assert held != first_node

    cluster.create(real_pod("stranger", "100m"))
    cluster.wait_refused("stranger")
    cluster.create(real_pod("executor", 1, app="job", annotations=gang_annotations("executor")))
    assert cluster.wait_running("executor") == held
    assert (placeholders(cluster), cluster.node_of("stranger")) == ([], None)


def test_a_pod_group_waits_until_all_its_members_can_run(cluster):
    cluster.start_scheduler()
    cluster.create(real_pod("blocker", 1))
    cluster.wait_running("blocker")
    cluster.create(pod_group("job", 2), *group_pods("job", 2, **running_options(1)))
    patiently(lambda: cluster.scheduled_condition("job-1").get("reason") == "Unschedulable")
    assert set(cluster.placements()) == {"blocker"}

    cluster.finish_pod("blocker")
    assert {cluster.wait_running("job-0"), cluster.wait_running("job-1")} == {"a", "b"}
    kind = POD_GROUPS[Dialect.COSCHEDULING].title
    patiently(lambda: cluster.api.get(kind, "job")["status"]["phase"] == "Running")
