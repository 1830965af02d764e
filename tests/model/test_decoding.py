"""From JSON to views, for ordinary objects and odd ones."""

import pytest

from moorage.model.constraints import HostPort
from moorage.model.kinds import KINDS, NODE, POD
from moorage.model.pod import PLACEHOLDER, POD_GROUP_LABEL, VOLCANO_GROUP, VOLCANO_ROLE, YUNIKORN, NotScheduled
from moorage.model.pod_groups import Dialect, GroupRef
from moorage.model.pod_json import TERMS_MAX
from moorage.model.quantity import AMOUNT_MAX
from tests.manifests import container, node, pod

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"


def test_a_pod_keeps_what_a_scheduler_needs():
    manifest = pod("p", namespace="team", priority=-5, nodeName="n", schedulingGates=[{"name": "wait"}])
    manifest["metadata"] |= {
        "uid": "u",
        "resourceVersion": "42",
        "creationTimestamp": "1970-01-02T00:00:00Z",
        "deletionTimestamp": "1970-01-03T00:00:00Z",
    }
    view = POD.convert(manifest)
    assert (view.key, view.uid, view.version, view.created_s) == ("team/p", "u", 42, 86400)
    assert (view.priority, view.node, view.gated, view.deleting) == (-5, "n", True, True)


def test_a_pod_as_kubectl_prints_it_before_creation_is_for_the_default_scheduler():
    view = POD.convert({"metadata": {"name": "p", "creationTimestamp": None}, "spec": {}, "status": {}})
    assert (view.scheduler, view.version, view.gated, view.deleting) == ("default-scheduler", 0, False, False)


def test_only_success_and_failure_finish_a_pod():
    phases = ("Pending", "Running", "Unknown", "Succeeded", "Failed", "NotInventedYet")
    finished = [phase for phase in phases if POD.convert(pod("p") | {"status": {"phase": phase}}).finished]
    assert finished == ["Succeeded", "Failed"]


@pytest.mark.parametrize(("status", "expected"), [("False", NotScheduled("Unschedulable", "full")), ("True", None)])
def test_only_a_false_pod_scheduled_condition_is_kept(status, expected):
    conditions = [
        {"type": "Ready", "status": "False", "reason": "Starting"},
        {"type": "PodScheduled", "status": status, "reason": "Unschedulable", "message": "full", "lastProbeTime": None},
    ]
    assert POD.convert(pod("p") | {"status": {"conditions": conditions}}).condition == expected


def test_a_victim_shows_why_and_by_when_it_goes():
    manifest = pod("p", priorityClassName="low", preemptionPolicy="Never")
    owners = [{"kind": "Job", "uid": "job"}, {"kind": "Pod", "uid": "driver"}]
    manifest["metadata"] |= {"deletionTimestamp": "1970-01-01T00:00:30Z", "ownerReferences": owners}
    condition = {"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}
    view = POD.convert(manifest | {"status": {"phase": "Failed", "conditions": [condition]}})
    assert (view.deadline_s, view.was_preempted, view.failed) == (30, True, True)
    assert (view.owner_uid, view.priority_class, view.may_preempt) == ("driver", "low", False)
    evicted = condition | {"reason": "EvictionByEvictionAPI"}
    assert not POD.convert(manifest | {"status": {"conditions": [evicted]}}).was_preempted


@pytest.mark.parametrize(
    ("annotations", "labels", "expected"),
    [
        ({PLACEHOLDER: "true"}, {}, True),
        ({PLACEHOLDER: "false", f"{YUNIKORN}placeholder": "true"}, {}, False),
        ({f"{YUNIKORN}placeholder": "True"}, {}, True),
        ({f"{YUNIKORN}task-group-name": "workers"}, {"placeholder": "true"}, True),
        ({}, {"placeholder": "true"}, False),
    ],
)
def test_a_placeholder_is_known_by_its_present_and_older_marks(annotations, labels, expected):
    assert POD.convert(pod("p", annotations=annotations, labels=labels)).is_placeholder is expected


@pytest.mark.parametrize(("since", "seconds"), [("1970-01-01T00:01:00Z", 60), (None, 0), ("yesterday", 0)])
def test_a_pod_shows_when_it_was_bound(since, seconds):
    status = {"conditions": [{"type": "PodScheduled", "status": "True", "lastTransitionTime": since}]}
    assert POD.convert(pod("p", nodeName="n") | {"status": status}).scheduled_s == seconds


@pytest.mark.parametrize(
    ("annotations", "labels", "group"),
    [
        ({}, {POD_GROUP_LABEL: "job"}, GroupRef(Dialect.COSCHEDULING, "job")),
        ({VOLCANO_GROUP: "job", VOLCANO_ROLE: "ps"}, {}, GroupRef(Dialect.VOLCANO, "job", "ps")),
        ({VOLCANO_GROUP: "job"}, {VOLCANO_ROLE: "ps"}, GroupRef(Dialect.VOLCANO, "job", "ps")),
        ({VOLCANO_ROLE: "ps"}, {POD_GROUP_LABEL: ""}, None),
    ],
)
def test_a_pod_names_its_pod_group_in_either_dialect(annotations, labels, group):
    view = POD.convert(pod("p", annotations=annotations, labels=labels))
    assert (view.group, view.constraints.unsupported) == (group, ())


def test_host_ports_are_those_of_containers_that_keep_running():
    main = container(ports=[{"containerPort": 1}, {"hostPort": 53, "protocol": "UDP", "hostIP": "10.0.0.1"}])
    init = container("init", ports=[{"hostPort": 70}])
    sidecar = container("sidecar", ports=[{"hostPort": 80}], restartPolicy="Always")
    view = POD.convert(pod("p", containers=[main], initContainers=[init, sidecar]))
    assert view.constraints.host_ports == (HostPort(53, "UDP", "10.0.0.1"), HostPort(80, "TCP", "0.0.0.0"))


@pytest.mark.parametrize(
    ("spec", "unsupported"),
    [
        ({"affinity": {"podAntiAffinity": {REQUIRED: [{"topologyKey": "zone"}]}}}, ()),
        ({"volumes": [{"name": "scratch", "emptyDir": {}}]}, ()),
    ],
)
def test_a_rule_that_cannot_be_honoured_is_noted(spec, unsupported):
    assert POD.convert(pod("p", **spec)).constraints.unsupported == unsupported


@pytest.mark.parametrize(("terms", "too_many"), [(TERMS_MAX, False), (TERMS_MAX + 1, True)])
def test_a_pod_with_too_many_terms_is_marked(terms, too_many):
    view = POD.convert(pod("p", nodeSelector={f"key{number}": "x" for number in range(terms)}))
    assert bool(view.constraints.unsupported) is too_many


def test_unknown_fields_and_huge_annotations_leave_no_trace():
    odd = pod("p", annotations={"note": "x" * 2**20}, notInventedYet={"nested": [1, None, {"number": 10**40}]})
    assert POD.convert(odd | {"extra": True}) == POD.convert(pod("p"))


def test_replicas_share_one_copy_of_what_they_have_in_common():
    one, other = (POD.convert(pod(name, nodeSelector={"disk": "ssd"})) for name in "ab")
    assert one.request is other.request
    assert one.constraints is other.constraints


def test_a_node_offers_what_is_allocatable_without_zeros_and_within_64_bits():
    manifest = node("n", cpu=64, unschedulable=True, taints=[{"key": "gpu", "effect": "NoSchedule"}])
    manifest["status"]["allocatable"] = {"cpu": "3500m", "memory": "1e30", "hugepages-1Gi": "0", "pods": 110}
    view = NODE.convert(manifest)
    assert view.allocatable.named() == {"cpu": 3500, "memory": AMOUNT_MAX, "pods": 110}
    assert (view.key, view.cordoned, [str(taint) for taint in view.taints]) == ("n", True, ["gpu"])


def test_a_node_that_has_not_reported_offers_nothing():
    assert NODE.convert({"metadata": {"name": "n"}}).allocatable.named() == {}


@pytest.mark.parametrize("document", [b"", b"[]", b"{}", b'{"metadata": {"name": 1}}', b'{"metadata": {'])
def test_what_is_not_an_object_is_a_value_error_for_every_kind(document):
    for kind in KINDS.values():
        with pytest.raises(ValueError, match=r"truncated|Expected|missing"):
            kind.decode(document)


def test_a_bad_quantity_is_a_value_error_that_quotes_it():
    with pytest.raises(ValueError, match="'plenty'"):
        POD.convert(pod("p", memory="plenty"))
