"""A snapshot holds all that the scheduler reads, and nothing that it does not."""

import base64
import gzip
import json
from copy import deepcopy

import pytest
from msgspec.structs import replace

from moorage.manifests.redaction import redacted, without_foreign_keys
from moorage.manifests.snapshot import write_snapshot
from moorage.model.errors import UserError
from moorage.model.kinds import DEVICE_CLAIM, KINDS, POD, TOPOLOGIES, kind_of
from moorage.model.task_groups import TaskGroupsError, read_task_groups
from tests import manifests as made
from tests.device_manifests import device, device_claim, device_class, device_slice, taint_rule, user_of, wanted
from tests.gang_manifests import (
    TASK_GROUPS,
    disruption_budget,
    gang_annotations,
    native_group,
    native_pods,
    native_workload,
    pod_group,
    priority_class,
    subgroup_policy,
    task_group,
)
from tests.manifests import REQUIRED, config_map, manifest, node_selector, pod
from tests.simulator.workloads import running, served, workload
from tests.topology_manifests import hyper_node, topology

SECRET = "hunter2"
_TERM = {"topologyKey": "zone", "labelSelector": {"matchLabels": {"a": "b"}}}
OBJECTS = [
    running(
        pod(
            "p",
            app="a",
            claims=["c"],
            annotations={"yunikorn.apache.org/queue": "root.a"},
            affinity={"podAntiAffinity": {REQUIRED: [_TERM]}, "nodeAffinity": {REQUIRED: node_selector("zone", "a")}},
            tolerations=[{"operator": "Exists"}],
            topologySpreadConstraints=[_TERM | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}],
            activeDeadlineSeconds=5,
        ),
        "n",
        10,
    ),
    pod("odd", workloadRef={"name": "w"}, volumes=[{"name": "v", "ephemeral": {"volumeClaimTemplate": {}}}]),
    user_of("c", template="t"),
    made.node("n", taints=[{"key": "k", "effect": "NoSchedule"}], unschedulable=True),
    made.namespace("n", annotations={"yunikorn.apache.org/namespace.quota": '{"cpu": "1"}'}),
    config_map("yunikorn-configs", {"queues.yaml": "partitions: []"}),
    made.claim("c"),
    made.local_volume("v", "n", csi={"driver": "d", "volumeHandle": "h"}),
    made.storage_class(),
    made.csi_driver("d", reports_capacity=True),
    made.csi_node("n", {"d": 3}),
    made.storage_capacity("s", "local", "1Gi", {"zone": "a"}),
    manifest("storage.k8s.io/v1", "VolumeAttachment", "a", spec={"nodeName": "n"}),
    device_class(),
    *(taint_rule(version=version, pool="p") for version in ("v1", "v1beta2", "v1alpha3")),
    device_slice("n", device("a", model="x", cores=3), device("b") | {"taints": [{"key": "k"}]}),
    device_claim("c", wanted("true", tolerations=[{"key": "k"}]), [wanted(), wanted(count=2)]),
    disruption_budget("b", {"a": "b"}, 1),
    priority_class("p", 5, {"yunikorn.apache.org/allow-preemption": "false"}),
    workload("Job", "j", activeDeadlineSeconds=5),
    pod_group("g", 2, minResources={"cpu": "2"}),
    pod_group("g", 2, volcano=True, minTaskMember={"worker": 2}, subGroupPolicy=[subgroup_policy("worker", 2, 1)]),
    native_workload("w", workers=2, helpers=0),
    native_group("g", 0, "v1alpha3", resourceClaims=[{"name": "c"}]),
    native_group("g", 2, "v1alpha2", goes_whole=True, priority=5),
    native_group("g", 2, goes_whole=True, schedulingConstraints={"topology": [{"key": "rack"}]}),
    *native_pods("g", 1),
    *(topology(api_version=each.api_version) for each in TOPOLOGIES),
    hyper_node("h", 1, "n", {"regexMatch": {"pattern": "n.*"}}, {"labelMatch": {"matchLabels": {"a": "b"}}}),
]


def kind(each):
    return kind_of(each["apiVersion"], each["kind"])


def test_every_kind_is_tried():
    assert {kind(each) for each in OBJECTS} == set(KINDS.values())


@pytest.mark.parametrize("given", OBJECTS, ids=lambda each: each["kind"])
def test_the_scheduler_sees_the_same_object_and_what_it_does_not_know_is_gone(given):
    given = served(deepcopy(given))
    given["metadata"]["annotations"] = given["metadata"].get("annotations", {}) | {"example.com/token": SECRET}
    for part in (given, given["metadata"], given.get("spec", {}), given.get("status", {})):
        part["fieldOfTheFuture"] = {"password": SECRET}
    kept = redacted(kind(given), given)
    left_out = {"image": ""} if kind(given) is POD else {}
    assert kind(given).convert(kept) == replace(kind(given).convert(given), **left_out)
    assert SECRET not in json.dumps(kept)


def test_free_text_within_what_the_scheduler_reads_is_left_out():
    group = task_group("g", 2, annotations={"token": SECRET}, nodeSelector={"zone": "a"})
    given = pod("p", annotations=gang_annotations("g", group))
    given["status"] = {"conditions": [{"type": "Ready", "status": "False", "message": SECRET}]}
    kept = redacted(POD, given)
    (read,) = read_task_groups(kept["metadata"]["annotations"][TASK_GROUPS])
    assert SECRET not in json.dumps(kept)
    assert (read.min_member, read.request.cpu, read.placement) == (2, 1000, {"nodeSelector": {"zone": "a"}})


def test_invalid_task_groups_stay_invalid_without_their_text():
    text = redacted(POD, pod("p", annotations={TASK_GROUPS: SECRET}))["metadata"]["annotations"][TASK_GROUPS]
    assert SECRET not in text
    with pytest.raises(TaskGroupsError):
        read_task_groups(text)


@pytest.mark.parametrize("parameters", [{"key": SECRET}, SECRET])
def test_a_drivers_parameters_are_left_out(parameters):
    given = device_claim("c", config=[{"opaque": {"driver": "d", "parameters": parameters}}])
    assert redacted(DEVICE_CLAIM, given)["spec"]["devices"]["config"] == [{"opaque": {"driver": "d"}}]


def test_config_maps_keep_only_settings_and_the_queue_file_in_force():
    packed = base64.b64encode(gzip.compress(b"partitions: []")).decode()
    defaults = config_map("yunikorn-defaults", {"service.policyGroup": "ours", "ldap.password": SECRET})
    configs = config_map("yunikorn-configs", {"credentials.yaml": SECRET})
    configs["binaryData"] = {"ours.yaml.gz": packed, "keystore.gz": packed}
    first, second = without_foreign_keys([defaults, configs])
    assert first["data"] == {"service.policyGroup": "ours"}
    assert (second["data"], second["binaryData"]) == ({}, {"ours.yaml.gz": packed})


def test_a_write_that_fails_leaves_the_old_file_and_no_other(tmp_path, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "cluster.json"
    path.write_bytes(b"old")
    monkeypatch.setattr("os.fsync", fail)
    with pytest.raises(UserError, match="No space left"):
        write_snapshot(path, b"new")
    assert {each.name: each.read_bytes() for each in tmp_path.iterdir()} == {"cluster.json": b"old"}
