"""A pod asks for `example.com/gpu` in the ordinary way, and DRA provides it on the nodes without a device plugin."""

import pytest

from moorage.engine.events import Outcome
from moorage.model.extended import IMPLICIT_PREFIX
from moorage.model.kinds import DEVICE_CLAIM, DEVICE_CLASS, POD
from tests.device_manifests import (
    counters,
    device,
    device_claim,
    device_class,
    device_slice,
    gpus,
    partition,
    taint_rule,
    user_of,
    wanted,
)
from tests.engine.observing import evicted
from tests.engine.staging import DIALECTS, GPU, gang, impatient, tenant, tenants
from tests.manifests import container, node, pod
from tests.queue_files import document, queue
from tests.simulation.network import binding, creation, patch_of


@pytest.fixture(autouse=True)
def _class(cluster):
    cluster.create(device_class(extendedResourceName=GPU))


def asking(name, count=1, resource=GPU, **options):
    return pod(name, requests={resource: count}, **options)


def devices(cluster):
    """By pod."""
    claims = (claim for claim in cluster.server.views(DEVICE_CLAIM) if claim.allocation)
    return {
        each.name: [f"{r.pool}/{r.device}" for r in c.allocation.devices.results]
        for c in claims
        for each in c.reserved_for
    }


def test_each_container_is_told_its_devices_and_init_containers_borrow_them(cluster):
    first, main = container("first", {GPU: 3}), [container("a", {GPU: 1}), container("b", {GPU: 1})]
    cluster.settle(node("n"), gpus("n", 3), pod("p", containers=main, initContainers=[first]))

    [claim] = cluster.server.views(DEVICE_CLAIM)
    status = cluster.server.objects[POD]["default/p"].manifest["status"]["extendedResourceClaimStatus"]
    given = {}
    for mapping in status["requestMappings"]:
        results = (each.device for each in claim.allocation.devices.results if each.request == mapping["requestName"])
        given.setdefault(mapping["containerName"], set()).update(results)
    assert (cluster.placed(), status["resourceClaimName"], claim.is_extended) == ({"p": "n"}, claim.name, True)
    assert {name: len(each) for name, each in given.items()} == {"first": 3, "a": 1, "b": 1}
    assert given["a"] != given["b"]


def test_a_device_plugin_serves_its_own_node_and_the_quota_counts_each_device_once(cluster):
    cluster.set_queues(document(queue("default", maximum={GPU: 3})))
    cluster.settle(node("dra"), gpus("dra", 3), node("plugin", resources={GPU: 1}), gpus("plugin", 4))
    cluster.settle(*(asking(name) for name in "pqrs"))
    for _ in range(2):
        assert len(cluster.placed()) == cluster.engine.tree.root.allocated[GPU] == 3
        assert sorted(devices(cluster)) == sorted(name for name, on in cluster.placed().items() if on == "dra")
        assert cluster.engine.cluster.table.capacity[GPU] == 4
        cluster.restart()
        cluster.run(3)


def test_requests_and_claims_share_a_nodes_devices(cluster):
    cluster.settle(node("n"), gpus("n", 3), device_claim("c", wanted(count=2)), user_of("c", name="claimer"))
    cluster.inject(creation, answer=Outcome.DEFERRED, retry_after_s=2, times=1)
    cluster.settle(asking("p"), asking("q"), seconds=1)
    cluster.settle(device_claim("d"), user_of("d", name="late"))
    assert devices(cluster) == {"claimer": ["n/gpu0", "n/gpu1"], "p": ["n/gpu2"]}
    assert f"too little {GPU}" in cluster.pod("q").condition.message
    cluster.delete("claimer")
    cluster.run(3)
    assert set(cluster.placed()) == set(devices(cluster)) == {"p", "q", "late"}


def test_a_claim_goes_around_the_device_that_a_placed_pod_is_owed(cluster):
    slow = cluster.inject(creation, hold=True)
    cluster.settle(node("n"), gpus("n"), device_slice("fabric", device("gpu0"), allNodes=True), asking("p"))
    cluster.settle(device_claim("c"), user_of("c", name="claimer"))
    slow.lift()
    cluster.run(3)
    assert devices(cluster) == {"claimer": ["fabric/gpu0"], "p": ["n/gpu0"]}


def test_a_class_can_be_asked_for_by_its_own_name_too(cluster):
    cluster.settle(node("n"), gpus("n", 2), asking("p", resource=f"{IMPLICIT_PREFIX}gpu"), asking("q"), asking("r"))
    assert len(cluster.placed()) == len(devices(cluster)) == 2
    assert "p" in cluster.placed()
    assert not cluster.engine.binder.attempts


def test_tainted_devices_and_those_of_a_deleted_class_are_not_offered(cluster):
    cluster.settle(node("n"), gpus("n", 2), taint_rule(device="gpu0"), asking("p"), asking("q"))
    assert (devices(cluster), list(cluster.placed())) == ({"p": ["n/gpu1"]}, ["p"])
    cluster.server.delete(DEVICE_CLASS, "gpu")
    cluster.run(1)
    assert not cluster.engine.cluster.table.capacity[GPU]


@pytest.mark.parametrize("dialect", DIALECTS[:2])
def test_a_gang_starts_whole_on_exactly_enough_devices(cluster, dialect):
    cluster.settle(node("a"), gpus("a", 2), node("b"), *gang(dialect, "g", 3, requests={GPU: 1}))
    assert not [name for name in cluster.placed() if not cluster.pod(name).is_placeholder]
    cluster.settle(gpus("b"), seconds=10)
    assert len(cluster.placed()) == 3
    assert (set(devices(cluster)), cluster.placeholders()) == (set(cluster.placed()), [])


def test_a_preemptor_gets_its_victims_device(cluster):
    cluster.set_queues(impatient(queue("a", guaranteed={GPU: 1}), queue("b")))
    cluster.settle(node("n"), gpus("n"), tenant("borrower", requests={GPU: 1}))
    cluster.settle(tenant("owner", "root.a", requests={GPU: 1}), seconds=40)
    assert (len(evicted(cluster)), devices(cluster)) == (1, {"owner": ["n/gpu0"]})


@pytest.mark.parametrize("broken", ["gpu0", "gpu1"])
def test_no_pod_is_evicted_for_a_device_that_has_been_tainted_under_it(cluster, broken):
    cluster.set_queues(impatient(queue("a", guaranteed={GPU: 1}), queue("b")))
    cluster.settle(node("n"), gpus("n", 2), *tenants("borrower", 2, requests={GPU: 1}))
    [sound] = [name for name, held in devices(cluster).items() if held != [f"n/{broken}"]]
    cluster.settle(taint_rule(device=broken), tenant("owner", "root.a", requests={GPU: 1}), seconds=40)
    assert (evicted(cluster), "owner" in cluster.placed()) == ([sound], True)


@pytest.mark.parametrize("other", [node("b", resources={GPU: 1}), node("b")], ids=["plugin", "dra"])
def test_a_refused_binding_frees_the_devices_and_leaves_no_trace_in_the_pod(cluster, other):
    cluster.inject(binding(node="a"), answer=Outcome.REFUSED)
    cluster.settle(node("a"), gpus("a"), other, gpus("b"), asking("p"), seconds=10)
    is_plugin = GPU in other["status"]["allocatable"]
    assert cluster.placed() == {"p": "b"}
    assert (devices(cluster), bool(cluster.pod("p").extended_claim)) == (
        {} if is_plugin else {"p": ["b/gpu0"]},
        not is_plugin,
    )


@pytest.mark.parametrize("write", [creation, patch_of(DEVICE_CLAIM), patch_of(POD), binding()])
@pytest.mark.parametrize("how", ["hold", "lose_reply"])
def test_a_restart_or_a_lost_reply_at_any_write_ends_with_one_claim(cluster, write, how):
    cluster.inject(write, times=1, **{how: True})
    cluster.settle(node("n"), gpus("n"), asking("p"))
    cluster.restart()
    cluster.run(20)
    assert (cluster.placed(), devices(cluster)) == ({"p": "n"}, {"p": ["n/gpu0"]})
    assert len(cluster.server.views(DEVICE_CLAIM)) == 1


def test_a_pod_that_loses_its_turn_in_a_restart_gives_up_its_devices(cluster):
    cluster.inject(binding("p"), hold=True)
    cluster.settle(node("n"), gpus("n"), asking("p"))
    cluster.stop()
    cluster.create(asking("urgent", priority=9))
    cluster.restart()
    cluster.run(10)
    assert (cluster.placed(), devices(cluster)) == ({"urgent": "n"}, {"urgent": ["n/gpu0"]})


def test_partitions_that_overlap_count_only_as_far_as_they_fit_together(cluster):
    parts = (
        partition(device("half0"), slots=1),
        partition(device("whole"), slots=2),
        partition(device("half1"), slots=1),
    )
    cluster.settle(node("n"), device_slice("n", *parts, shared=counters(slots=2)), asking("three", 3), seconds=30)
    assert "too little" in cluster.pod("three").condition.message
    cluster.settle(asking("a"), asking("b"), asking("c"), seconds=30)
    assert devices(cluster) == {"a": ["n/half0"], "b": ["n/half1"]}
    assert cluster.pod("c").condition.reason == "Unschedulable"
