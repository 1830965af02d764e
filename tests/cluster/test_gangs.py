"""Task groups and PodGroups, with real admission, garbage collection and custom resources."""

from dataclasses import replace

import pytest

from moorage.model.kinds import GROUP_KINDS, POD_GROUPS
from moorage.model.pod import PLACEHOLDER, YUNIKORN
from moorage.model.pod_groups import Dialect
from moorage.sandbox.definitions import define_pod_groups
from tests.cluster.identities import SCHEDULER_RULES, service_account
from tests.cluster.waiting import eventually
from tests.gang_manifests import (
    gang_annotations,
    group_pods,
    native_group,
    pod_group,
    priority_class,
    subgroup_pods,
    subgroup_policy,
    task_group,
)
from tests.manifests import container, namespace, node, pod

COSCHEDULING, VOLCANO = POD_GROUPS[Dialect.COSCHEDULING], POD_GROUPS[Dialect.VOLCANO]
RESTRICTED = {
    "runAsNonRoot": True,
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "seccompProfile": {"type": "RuntimeDefault"},
}


def start(cluster):
    cluster.start_scheduler(user=service_account(cluster.plane, "scheduler", SCHEDULER_RULES))


def placeholders(cluster):
    pods = cluster.api.items("Pod")
    return [each for each in pods if PLACEHOLDER in each["metadata"].get("annotations", {})]


def running_placeholders(cluster):
    return {each["metadata"]["uid"] for each in placeholders(cluster) if each["status"]["phase"] == "Running"}


def driver(executors):
    groups = task_group("driver", 1), task_group("executors", executors)
    return pod("driver", app="spark", annotations=gang_annotations("driver", *groups))


def status_of(cluster, kind):
    status = cluster.api.get(kind.title, "job").get("status", {})
    return tuple(status.get(key) for key in ("phase", "running", "succeeded"))


def test_admission_takes_the_placeholders_of_an_odd_gang_in_a_restricted_namespace(cluster):
    group = task_group(
        "GPU Workers_\N{SNOWMAN}", 2, requests={"example.com/gpu": 1}, Tolerations=[{"Operator": "Exists"}]
    )
    annotations = gang_annotations("other", group) | {f"{YUNIKORN}app-id": "Nightly/ETL #7. " * 5}
    cluster.create(
        namespace("strict", labels={"pod-security.kubernetes.io/enforce": "restricted"}),
        priority_class("polite", 5) | {"preemptionPolicy": "Never"},
        node("plain"),
        node("gpu", resources={"example.com/gpu": 2}, taints=[{"key": "gpu", "effect": "NoSchedule"}]),
    )
    start(cluster)
    main = container(securityContext=RESTRICTED)
    cluster.create(pod("p", namespace="strict", annotations=annotations, containers=[main], priorityClassName="polite"))
    assert cluster.wait_bound("p", "strict") == "plain"
    specs = [each["spec"] for each in placeholders(cluster)]
    assert [(spec["nodeName"], spec["priority"], spec["preemptionPolicy"]) for spec in specs] == [
        ("gpu", 5, "Never")
    ] * 2
    assert len(cluster.applications()) == 1


def test_a_pod_takes_the_room_of_a_placeholder_and_the_rest_go_with_the_originator(cluster):
    cluster.create(node("n", cpu=3), driver(executors=2))
    start(cluster)
    cluster.wait_bound("driver")
    cluster.create(pod("stranger"), pod("executor", app="spark", annotations=gang_annotations("executors")))
    cluster.wait_bound("executor")
    assert (len(placeholders(cluster)), cluster.node_of("stranger")) == (1, None)
    cluster.delete_pod("executor")  # While a real pod is left, a placeholder that goes is made again.
    cluster.delete_pod("driver")
    eventually(lambda: not placeholders(cluster))
    cluster.wait_bound("stranger")


def test_a_placeholder_that_fails_while_its_gang_forms_is_made_again(cluster):
    cluster.create(node("n", cpu=3), driver(executors=2))
    start(cluster)
    with cluster.proxy.refuse("create pods", 503, where=lambda call: "-driver-" in call.json["metadata"]["name"]):
        lost = eventually(lambda: placeholders(cluster))[0]["metadata"]
        cluster.api.patch("Pod", lost["name"], {"status": {"phase": "Failed"}}, subresource="status")
    cluster.wait_bound("driver")
    eventually(lambda: len(running_placeholders(cluster) - {lost["uid"]}) == 2)


@pytest.mark.parametrize(
    ("kind", "queued", "ended"), [(COSCHEDULING, "Scheduling", "Finished"), (VOLCANO, "Inqueue", "Completed")], ids=str
)
def test_a_pod_group_starts_whole_and_its_status_follows(cluster, kind, queued, ended):
    volcano = kind is VOLCANO
    define_pod_groups(cluster.api, [kind], status_subresource=not volcano)  # As in each project's own definition.
    cluster.create(node("a", cpu=1), pod_group("job", 2, volcano=volcano), *group_pods("job", 2, volcano=volcano))
    start(cluster)
    eventually(lambda: status_of(cluster, kind) == (queued, 0, 0))
    assert not cluster.placements()
    cluster.create(node("b", cpu=1))
    eventually(lambda: status_of(cluster, kind) == ("Running", 2, 0))
    cluster.finish_pod("job-0")
    eventually(lambda: status_of(cluster, kind) == ("Running", 1, 1))
    cluster.finish_pod("job-1")
    eventually(lambda: status_of(cluster, kind) == (ended, 0, 2))


def test_a_group_is_a_gang_from_the_moment_that_its_definition_is_installed(cluster):
    cluster.create(node("n"), *group_pods("before", 1, volcano=True))
    start(cluster)
    cluster.wait_bound("before-0")
    define_pod_groups(cluster.api, [VOLCANO])
    first, second = group_pods("job", 2, volcano=True)
    cluster.create(pod_group("job", 2, volcano=True), first)
    eventually(lambda: status_of(cluster, VOLCANO) == ("Inqueue", 0, 0))
    assert cluster.node_of("job-0") is None
    cluster.create(second)
    eventually(lambda: status_of(cluster, VOLCANO) == ("Running", 2, 0))


def test_a_volcano_job_starts_in_whole_subgroups_and_is_never_called_unknown_as_they_finish(cluster):
    define_pod_groups(cluster.api, [VOLCANO], status_subresource=False)
    group = pod_group("job", 2, volcano=True, subGroupPolicy=[subgroup_policy("worker", 2, 1)])
    cluster.create(node("n", cpu=3), group, *subgroup_pods("job", 0, 2), *subgroup_pods("job", 1, 2))
    start(cluster)
    eventually(lambda: status_of(cluster, VOLCANO) == ("Running", 2, 0))
    assert set(cluster.placements()) == {"job-worker0-0", "job-worker0-1"}
    for name, figures in (("0-0", (3, 1)), ("0-1", (2, 2)), ("1-0", (1, 3))):
        cluster.finish_pod(f"job-worker{name}")
        eventually(lambda figures=figures: status_of(cluster, VOLCANO) == ("Running", *figures))
    assert "Unknown" not in {call.json["status"]["phase"] for call in cluster.proxy.seen("patch podgroups")}


def test_kubernetes_own_pod_group_starts_whole_and_gets_its_condition(cluster):
    """This server has neither the kind nor the pod's field. A definition and the proxy stand in for them."""

    def condition():
        status = cluster.api.get(stand_in.title, "job").get("status", {})
        return [(each["type"], each["status"]) for each in status.get("conditions", ())]

    kind = GROUP_KINDS[Dialect.KUBERNETES][0]
    stand_in = replace(kind, api_version="example.com/v1", versioned=False)
    define_pod_groups(cluster.api, [stand_in])
    cluster.proxy.redirect(kind.api_version, stand_in.api_version)
    cluster.proxy.rewrite(b'"subdomain":"job"', b'"schedulingGroup":{"podGroupName":"job"}')
    cluster.create(node("a", cpu=1), *(pod(name, subdomain="job") for name in "pq"))
    cluster.create(native_group("job", 2) | {"apiVersion": stand_in.api_version})
    cluster.start_scheduler()
    eventually(lambda: condition() == [("PodGroupInitiallyScheduled", "False")])
    assert not cluster.placements()
    cluster.create(node("b", cpu=1))
    eventually(lambda: condition() == [("PodGroupInitiallyScheduled", "True")])
    assert set(cluster.placements()) == {"p", "q"}
