"""What only a real API server and claim controller can say about our writes to ResourceClaims."""

import pytest

from moorage.engine.writers.binding.device_cleanup import FENCE
from moorage.model.device_claims import DELETE_PROTECTION
from tests.cluster.identities import service_account
from tests.cluster.proxy import BINDING
from tests.cluster.releases import DEVICES
from tests.cluster.waiting import eventually
from tests.device_manifests import (
    API,
    CAPACITY,
    DRIVER,
    claim_spec,
    device,
    device_claim,
    device_class,
    device_slice,
    gpus,
    user_of,
    wanted,
)
from tests.manifests import ZONE, manifest, namespace, node, node_selector, pod

STATUS_WRITE = "patch resourceclaims/status"

pytestmark = pytest.mark.needs(DEVICES)


def status(cluster, name, namespace="default"):
    return cluster.api.get("ResourceClaim", name, namespace)["status"]


def devices_of(cluster, name):
    results = status(cluster, name).get("allocation", {}).get("devices", {}).get("results", ())
    return [f"{result['pool']}/{result['device']}" for result in results]


def test_the_server_takes_every_form_of_allocation(cluster):
    opaque = {"opaque": {"driver": DRIVER, "parameters": {"sharing": {"slices": 2}}}}
    large = wanted(f'{CAPACITY}.memory.compareTo(quantity("1Ti")) >= 0')
    watcher, privileged = device_claim("watcher", wanted(count=None, adminAccess=True)), "privileged"
    watcher["metadata"]["namespace"] = privileged
    cluster.create(namespace(privileged, labels={"resource.kubernetes.io/admin-access": "true"}), watcher)
    cluster.create(node("n", labels={ZONE: "a"}), device_class(config=[opaque]))
    cluster.create(device_slice("fabric", device("gpu0"), nodeSelector=node_selector(ZONE, "a")))
    cluster.create(
        device_claim("c", [large, wanted()], config=[opaque]), device_claim("empty") | {"spec": claim_spec()}
    )
    cluster.create(user_of("c", "empty"), user_of("watcher", name="admin", namespace=privileged))
    cluster.start_scheduler()

    assert (cluster.wait_bound("p"), cluster.wait_bound("admin", privileged)) == ("n", "n")
    result = {"driver": DRIVER, "pool": "fabric", "device": "gpu0"}
    assert status(cluster, "c")["allocation"] == {
        "devices": {
            "results": [{"request": "r0/a1", **result}],
            "config": [{"source": "FromClass", "requests": ["r0/a1"], **opaque}, {"source": "FromClaim", **opaque}],
        },
        "nodeSelector": node_selector(ZONE, "a"),
    }
    watched = status(cluster, "watcher", privileged)["allocation"]["devices"]["results"]
    assert watched == [{"request": "r0", **result, "adminAccess": True}]
    assert [consumer["name"] for consumer in status(cluster, "empty")["reservedFor"]] == ["p"]


def test_parameters_that_are_not_compact_json_stop_no_write(cluster):
    """The official client, which the test uses, puts spaces into JSON."""
    config = [{"opaque": {"driver": DRIVER, "parameters": {"rule": "a < b", "slices": 2}}}]
    cluster.create(node("n"), gpus("n", 2), device_class(config=config), device_claim("c", config=config), user_of("c"))
    cluster.create(device_claim("theirs", config=config), user_of("theirs", name="sharer"))
    result = {"request": "r0", "driver": DRIVER, "pool": "n", "device": "gpu0"}
    allocation = {"devices": {"results": [result], "config": [{"source": "FromClaim", **config[0]}]}}
    allocated = cluster.api.get("ResourceClaim", "theirs") | {"status": {"allocation": allocation}}
    cluster.api.request("PUT", cluster.api.path("ResourceClaim", "theirs", "default", "status"), allocated)
    with cluster.proxy.refuse(STATUS_WRITE, 500, name="c") as unanswered:
        cluster.start_scheduler()
        eventually(lambda: FENCE in cluster.api.get("ResourceClaim", "c")["metadata"].get("annotations", {}))

    assert unanswered.hits
    assert (cluster.wait_bound("p"), cluster.wait_bound("sharer")) == ("n", "n")
    assert cluster.api.get("ResourceClaim", "c")["metadata"]["finalizers"] == [DELETE_PROTECTION]
    assert devices_of(cluster, "c") == ["n/gpu1"]


def test_the_controller_frees_a_templates_device_for_the_next_pod(cluster):
    template = manifest(API, "ResourceClaimTemplate", "t", spec={"spec": claim_spec(wanted())})
    cluster.create(node("n"), gpus("n"), device_class(), template, user_of(template="t", name="first"))
    cluster.start_scheduler()
    cluster.wait_bound("first")
    cluster.create(user_of(template="t", name="second"))
    eventually(lambda: "no devices to be had" in cluster.scheduled_condition("second").get("message", ""))

    cluster.finish_pod("first")
    assert cluster.wait_bound("second") == "n"


def test_a_refused_binding_moves_the_allocation_to_another_node(cluster):
    cluster.create(node("a"), node("b"), gpus("a"), gpus("b"), device_class(), device_claim("c"), user_of("c"))
    with cluster.proxy.refuse(BINDING, 403, where=lambda call: call.json["target"]["name"] == "a") as refusal:
        cluster.start_scheduler()
        assert cluster.wait_bound("p") == "b"
    assert refusal.hits
    assert devices_of(cluster, "c") == ["b/gpu0"]


def test_an_unanswered_allocation_is_fenced_off_before_its_device_is_reused(cluster):
    cluster.create(node("n"), gpus("n"), device_class(), device_claim("c"), device_claim("rival"), user_of("c"))
    with cluster.proxy.refuse(STATUS_WRITE, 500, name="c") as unanswered:
        cluster.start_scheduler()
        eventually(lambda: unanswered.hits)
        cluster.delete_pod("p")
        cluster.create(user_of("rival", name="next"))
        assert cluster.wait_bound("next") == "n"
    assert FENCE in cluster.api.get("ResourceClaim", "c")["metadata"]["annotations"]
    assert devices_of(cluster, "c") == []


def test_without_access_to_devices_only_pods_with_claims_wait(cluster):
    groups = ["", "events.k8s.io", "scheduling.k8s.io", "storage.k8s.io"]
    user = service_account(cluster.plane, "no-devices", [{"apiGroups": groups, "resources": ["*"], "verbs": ["*"]}])
    cluster.create(node("n"), gpus("n"), device_class(), device_claim("c"), user_of("c"), pod("plain"))
    cluster.start_scheduler(user=user)

    assert cluster.wait_bound("plain") == "n"
    eventually(lambda: "needs resourceclaims" in cluster.scheduled_condition("p").get("message", ""))
