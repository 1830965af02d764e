"""Pods are placed so that the GPUs which are left stay usable."""

import pytest

from tests.device_manifests import claim_spec, device_class, device_slice, gpus, share, shareable, user_of, wanted
from tests.manifests import node, pod
from tests.queue_files import document, queue
from tests.topology_manifests import GPU


def gpu_nodes(names, count=4, **options):
    return [node(name, **({"cpu": 32} | options), resources={GPU: count}) for name in names]


def gpu_pod(name, count=1, **options):
    return pod(name, requests={GPU: count}, **options)


def one_by_one(cluster, *pods):
    for each in pods:
        cluster.settle(each, seconds=1)
    return "".join(cluster.placed().get(each["metadata"]["name"], "-") for each in pods)


@pytest.mark.parametrize(("policy", "nodes"), [(None, "aaaab"), ("binpacking", "aaaab"), ("fair", "abcd-")])
def test_small_pods_share_a_node_unless_the_file_asks_for_fair(cluster, policy, nodes):
    cluster.set_queues(document(queue("default"), **({"nodesortpolicy": {"type": policy}} if policy else {})))
    cluster.settle(*gpu_nodes("abcd"))
    assert one_by_one(cluster, *(gpu_pod(f"small{n}") for n in range(4)), gpu_pod("large", 4)) == nodes


def test_claimed_gpus_are_packed_too(cluster):
    cluster.claim_controller.templates["one"] = claim_spec(wanted())
    cluster.settle(device_class(), *(node(name, cpu=32) for name in "abc"), *(gpus(name, 2) for name in "abc"))
    assert one_by_one(cluster, *(user_of(template="one", name=f"p{n}") for n in range(4))) == "aabb"


def test_a_share_goes_where_it_leaves_the_smallest_hole(cluster):
    for size in 4, 10, 12, 6:
        cluster.claim_controller.templates[str(size)] = claim_spec(share(f"{size}Gi"))
    slices = [device_slice(name, shareable("gpu0")) for name in "abc"]
    cluster.settle(device_class(), *(node(name, cpu=32) for name in "abc"), *slices)
    assert one_by_one(cluster, *(user_of(template=str(size), name=f"p{size}") for size in (10, 12, 4, 6))) == "abba"


def test_pods_without_gpus_keep_off_the_gpu_nodes_while_they_can(cluster):
    cluster.settle(*gpu_nodes("a"), node("c", cpu=8))
    assert one_by_one(cluster, *(pod(f"p{n}", cpu=4) for n in range(3))) == "cca"


def test_they_spread_over_the_cpu_that_no_gpu_needs(cluster):
    cluster.settle(*gpu_nodes("ab"), node("c", cpu=32), gpu_pod("seen", cpu=2, nodeName="a"))
    assert one_by_one(cluster, *(pod(f"p{n}", cpu=8) for n in range(3))) == "bca"


def test_a_small_pod_spares_the_only_node_that_fits_a_shape_in_demand(cluster):
    cluster.settle(*gpu_nodes("a", 8), *gpu_nodes("b", 8, cpu=8), *gpu_nodes("c", 8))
    assert one_by_one(cluster, gpu_pod("large", 8, cpu=16), gpu_pod("small", cpu="100m")) == "ab"


def test_a_pods_own_preference_comes_first(cluster):
    term = {"weight": 1, "preference": {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["b"]}]}}
    affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [term]}}
    cluster.settle(*gpu_nodes("ab"))
    assert one_by_one(cluster, gpu_pod("first"), gpu_pod("second", affinity=affinity)) == "ab"
