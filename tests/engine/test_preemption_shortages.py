"""A guarantee is judged in the resources that are short, on a node or under a maximum."""

import pytest

from tests.engine.observing import evicted, running
from tests.engine.staging import GPU, gang, impatient, owed, tenant, tenants
from tests.gang_manifests import group_pods, pod_group
from tests.manifests import node
from tests.queue_files import queue

ONE_GPU = {"requests": {GPU: 1}}


def lend_the_gpus(cluster, cores, cpu_each=2):
    """Each queue is guaranteed four cores and two GPUs. `a` uses six cores, and `b` all four GPUs."""
    cluster.set_queues(impatient(*(queue(name, guaranteed={"vcore": 4, GPU: 2}) for name in "ab")))
    cluster.settle(node("n", cpu=cores, resources={GPU: 4}), tenant("prep", "root.a", "n", cpu=6))
    cluster.settle(*tenants("b", 4, on="n", cpu=cpu_each, **ONE_GPU))


@pytest.mark.parametrize("cpu_each", [2, 1], ids=["the lender is above in cores", "the lender is not"])
@pytest.mark.parametrize(
    "wanted",
    [tenants("a", 3, "root.a", **ONE_GPU), gang("coscheduling", "a", 2, "root.a", **ONE_GPU)],
    ids=["pods", "a gang"],
)
def test_a_queue_that_borrows_idle_cores_reclaims_its_gpus(cluster, wanted, cpu_each):
    lend_the_gpus(cluster, 64, cpu_each)
    cluster.settle(*wanted, seconds=20)
    assert running(cluster) == {"prep": 1, "a": 2, "b": 2}


def test_it_takes_nothing_where_the_cores_are_short_too(cluster):
    lend_the_gpus(cluster, 14)
    cluster.settle(node("idle"), tenant("a", "root.a", **ONE_GPU), seconds=20)
    assert evicted(cluster) == []


@pytest.mark.parametrize("cores", [15, 16, 64])
def test_victims_that_come_back_start_no_cycle(cluster, cores):
    lend_the_gpus(cluster, cores, cpu_each=1)
    cluster.settle(*tenants("a", 4, "root.a", **ONE_GPU))
    for _ in range(6):
        again = (name for name in evicted(cluster) if not cluster.pod(f"{name}-again"))
        cluster.settle(*(tenant(f"{name}-again", f"root.{name[0]}", **ONE_GPU) for name in again), seconds=20)
    assert (running(cluster), len(evicted(cluster))) == ({"prep": 1, "a": 2, "b": 2}, 2)


def test_a_generous_guarantee_of_memory_gives_no_right_to_cores(cluster):
    cluster.set_queues(impatient(queue("a", guaranteed={"vcore": 1, "memory": "1Ti"}), queue("b")))
    cluster.settle(node("n"), *tenants("old", 4, on="n"), *tenants("new", 3, "root.a"), seconds=20)
    assert running(cluster) == {"old": 3, "new": 1}


def spark(cluster, name, queue_name, cores, executors):
    declared = pod_group(name, 1, minResources={"cpu": str(cores)})
    cluster.settle(declared, *group_pods(name, 1, queue_name, role="driver"), seconds=10)
    cluster.settle(*group_pods(name, executors, queue_name, role="executor"), seconds=10)


@pytest.mark.parametrize(
    ("executors", "cores", "left"),
    [
        pytest.param(7, 4, {"first": 4, "second": 4}, id="for all its minResources"),
        pytest.param(7, 5, {"first": 8, "second": 0}, id="unless they exceed its guarantee"),
        pytest.param(5, 2, {"first": 4, "second": 2}, id="from a job that never used all its own"),
    ],
)
def test_a_spark_job_reclaims_its_share_under_a_full_parent(cluster, executors, cores, left):
    cluster.set_queues(impatient(owed("p", 8, owed("a", 4), owed("b", 4), maximum={"vcore": 8})))
    cluster.create(node("n", cpu=32))
    spark(cluster, "first", "root.p.b", 8, executors)
    spark(cluster, "second", "root.p.a", cores, cores - 1 if left["second"] else 0)
    assert {name: running(cluster)[name] for name in left} == left
    assert "first-driver-0" in cluster.placed()
