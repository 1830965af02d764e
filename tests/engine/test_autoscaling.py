"""Autoscalers add nodes for `Unschedulable` pods, so those are the pods that quota will admit, and no fewer."""

import pytest

from tests.engine.observing import reasons, running
from tests.gang_manifests import group_pods, pod_group
from tests.manifests import REQUIRED, node
from tests.queue_files import document, job, queue

NOBODY = {"topologyKey": "zone", "labelSelector": {"matchLabels": {"app": "nobody"}}}


@pytest.fixture(autouse=True)
def _four_cores(cluster):
    cluster.set_queues(document(queue("default", maximum={"vcore": 4}), queue("other")))


def fill(cluster):
    cluster.settle(node("full"), *job("filler", "root.other", cpu=4))


@pytest.mark.parametrize("kept", [{}, {"minResources": {"cpu": "2"}}, {"minResources": {"cpu": "3"}}])
def test_an_elastic_group_brings_nodes_only_for_its_quota(cluster, kept):
    pods = group_pods("job", 20)
    fill(cluster)
    cluster.settle(pod_group("job", 2, **kept), *pods, seconds=10)
    assert reasons(cluster, pods) == {"Unschedulable": 4, "SchedulingSkipped": 16}
    cluster.settle(node("small", cpu=2), seconds=10)
    assert reasons(cluster, pods) == {"Unschedulable": 2, "SchedulingSkipped": 16}
    cluster.settle(node("large", cpu=32))
    assert running(cluster)["job"] == 4


@pytest.mark.parametrize("is_gang", [False, True], ids=["pods", "a gang"])
@pytest.mark.parametrize("has_nodes", [False, True], ids=["scaled to zero", "full"])
def test_a_mistyped_selector_does_not_keep_valid_pods_from_their_nodes(cluster, has_nodes, is_gang):
    if has_nodes:
        fill(cluster)
    options = {"cpu": 2, "nodeSelector": {"pool": "mistyped"}}
    odd, valid = group_pods("odd", 2, **options) if is_gang else job("odd", count=2, **options), job("valid", count=6)
    cluster.settle(pod_group("odd", 2), *odd)
    cluster.settle(*valid, seconds=10)
    assert reasons(cluster, odd) == {"Unschedulable": 2}  # Its pool may exist, and have no nodes yet.
    assert reasons(cluster, valid) == {"Unschedulable": 4, "SchedulingSkipped": 2}


def test_nor_does_a_pod_that_a_node_with_room_refuses(cluster):
    cluster.settle(node("n", cpu=3), *job("odd", cpu=2, affinity={"podAffinity": {REQUIRED: [NOBODY]}}))
    cluster.settle(node("full"), *job("filler", "root.other", cpu=4))
    cluster.settle(*job("valid", cpu=4), seconds=10)
    assert cluster.pod("valid-0").condition.reason == "Unschedulable"


def test_pods_for_a_pool_without_nodes_get_only_the_quota_that_those_ahead_leave(cluster):
    fill(cluster)
    cluster.settle(*job("first", count=3))
    cluster.settle(*(later := job("later", count=5, nodeSelector={"pool": "gpu"})), seconds=10)
    assert reasons(cluster, later) == {"Unschedulable": 1, "SchedulingSkipped": 4}


def test_many_pools_without_nodes_cannot_each_bring_nodes_for_the_whole_quota(cluster):
    pods = [each for number in range(10) for each in job(f"job{number}", cpu=4, nodeSelector={"pool": str(number)})]
    cluster.settle(*pods, seconds=10)
    assert reasons(cluster, pods) == {"Unschedulable": 3, "SchedulingSkipped": 7}


def test_a_job_that_room_is_kept_for_brings_the_node_that_frees_the_pods_behind_it(cluster):
    cluster.settle(node("n"), *job("old", "root.other"))
    cluster.settle(*job("large", "root.other", cpu=4), seconds=10)
    cluster.settle(*job("small", "root.other"))
    assert (running(cluster), cluster.pod("large-0").condition.reason) == ({"old": 1}, "Unschedulable")
    cluster.settle(node("new"))
    assert running(cluster) == {"old": 1, "large": 1, "small": 1}
