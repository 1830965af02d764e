"""The side-by-side benchmark still runs, and notices a scheduler that cheats."""

import pytest

from benchmarks.contenders import CONTENDERS, MOORAGE
from benchmarks.heat import run_heat
from benchmarks.workloads import WORKLOADS


@pytest.mark.parametrize("contender", CONTENDERS)
def test_each_contender_drains_a_small_backlog(contender):
    figures = run_heat(contender, WORKLOADS["plain"], nodes=4, pods=20)

    assert figures.pods_per_s > 0
    assert 0 < figures.events_per_pod <= 1


def test_each_pod_of_the_preemption_workload_needs_one_victim():
    figures = run_heat(MOORAGE, WORKLOADS["preemption"], nodes=2, pods=4)

    assert figures.bound == figures.victims == 4


@pytest.mark.parametrize(
    ("name", "nodes", "pods", "complaint"),
    [
        ("plain", 1, 33, "too little cpu"),
        ("selectors", 2, 1, "outside its pool"),
        ("selectors", 5, 1, "does not tolerate"),
        ("anti-affinity", 1, 2, "shares a node"),
        ("spread", 1, 2, "is skewed"),
        ("volumes", 1, 1, "has no disk"),
    ],
)
def test_binding_every_pod_to_the_last_node_is_found_out(cluster, name, nodes, pods, complaint):
    workload = WORKLOADS[name]
    cluster.create(*map(workload.node, range(nodes)), *workload.prerequisites(nodes, pods))
    for manifest in map(workload.pod, range(pods)):
        manifest["spec"]["nodeName"] = f"node-{nodes - 1}"
        cluster.create(manifest)

    with pytest.raises(AssertionError, match=complaint):
        workload.verify(cluster.api)
