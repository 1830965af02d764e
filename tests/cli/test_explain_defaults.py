"""A hand-written manifest is judged as it would be once applied. A server's own objects are left alone."""

import pytest

from moorage.manifests.bundle import Bundle
from moorage.manifests.parsing import documents_in
from tests.manifests import HOSTNAME, REQUIRED, ZONE, claim, local_volume, manifest, node, pod, storage_class

DEFAULT = {"storageclass.kubernetes.io/is-default-class": "true"}
NODES = node("small", cpu=2), node("large", cpu=8)


def from_server(each, **metadata):
    return each | {"metadata": each["metadata"] | {"uid": f"uid-{each['metadata']['name']}", **metadata}}


def limited(name, cpu):
    return pod(name, containers=[{"name": "main", "resources": {"limits": {"cpu": cpu}}}])


def workload(kind, template, **spec):
    spec["template"] = {"metadata": {"labels": template["metadata"].get("labels")}, "spec": template["spec"]}
    if kind == "CronJob":
        spec = {"jobTemplate": {"spec": spec}}
    return manifest("batch/v1" if kind.endswith("Job") else "apps/v1", kind, "w", namespace="default", spec=spec)


def avoiding(name, labels, **term):
    term = {"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": {"app": "web"}}, **term}
    return pod(name, labels={"app": "web", **labels}, affinity={"podAntiAffinity": {REQUIRED: [term]}})


def test_a_lone_limit_is_a_request_unless_a_server_has_had_its_say(shell):
    assert shell.fits(*NODES, limited("p", 4)) == ["large"]
    assert shell.fits(*NODES, from_server(limited("p", 4))) == ["large", "small"]


def test_a_limit_of_the_whole_pod_stands_in_only_for_what_no_container_asks_for(shell):
    assert shell.fits(*NODES, pod("p", cpu=None, resources={"limits": {"cpu": 4}})) == ["large"]
    assert shell.fits(*NODES, pod("p", cpu=1, resources={"limits": {"cpu": 4}})) == ["large", "small"]


def test_on_the_hosts_network_a_container_port_is_a_host_port(shell):
    spec = {"hostNetwork": True, "containers": [{"ports": [{"containerPort": 80}]}]}
    assert shell.fits(*NODES, pod("running", nodeName="large", **spec), pod("p", **spec)) == ["small"]


def test_a_node_needs_only_its_capacity_and_a_pod_no_namespace(shell):
    bare = manifest("v1", "Node", "n", status={"capacity": {"cpu": 1, "memory": "1Gi"}})
    found = shell.judge(bare, pod("p", namespace=None, nodeSelector={HOSTNAME: "n"}))["p"]
    assert (found["namespace"], found["feasibleNodes"]) == ("default", ["n"])
    assert shell.fits(from_server(bare), pod("p")) == []


@pytest.mark.parametrize(("keys", "fits"), [("matchLabelKeys", ["small"]), ("mismatchLabelKeys", ["large"])])
def test_label_keys_narrow_an_affinity_term(shell, keys, fits):
    running = (pod(name, labels={"app": "web", "rev": name}, nodeName=name) for name in ("small", "large"))
    assert shell.fits(*NODES, *running, avoiding("p", {"rev": "large"}, **{keys: ["rev"]})) == fits


def test_label_keys_that_a_server_has_folded_in_are_not_folded_again_from_labels_that_changed(shell):
    folded = {"matchExpressions": [{"key": "rev", "operator": "In", "values": ["old"]}]}
    copied = avoiding("p", {"rev": "new"}, matchLabelKeys=["rev"], labelSelector=folded)
    assert shell.fits(*NODES, pod("running", labels={"rev": "old"}, nodeName="small"), copied) == ["large"]


def test_a_namespace_has_the_label_of_its_name_even_if_the_files_lack_it(shell):
    selector = {"matchLabels": {"kubernetes.io/metadata.name": "other"}}
    running = pod("running", namespace="other", labels={"app": "web"}, nodeName="small")
    assert shell.fits(*NODES, running, avoiding("p", {}, namespaceSelector=selector)) == ["large"]


def test_a_runtime_class_adds_overhead_a_selector_and_tolerations_and_a_missing_one_is_mentioned(shell):
    taint, waiting = {"key": "kata", "effect": "NoSchedule"}, pod("p", runtimeClassName="kata")
    scheduling = {"nodeSelector": {"kata": "yes"}, "tolerations": [taint]}
    kata = manifest("node.k8s.io/v1", "RuntimeClass", "kata", overhead={"podFixed": {"cpu": 2}}, scheduling=scheduling)
    nodes = (node(f"kata-{cpu}", cpu=cpu, labels={"kata": "yes"}, taints=[taint]) for cpu in (2, 3))
    assert shell.fits(*NODES, *nodes, waiting, kata) == ["kata-3"]
    assert "RuntimeClass kata is not in the files" in shell.judge(*NODES, waiting)["p"]["notes"][0]


def test_a_priority_comes_from_the_named_class_or_the_default_one(shell):
    low = manifest("scheduling.k8s.io/v1", "PriorityClass", "low", value=-5, globalDefault=True)
    high = manifest("scheduling.k8s.io/v1", "PriorityClass", "high", value=9)
    shell.save("all.yaml", pod("named", priorityClassName="high"), pod("plain"), low, high)
    pods = Bundle(documents_in("all.yaml", (shell.folder / "all.yaml").read_bytes()), "default").pods
    assert {each.name: each.priority for each in pods.values()} == {"named": 9, "plain": -5}


@pytest.mark.parametrize("kind", ["Job", "CronJob", "Deployment", "StatefulSet", "ReplicaSet", "DaemonSet"])
def test_a_workload_is_judged_by_one_pod_of_its_template(shell, kind):
    assert shell.fits(*NODES, workload(kind, limited("p", 4), replicas=50)) == ["large"]
    assert shell.fits(*NODES, from_server(workload(kind, limited("p", 4)))) == ["large"]


def test_a_daemon_may_use_a_cordoned_node(shell):
    assert shell.fits(node("n", unschedulable=True), workload("DaemonSet", pod("p"))) == ["n"]


def test_a_new_revision_does_not_avoid_the_old_one(shell):
    old = pod("old", labels={"app": "web", "pod-template-hash": "5d4f"}, nodeName="n")
    new = workload("Deployment", avoiding("p", {}, matchLabelKeys=["pod-template-hash"]))
    assert shell.fits(node("n"), old, new) == ["n"]


def test_in_a_dump_a_workload_gives_way_to_its_real_pods(shell):
    real = from_server(pod("w-5d4f-x1"), ownerReferences=[{"kind": "ReplicaSet", "uid": "r", "controller": True}])
    assert list(shell.judge(*NODES, from_server(workload("Deployment", pod("p"))), real)) == ["w-5d4f-x1"]


def test_claims_from_templates_are_made_unless_they_exist(shell):
    storage = *NODES, storage_class(annotations=DEFAULT), local_volume("disk", "small", "5Gi")
    template = claim("data", storage_class=None)
    stateful = workload("StatefulSet", pod("p"), volumeClaimTemplates=[template])
    ephemeral = pod("p", volumes=[{"name": "scratch", "ephemeral": {"volumeClaimTemplate": template}}])
    assert shell.fits(*storage, stateful) == shell.fits(*storage, ephemeral) == ["small"]
    assert shell.fits(*storage, stateful, from_server(claim("data-w-0", "9Gi"))) == []
    assert shell.fits(*storage, from_server(ephemeral)) == []


def test_a_claim_that_does_not_wait_for_its_pod_is_bound_or_provisioned_first(shell):
    waiting, disk = pod("p", claims=["data"]), local_volume("disk", "small", storage_class="")
    assert shell.fits(*NODES, waiting, disk, claim("data", storage_class="")) == ["small"]
    assert shell.fits(*NODES, waiting, disk, claim("data", storage_class="", volumeName="disk")) == ["small"]
    assert shell.fits(*NODES, waiting, disk, claim("data", "2Gi", storage_class="")) == []
    topologies = [{"matchLabelExpressions": [{"key": ZONE, "values": ["a"]}]}]
    zonal = storage_class(provisioner="csi.example.com", mode="Immediate", allowedTopologies=topologies)
    assert shell.fits(*NODES, node("in-a", labels={ZONE: "a"}), waiting, zonal, claim("data")) == ["in-a"]


def test_a_device_claim_is_made_from_its_template_and_a_missing_template_is_mentioned(shell):
    api, waiting = "resource.k8s.io/v1", pod("p", resourceClaims=[{"name": "gpu", "resourceClaimTemplateName": "one"}])
    pool = {"name": "large", "generation": 1, "resourceSliceCount": 1}
    offer = {"driver": "gpu.example.com", "nodeName": "large", "pool": pool, "devices": [{"name": "gpu-0"}]}
    devices = manifest(api, "DeviceClass", "gpu", spec={}), manifest(api, "ResourceSlice", "s", spec=offer)
    wanted = {"devices": {"requests": [{"name": "r", "exactly": {"deviceClassName": "gpu"}}]}}
    template = manifest(api, "ResourceClaimTemplate", "one", spec={"spec": wanted})
    assert shell.fits(*NODES, *devices, template, waiting) == ["large"]
    assert "ResourceClaimTemplate one is not in the files" in shell.judge(*NODES, waiting)["p"]["notes"][0]
