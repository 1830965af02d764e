"""Claimed devices count against quotas like requested ones, and a claim counts once."""

from fractions import Fraction

import pytest

from moorage.model.kinds import DEVICE_CLAIM, DEVICE_SLICE
from tests.device_manifests import (
    DEVICES,
    device,
    device_claim,
    device_class,
    device_slice,
    gpus,
    share,
    shareable,
    user_of,
    wanted,
)
from tests.engine.observing import evicted, explain, rest_application
from tests.engine.remembering import used as used_over_time
from tests.engine.staging import impatient
from tests.gang_manifests import group_pods, pod_group
from tests.manifests import node
from tests.queue_files import document, identity, queue


def user(name, *claims, of="root.a", **options):
    return user_of(*claims, name=name, app=name, annotations=identity(of), **options)


def used(cluster, path="root.a", resource=DEVICES):
    return cluster.engine.tree.find(path).allocated[resource]


def limit(cluster, most):
    cluster.set_queues(document(queue("a", maximum={DEVICES: most}), queue("b")))


@pytest.fixture(autouse=True)
def _node(cluster):
    cluster.create(device_class(), node("n", cpu=16), gpus("n", 4))


@pytest.mark.parametrize(
    ("driver", "spec", "resource"),
    [
        ("gpu.nvidia.com", {}, "nvidia.com/gpu"),
        ("gpu.nvidia.com", {"extendedResourceName": "example.com/big"}, "example.com/big"),
        ("fpga.example.com", {}, "deviceclass.resource.kubernetes.io/mine"),
    ],
)
def test_claimed_devices_are_held_to_the_maximum_under_their_name(cluster, driver, spec, resource):
    cluster.set_queues(document(queue("a", maximum={resource: 2})))
    cluster.create(device_class("mine", [f'device.driver == "{driver}"'], **spec))
    cluster.create(device_slice("n", *map(device, "wxyz"), name="mine", driver=driver))
    for name in "pqr":
        cluster.create(user(name, name), device_claim(name, wanted(of="mine")))
    for _ in range(2):
        cluster.run(3)
        assert (set(cluster.placed()), used(cluster, resource=resource)) == ({"p", "q"}, 2)
        assert explain(cluster, "r").summary.startswith(f"Held by the maximum of 2 {resource} for queue root.a")
        assert rest_application(cluster, "p")["usedResource"][resource] == 1
        assert cluster.engine.cluster.table.capacity[resource] == 4
        cluster.restart()
    cluster.delete("p")
    cluster.run(3)
    assert set(cluster.placed()) == {"q", "r"}


def test_a_shared_claim_counts_once_and_passes_to_the_pod_that_stays(cluster):
    limit(cluster, 2)
    cluster.settle(device_claim("c", wanted(count=2)), user("p", "c"), user("q", "c"))
    cluster.settle(user("r", "c", of="root.b"))
    assert (len(cluster.placed()), used(cluster), used(cluster, "root")) == (3, 2, 2)
    cluster.delete("p")
    cluster.delete("q")
    cluster.run(3)
    assert (used(cluster), used(cluster, "root.b")) == (0, 2)


@pytest.mark.parametrize(("claims", "started"), [("ccc", 3), ("cde", 0)])
def test_a_gang_is_admitted_with_all_its_claims_or_not_at_all(cluster, claims, started):
    limit(cluster, 2)
    pods = group_pods("g", 3, "root.a")
    for pod, claim in zip(pods, claims, strict=True):
        pod["spec"]["resourceClaims"] = user_of(claim)["spec"]["resourceClaims"]
    cluster.settle(*map(device_claim, sorted(set(claims))), pod_group("g", 3), *pods)
    assert (len(cluster.placed()), used(cluster)) == (started, min(started, 1))


@pytest.mark.parametrize("request_", [wanted(count=None), [wanted(count=4), wanted(count=1)]], ids=["all", "either"])
def test_a_claim_of_uncertain_size_needs_quota_for_the_most_that_it_could_get(cluster, request_):
    limit(cluster, 3)
    cluster.settle(device_claim("c", request_), user("p", "c"))
    assert "It asks for 4" in cluster.pod("p").condition.message
    limit(cluster, 4)
    cluster.run(3)
    assert (list(cluster.placed()), used(cluster)) == (["p"], 4)


def test_a_claim_is_charged_only_what_it_got_and_nothing_for_admin_access(cluster):
    limit(cluster, 9)
    claim = device_claim("c", [wanted(count=9), wanted(count=1)], wanted(count=2, adminAccess=True))
    cluster.settle(claim, user("p", "c"))
    assert used(cluster) == 1


def test_a_claim_that_is_seen_after_its_pod_does_not_slip_past_the_quota(cluster):
    limit(cluster, 0)
    cluster.scheduler.lagging.add(DEVICE_CLAIM)
    cluster.settle(device_claim("c"), user("p", "c"))
    cluster.scheduler.resume(DEVICE_CLAIM)
    cluster.run(3)
    assert cluster.pod("p").condition.message.startswith("Held by the maximum of 0")


@pytest.mark.parametrize(("claims", "victims"), [("cd", 1), ("cc", 0)])
def test_a_lowered_maximum_evicts_only_a_pod_whose_devices_would_come_free(cluster, claims, victims):
    def allow(most):
        leaf = queue("a", maximum={DEVICES: most}, properties={"quota.preemption.delay": "1s"})
        cluster.set_queues(impatient(leaf, preemption={"quotapreemptionenabled": True}))

    allow(2)
    cluster.settle(device_claim("c"), device_claim("d"), user("p", claims[0]), user("q", claims[1]))
    allow(used(cluster) - 1)
    cluster.run(10)
    assert len(evicted(cluster)) == victims


def test_a_share_counts_as_its_part_of_the_device(cluster):
    limit(cluster, 1)
    cluster.server.delete(DEVICE_SLICE, "n")
    cluster.create(device_slice("n", shareable("gpu0", "24Gi"), shareable("gpu1", "24Gi")))
    for name in "pqrs":
        cluster.create(device_claim(name, share("8Gi")), user(name, name))
    for _ in range(2):
        cluster.run(3)
        assert (list(cluster.placed()), used(cluster)) == (["p", "q", "r"], Fraction("0.999"))
        assert "It asks for 0.333" in cluster.pod("s").condition.message
        cluster.restart()
    cluster.run(1000)
    assert used_over_time(cluster, resource=DEVICES)["root.a"] in range(995, 1010)
