"""Local volumes that are really mounted."""

from moorage.sandbox.client import ApiError
from tests.manifests import claim, local_volume, manifest, storage_class
from tests.node.nodes import patiently
from tests.node.rig import real_pod, shell

POLICIES, VOLUME = "admissionregistration.k8s.io/v1", "PersistentVolume"


def forbid_binding(cluster, volume):
    updates = {"apiGroups": [""], "apiVersions": ["v1"], "operations": ["UPDATE"], "resources": ["persistentvolumes"]}
    policy = {
        "matchConstraints": {"resourceRules": [updates | {"resourceNames": [volume]}]},
        "validations": [{"expression": "!has(object.spec.claimRef)", "message": "this disk is out of order"}],
    }
    binding = {"policyName": "out-of-order", "validationActions": ["Deny"]}
    cluster.create(
        manifest(POLICIES, "ValidatingAdmissionPolicy", "out-of-order", spec=policy),
        manifest(POLICIES, "ValidatingAdmissionPolicyBinding", "out-of-order", spec=binding),
    )

    def is_in_force():
        try:
            cluster.api.request("PATCH", cluster.api.path(VOLUME, volume), {"spec": {"claimRef": {}}}, dryRun="All")
        except ApiError as error:
            return "out of order" in str(error)
        return False

    patiently(is_in_force)


def test_a_volume_that_cannot_be_bound_sends_its_pod_to_the_other_node(cluster):
    cluster.create(storage_class(), local_volume("disk-of-a", "a"), local_volume("disk-of-b", "b"), claim("data"))
    patiently(lambda: all(volume["status"]["phase"] == "Available" for volume in cluster.api.items(VOLUME)))
    forbid_binding(cluster, "disk-of-a")
    cluster.start_scheduler()
    reader = shell(cpu=1, script="cat /data/owner", volumeMounts=[{"name": "volume-0", "mountPath": "/data"}])
    cluster.create(real_pod("reader", 1, claims=["data"], containers=[reader]))

    assert cluster.output("reader") == cluster.node_of("reader") == "b"
    [warning] = patiently(lambda: cluster.events("reader", "AssumePodFailed"))
    assert "out of order" in warning["message"]
    cluster.create(real_pod("next", 1, on="a"))  # It needs all the room that the first attempt took.
    assert cluster.wait_running("next") == "a"
