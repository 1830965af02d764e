"""`moorage snapshot` as a user runs it, on a real API server."""

import gzip
import json
import subprocess
import sys

from msgspec.structs import replace

from moorage.model.kinds import NODE, POD
from moorage.simulator.inputs import scenario_from_files
from moorage.simulator.replay.run import replay
from tests.cluster.identities import service_account
from tests.cluster.releases import DEVICES
from tests.cluster.waiting import eventually
from tests.device_manifests import DRIVER, device_claim
from tests.manifests import config_map, container, manifest, node, pod, storage_class, volume
from tests.simulator.workloads import timed

SECRET = "hunter2"


def snapshot(cluster, file, user=None, *more):
    flags = f"--kubeconfig={cluster.kubeconfig(user)}", "--namespace=yunikorn", *more
    command = [sys.executable, "-m", "moorage", "snapshot", file, *flags]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_a_snapshot_has_no_secret_and_plays_on_from_where_the_cluster_was(cluster, tmp_path):
    words = {"env": [{"name": "TOKEN", "value": SECRET}], "command": [SECRET], "args": [SECRET]}
    leaky = {
        "containers": [container(requests={"cpu": 4}, **words)],
        "initContainers": [container("first", **words)],
        "volumes": [{"name": "v", "csi": {"driver": "d.example.com", "volumeAttributes": {"key": SECRET}}}],
        "annotations": {"kubectl.kubernetes.io/last-applied-configuration": SECRET} | timed("1h"),
    }
    cluster.configure({"service.clusterId": "ours", "ldap.password": SECRET})
    cluster.create(
        node("n"),
        config_map("other", {"key": SECRET}),
        manifest("v1", "Secret", "s", namespace="default", stringData={"key": SECRET}),
        storage_class(parameters={"key": SECRET}),
        volume("v", csi={"driver": "d.example.com", "volumeHandle": "h", "volumeAttributes": {"key": SECRET}}),
        pod("busy", nodeName="n", **leaky),
        pod("next", **leaky),
    )
    if DEVICES.is_served:
        cluster.create(device_claim("c", config=[{"opaque": {"driver": DRIVER, "parameters": {"key": SECRET}}}]))
    eventually(lambda: cluster.pod("busy")["status"]["phase"] == "Running")

    done = snapshot(cluster, file := tmp_path / "cluster.json.gz")

    assert (done.returncode, done.stderr.startswith("Wrote 1 node, 2 pods and ")) == (0, True), done.stderr
    text = gzip.decompress(file.read_bytes()).decode()
    items = json.loads(text)["items"]
    assert SECRET not in text
    assert [each["data"] for each in items if each["kind"] == "ConfigMap"] == [{"service.clusterId": "ours"}]
    for kind, left_out in ((POD, {"image": ""}), (NODE, {})):
        live = [replace(kind.convert(each), **left_out) for each in cluster.api.items(kind.name)]
        assert [kind.convert(each) for each in items if each["kind"] == kind.name] == live
    busy, waiting = replay(scenario_from_files([file])).jobs
    assert 3500 < busy.end_s <= 3601
    assert (waiting.start_s, waiting.end_s) == (busy.end_s, busy.end_s + 3600)


def test_a_kind_that_may_not_be_listed_is_named_and_stops_it_only_if_it_is_needed(cluster, tmp_path):
    def reader(name, *resources):
        return service_account(cluster.plane, name, [{"apiGroups": [""], "resources": resources, "verbs": ["list"]}])

    file = tmp_path / "cluster.json"
    refused = snapshot(cluster, file, reader("pods-only", "pods"))
    assert (refused.returncode, file.exists()) == (2, False)
    assert "use an account that may list nodes" in refused.stderr

    partial = snapshot(cluster, file, reader("core-only", "pods", "nodes", "namespaces", "configmaps"))
    assert partial.returncode == 0
    assert "StorageClass is left out" in partial.stderr
    assert "StorageClass" in json.loads(file.read_text())["unreadable"]
