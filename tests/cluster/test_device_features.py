"""The features of DRA that Kubernetes 1.34 has behind gates, on a control plane of their own that has those on."""

import pytest

from moorage.sandbox.binaries import KUBERNETES
from moorage.sandbox.cluster import SCHEDULER_NAMESPACE
from moorage.sandbox.control_plane import FEATURE_GATES, ControlPlane
from moorage.sandbox.workspace import Workspace
from tests.cluster.releases import DEVICES
from tests.cluster.test_devices import devices_of, status
from tests.cluster.waiting import eventually
from tests.cluster.wipe import Wiper
from tests.device_manifests import (
    DRIVER,
    counters,
    device_claim,
    device_class,
    device_slice,
    gpus,
    partition,
    share,
    shareable,
    taint_rule,
    user_of,
    wanted,
)
from tests.manifests import container, node, pod

GPU = "example.com/gpu"
GATES = "DRADeviceTaints DRAConsumableCapacity DRAPartitionableDevices DRADeviceBindingConditions DRAExtendedResource"

pytestmark = pytest.mark.needs(DEVICES)

pytestmark = pytest.mark.skipif(not KUBERNETES.version.startswith("1.34"), reason="these are the gates of 1.34")


@pytest.fixture(scope="module")
def plane():
    gates = ",".join([*FEATURE_GATES, *(f"{gate}=true" for gate in GATES.split())])
    with Workspace() as workspace:
        plane = ControlPlane(workspace, {"feature-gates": gates, "runtime-config": "resource.k8s.io/v1alpha3=true"})
        plane.api.create(SCHEDULER_NAMESPACE)
        plane.start_controllers(["garbage-collector", "resourceclaim"])
        yield plane


@pytest.fixture(scope="module")
def wiper(plane):
    return Wiper(plane)


def waits_with(cluster, name, words):
    eventually(lambda: words in cluster.scheduled_condition(name).get("message", ""))


def test_the_server_takes_shares_partitions_tolerations_and_binding_conditions(cluster):
    policy = {"default": "16Gi", "validRange": {"min": "1Gi", "max": "16Gi", "step": "1Gi"}}
    fabric = {"bindingConditions": ["Attached"], "bindingFailureConditions": ["Failed"], "bindsToNode": True}
    gpu = partition(shareable("gpu0", policy=policy), slots=1) | fabric
    hardy = {"tolerations": [{"key": "broken", "operator": "Exists"}]}
    cluster.create(node("n"), device_class(), taint_rule(version="v1alpha3", pool="fabric"))
    cluster.create(device_slice("fabric", gpu, shared=counters(slots=1), allNodes=True))
    cluster.create(device_claim("c", share("1500Mi", **hardy), share("8Gi", **hardy)), user_of("c"))
    cluster.create(device_claim("frail", wanted()), user_of("frail", name="frail"))
    cluster.start_scheduler()

    results = eventually(lambda: status(cluster, "c").get("allocation"))["devices"]["results"]
    assert [each["consumedCapacity"] for each in results] == [{"memory": "2Gi"}, {"memory": "8Gi"}]
    waits_with(cluster, "frail", "the untolerated taint broken")
    assert not cluster.node_of("p")
    ready = {"type": "Attached", "status": "True", "reason": "Done", "lastTransitionTime": "2026-01-01T00:00:00Z"}
    where = {"driver": DRIVER, "pool": "fabric", "device": "gpu0", "conditions": [ready]}
    reports = [where | {"shareID": each["shareID"]} for each in results]
    cluster.api.patch("ResourceClaim", "c", {"status": {"devices": reports}}, "default", "status")
    assert cluster.wait_bound("p") == "n"


def test_an_extended_resource_gets_a_claim_which_the_controller_takes_back(cluster):
    containers = [container("a", {GPU: 1}), container("b", {GPU: 1})]
    cluster.create(node("n"), gpus("n", 2), device_class(extendedResourceName=GPU), pod("p", containers=containers))
    cluster.start_scheduler()
    assert cluster.wait_bound("p") == "n"
    told = cluster.pod("p")["status"]["extendedResourceClaimStatus"]
    assert [each["containerName"] for each in told["requestMappings"]] == ["a", "b"]
    assert devices_of(cluster, told["resourceClaimName"]) == ["n/gpu0", "n/gpu1"]

    cluster.create(pod("next", requests={GPU: 1}))
    waits_with(cluster, "next", f"too little {GPU}")
    cluster.delete_pod("p")  # The controller of 1.34 overlooks such a claim until the pod's deletion deletes it.
    assert cluster.wait_bound("next") == "n"
    eventually(lambda: cluster.api.get("ResourceClaim", told["resourceClaimName"]) is None)
