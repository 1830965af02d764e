"""Devices are allocated and reserved before their pod is bound, and no failure gives one two owners."""

import pytest

from moorage.engine.events import Listed, Outcome, Unavailable
from moorage.model.device_claims import DELETE_PROTECTION
from moorage.model.kinds import DEVICE_CLAIM, DEVICE_KINDS, DEVICE_SLICE, POD
from tests.device_manifests import (
    ATTRIBUTES,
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
from tests.manifests import HOSTNAME, claim, local_volume, node, node_selector, pod, storage_class
from tests.queue_files import document, queue
from tests.simulation.network import CLIENT_TIMEOUT_S, binding, patch_of


@pytest.fixture(autouse=True)
def _class(cluster):
    cluster.create(device_class())


def stored(cluster, name):
    return cluster.get(DEVICE_CLAIM, f"default/{name}")


def devices_of(cluster, name):
    allocation = stored(cluster, name).allocation
    return [f"{result.pool}/{result.device}" for result in allocation.devices.results] if allocation else []


def consumers(cluster, name):
    return [consumer.name for consumer in stored(cluster, name).reserved_for]


def status_write(name=None):
    return lambda request: patch_of(DEVICE_CLAIM, name)(request) and request.subresource == "status"


def allocated_on(pool, **status):
    results = [{"request": "r0", "driver": DRIVER, "pool": pool, "device": "gpu0"}]
    allocation = {"devices": {"results": results}, "nodeSelector": node_selector(HOSTNAME, pool)}
    return {"status": {"allocation": allocation, **status}}


def test_a_claim_is_protected_allocated_and_reserved_before_the_binding(cluster):
    theirs = device_claim("c")
    theirs["metadata"]["finalizers"] = ["example.com/theirs"]
    slow = cluster.inject(binding(), hold=True)
    cluster.settle(node("a", cpu=64), node("b"), gpus("b"), theirs, user_of("c"))

    assert stored(cluster, "c").finalizers == ("example.com/theirs", DELETE_PROTECTION)
    assert (devices_of(cluster, "c"), consumers(cluster, "c")) == (["b/gpu0"], ["p"])
    slow.lift()
    assert cluster.placed() == {"p": "b"}


def test_a_pod_with_a_volume_and_a_device_goes_where_both_are(cluster):
    cluster.settle(*map(node, "abc"), gpus("a"), gpus("b"), storage_class(), claim("data"), device_claim("c"))
    both = pod("p", claims=["data"], resourceClaims=user_of("c")["spec"]["resourceClaims"])
    cluster.settle(local_volume("on-b", "b"), local_volume("on-c", "c"), both)

    assert (cluster.placed(), cluster.claim("data").volume, devices_of(cluster, "c")) == (
        {"p": "b"},
        "on-b",
        ["b/gpu0"],
    )


def test_a_burst_uses_every_device_once_though_the_watch_lags(cluster):
    cluster.settle(node("a"), node("b"), gpus("a", 2), gpus("b", 2), *(device_claim(f"c{i}") for i in range(6)))
    cluster.scheduler.lagging.add(DEVICE_CLAIM)
    cluster.settle(*(user_of(f"c{i}", name=f"p{i}") for i in range(6)))

    given = sorted(each for i in range(6) for each in devices_of(cluster, f"c{i}"))
    assert (given, len(cluster.placed())) == (["a/gpu0", "a/gpu1", "b/gpu0", "b/gpu1"], 4)


def test_a_templates_device_passes_to_the_next_pod_even_after_a_restart(cluster):
    cluster.claim_controller.templates["t"] = claim_spec(wanted())
    cluster.settle(node("n"), gpus("n"), user_of(template="t", name="first"))
    cluster.restart()
    cluster.settle(user_of(template="t", name="second"))
    assert cluster.placed() == {"first": "n"}

    cluster.finish("first")
    cluster.run(1)
    assert cluster.placed() == {"second": "n"}


def test_pods_that_share_a_claim_are_reserved_together_up_to_its_limit(cluster):
    cluster.checking = False
    cluster.settle(*(node(name, cpu=300, pods=300) for name in "ab"), gpus("a"), gpus("b"), device_claim("c"))
    cluster.settle(*(user_of("c", name=f"p{i:03}") for i in range(257)))

    assert list(cluster.placed().values()) == ["a"] * 256
    assert sum(map(patch_of(DEVICE_CLAIM), cluster.requests)) == 2
    assert "has 256 consumers" in cluster.pod("p256").condition.message
    cluster.finish("p000")
    cluster.run(1)
    assert cluster.pod("p256").node == "a"


def test_a_parked_pod_wakes_for_each_thing_that_it_lacks(cluster):
    cluster.settle(node("n"), user_of("c"))
    for lack, remedy in [
        ("ResourceClaim c does not exist", device_claim("c", wanted(of="late"))),
        ("DeviceClass late, which does not exist", device_class("late")),
        ("1 with no devices to be had for claim c", gpus("n")),
    ]:
        assert lack in cluster.pod("p").condition.message
        cluster.settle(remedy)
    assert cluster.placed() == {"p": "n"}


def test_a_bad_selector_holds_back_only_its_own_pod_and_only_while_it_is_bad(cluster):
    picky = device_claim("picky", wanted(f'{ATTRIBUTES}.colour == "red"'))
    cluster.settle(node("n"), gpus("n", 2), picky, device_claim("c"), user_of("picky", name="bad"), user_of("c"))
    assert (cluster.placed(), cluster.pod("bad").condition.reason) == ({"p": "n"}, "SchedulerError")

    cluster.server.patch(DEVICE_SLICE, "n", device_slice("n", *(device(f"gpu{i}", colour="red") for i in range(2))))
    cluster.run(1)
    assert devices_of(cluster, "picky") == ["n/gpu1"]


@pytest.mark.parametrize("kind", DEVICE_KINDS, ids=str)
def test_without_the_api_only_pods_with_claims_wait(cluster, kind):
    cluster.scheduler.receive(Unavailable(kind, "not found"))
    cluster.settle(node("n"), gpus("n"), device_claim("c"), user_of("c"), pod("plain"))
    assert cluster.placed() == {"plain": "n"}
    assert f"needs {kind.plural}" in cluster.pod("p").condition.message

    cluster.scheduler.receive(Listed(kind, cluster.server.views(kind), cluster.timeline.now_s))
    cluster.run(1)
    assert cluster.pod("p").node == "n"


def test_a_refused_binding_gives_the_devices_back_and_the_pod_goes_elsewhere(cluster):
    cluster.inject(binding(node="a"), answer=Outcome.REFUSED)
    cluster.settle(node("a"), node("b"), gpus("a"), gpus("b"), device_claim("c"), user_of("c"))

    assert (cluster.placed(), devices_of(cluster, "c")) == ({"p": "b"}, ["b/gpu0"])


def test_a_rollback_leaves_a_shared_claim_to_its_other_pods(cluster):
    cluster.settle(node("n"), gpus("n"), device_claim("c"), user_of("c", name="stays"))
    cluster.inject(binding("p"), answer=Outcome.REFUSED)
    cluster.create(user_of("c"))
    cluster.run(0.2)  # Past the first rollback, and before the second try.

    assert [event.reason for event in cluster.warnings("p")] == ["PodBindFailure"]
    assert (devices_of(cluster, "c"), consumers(cluster, "c")) == (["n/gpu0"], ["stays"])


def test_a_binding_waits_until_an_earlier_release_can_no_longer_land(cluster):
    def release(request):
        return status_write()(request) and not request.changes["status"]["reservedFor"]

    cluster.inject(binding(), answer=Outcome.REFUSED, times=1)
    slow = cluster.inject(release, hold=True, times=1)
    cluster.settle(node("n"), gpus("n"), device_claim("c"), user_of("c"))
    assert (slow.hits, cluster.placed()) == (1, {})

    cluster.run(CLIENT_TIMEOUT_S + 1)
    slow.lift()
    assert (cluster.placed(), consumers(cluster, "c")) == ({"p": "n"}, ["p"])


def test_an_idle_allocation_that_leaves_the_pod_no_node_is_cleared(cluster):
    cluster.settle(node("full", cpu=1), node("b"), gpus("full"), gpus("b"), device_claim("c") | allocated_on("full"))
    cluster.settle(user_of("c", cpu=2))

    assert (cluster.placed(), devices_of(cluster, "c")) == ({"p": "b"}, ["b/gpu0"])


def test_an_allocation_is_kept_if_it_is_reserved_or_not_to_blame(cluster):
    job = {"apiGroup": "batch", "resource": "jobs", "name": "j", "uid": "job"}
    cluster.server.watchers.remove(cluster.claim_controller.notice)
    cluster.settle(node("a", cpu=1), node("b", cpu=2), device_claim("idle") | allocated_on("b"))
    cluster.settle(device_claim("busy") | allocated_on("a", reservedFor=[job]))
    cluster.settle(user_of("busy", cpu=2), user_of("idle", name="huge", cpu=64))

    assert (cluster.placed(), devices_of(cluster, "busy"), devices_of(cluster, "idle")) == ({}, ["a/gpu0"], ["b/gpu0"])


def test_a_reservation_from_before_a_restart_is_used_or_else_given_up(cluster):
    cluster.inject(binding(), hold=True, times=2)
    cluster.settle(node("a"), node("b"), gpus("a"), gpus("b"), device_claim("c0"), device_claim("c1"))
    cluster.settle(user_of("c0", name="p0"), user_of("c1", name="p1"))
    cluster.stop()
    cluster.settle(pod("squatter", cpu=4, nodeName="b"))
    kept = stored(cluster, "c0")
    cluster.restart()
    cluster.run(1)

    assert cluster.placed() == {"p0": "a", "squatter": "b"}
    assert (stored(cluster, "c0"), devices_of(cluster, "c1"), consumers(cluster, "c1")) == (kept, [], [])


def test_a_pod_that_a_limit_holds_after_a_restart_gives_up_its_devices(cluster):
    cluster.inject(binding(), hold=True)
    cluster.settle(node("n"), gpus("n"), device_claim("c"), user_of("c"))
    assert consumers(cluster, "c") == ["p"]
    cluster.stop()
    cluster.set_queues(document(queue("default", maximum={"vcore": 0, "pods": 1})))
    cluster.restart()
    cluster.run(2)
    assert (devices_of(cluster, "c"), consumers(cluster, "c")) == ([], [])


@pytest.mark.parametrize("deleted_after_s", [1, CLIENT_TIMEOUT_S + 1], ids=["in flight", "timed out"])
def test_a_write_that_may_yet_land_keeps_its_device_though_the_pod_is_gone(cluster, deleted_after_s):
    slow = cluster.inject(status_write("c"), hold=True, times=1)
    cluster.create(node("n"), gpus("n"), device_claim("c"), device_claim("rival"), user_of("c"))
    cluster.run(1)
    no_fence = cluster.inject(patch_of(DEVICE_CLAIM, "c"), answer=Outcome.DEFERRED)
    cluster.run(deleted_after_s)
    cluster.delete("p")
    cluster.create(user_of("rival", name="next"))
    cluster.run(60)
    assert cluster.placed() == {}

    no_fence.lift()
    cluster.run(11)
    slow.lift()
    assert (cluster.placed(), devices_of(cluster, "c")) == ({"next": "n"}, [])


def test_a_write_whose_reply_is_lost_is_found_to_have_landed(cluster):
    cluster.settle(node("n"), gpus("n", 2), device_claim("c"))
    cluster.scheduler.lagging.add(DEVICE_CLAIM)
    cluster.inject(status_write(), lose_reply=True, times=1)
    cluster.settle(user_of("c"))

    assert (cluster.placed(), devices_of(cluster, "c"), cluster.warnings("p")) == ({"p": "n"}, ["n/gpu0"], [])


@pytest.mark.parametrize("loss", ["taken by another scheduler", "withdrawn by its driver"])
def test_a_device_that_is_lost_before_the_write_is_not_allocated(cluster, loss):
    slow = cluster.inject(patch_of(DEVICE_CLAIM), hold=True, times=1)
    cluster.settle(node("a"), node("b"), gpus("a"), gpus("b"), device_claim("c"), user_of("c"))
    if loss == "withdrawn by its driver":
        cluster.server.delete(DEVICE_SLICE, "a")
    else:
        cluster.create(device_claim("theirs") | allocated_on("a"))
    cluster.run(1)
    slow.lift()
    cluster.run(1)

    assert (cluster.placed(), devices_of(cluster, "c")) == ({"p": "b"}, ["b/gpu0"])
    assert [event.reason for event in cluster.warnings("p")] == ["AssumePodFailed"]


@pytest.mark.parametrize(("report", "ends_on"), [("Attached", "a"), ("Failed", "b"), (None, "b")])
def test_a_pod_is_bound_only_once_its_devices_binding_conditions_hold(cluster, report, ends_on):
    fabric = device("gpu0") | {"bindingConditions": ["Attached"], "bindingFailureConditions": ["Failed"]}
    cluster.settle(node("a"), node("b"), device_slice("a", fabric), gpus("b"), device_claim("c"), user_of("c"))
    cluster.restart()
    cluster.run(3)
    assert (cluster.placed(), devices_of(cluster, "c")) == ({}, ["a/gpu0"])
    if report:
        status = {"driver": DRIVER, "pool": "a", "device": "gpu0", "conditions": [{"type": report, "status": "True"}]}
        cluster.server.patch(DEVICE_CLAIM, "default/c", {"status": {"devices": [status]}})
    cluster.run(5 if report else cluster.engine.settings.volume_bind_timeout_s + 5)
    assert (cluster.placed(), devices_of(cluster, "c")) == ({"p": ends_on}, [f"{ends_on}/gpu0"])


def test_the_pods_of_one_template_wait_as_one(cluster):
    cluster.claim_controller.templates["t"] = claim_spec(wanted())
    cluster.settle(node("n", cpu=64), gpus("n"), *(user_of(template="t", name=f"p{n}") for n in range(6)))
    messages = {each.condition.message for each in cluster.server.views(POD) if not each.node}
    assert (len(cluster.engine.pending.pools), len(messages)) == (1, 1)
    cluster.delete(*cluster.placed())
    cluster.run(3)
    assert len(cluster.placed()) == 1
