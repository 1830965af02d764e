"""Nodes come, go and change, and other schedulers' pods take room on them."""

from random import Random

import pytest

from moorage.model.kinds import NODE
from tests.manifests import container, node, pod

GPU = "nvidia.com/gpu"


def resize(cluster, name, cpu):
    cluster.change_pod(name, {"spec": {"containers": pod(name, cpu)["spec"]["containers"]}})
    cluster.run(1)


def test_a_node_replaced_during_a_lost_watch_has_only_its_new_labels_and_size(cluster):
    cluster.create(node("n", cpu=8, labels={"pool": "old"}), pod("resident"))
    cluster.run(1)
    cluster.scheduler.lagging.add(NODE)
    cluster.server.delete(NODE, "n")
    cluster.create(node("n", cpu=2, labels={"pool": "new"}))
    cluster.scheduler.relist(NODE)
    cluster.create(
        pod("old", nodeSelector={"pool": "old"}), *(pod(f"new{i}", nodeSelector={"pool": "new"}) for i in range(2))
    )
    cluster.run(1)
    assert list(cluster.placed()) == ["resident", "new0"]


def test_the_cluster_capacity_follows_nodes_that_come_and_go_during_a_burst(cluster):
    chance, present = Random(1), set()
    for number in range(150):
        name = f"n{chance.randrange(6)}"
        cluster.server.delete(NODE, name) if name in present else cluster.create(node(name, cpu=40))
        present ^= {name}
        cluster.create(pod(f"p{number}"))
        cluster.run(0.02)
        assert cluster.engine.cluster.table.capacity.cpu == 40_000 * len(present)
    cluster.create(node("spare", cpu=150, pods=150))
    cluster.run(1)
    assert cluster.engine.tree.root.allocated.pods == 150


def test_an_overbooked_node_still_takes_pods_that_ask_for_something_else(cluster):
    cluster.create(node("n", memory="4Gi"), pod("resident", memory="3Gi"))
    cluster.run(1)
    cluster.server.patch(NODE, "n", {"status": {"allocatable": {"memory": "1Gi"}}})
    cluster.create(pod("memory", memory="1Mi"), pod("cpu", memory=None))
    cluster.run(1)
    assert list(cluster.placed()) == ["resident", "cpu"]
    cluster.finish("resident")
    cluster.run(1)
    assert list(cluster.placed()) == ["memory", "cpu"]


def test_a_foreign_pod_takes_room_at_each_size_and_is_charged_to_no_queue(cluster):
    cluster.create(pod("foreign", schedulerName="other", nodeName="n"), node("n", cpu=4))
    resize(cluster, "foreign", 3)
    cluster.create(*(pod(f"p{i}") for i in range(4)))
    cluster.run(1)
    assert cluster.engine.tree.root.allocated.pods == 1
    resize(cluster, "foreign", 2)
    assert cluster.engine.tree.root.allocated.pods == 2
    cluster.finish("foreign")
    cluster.run(1)
    assert cluster.engine.tree.root.allocated.pods == 4


def test_a_resize_is_charged_at_once_even_beyond_the_node(cluster):
    cluster.create(node("n", cpu=2), pod("p"))
    cluster.run(1)
    resize(cluster, "p", 3)
    assert cluster.engine.tree.root.allocated.cpu == 3000


def test_sidecars_init_containers_and_best_effort_gpus_are_all_charged(cluster):
    init = [container("sidecar", {"cpu": 2}, restartPolicy="Always"), container("setup", {"cpu": 3})]
    cluster.create(node("n", cpu=8, resources={GPU: 1}), pod("staged", memory=None, initContainers=init))
    cluster.create(*(pod(f"gpu{i}", cpu=None, memory=None, requests={GPU: 1}) for i in range(2)))
    cluster.run(1)
    assert cluster.engine.tree.root.allocated.named() == {"cpu": 5000, GPU: 1, "pods": 2}


@pytest.mark.parametrize("request_", [{"memory": "50E"}, {"cpu": "1e30"}])
@pytest.mark.parametrize("node_name", ["", "other"], ids=["waiting", "bound"])
def test_absurd_requests_wrap_no_sum_and_harm_no_neighbour(cluster, request_, node_name):
    cluster.create(node("n"), node("other"), *(pod(f"huge{i}", **request_, nodeName=node_name) for i in range(3)))
    cluster.create(pod("ordinary"))
    cluster.run(1)
    assert [name for name, where in cluster.placed().items() if where == "n"] == ["ordinary"]


@pytest.mark.parametrize(
    ("spec", "feature"),
    [
        ({"hostNetwork": True, "hostUsers": False}, "UserNamespacesHostNetworkSupport"),
        (
            {"initContainers": [container(restartPolicyRules=[{"action": "RestartAllContainers"}])]},
            "RestartAllContainersOnContainerExits",
        ),
        ({"containers": [container(volumeMounts=[{"bindMountOptions": ["noexec"]}])]}, "VolumeBindMountOptions"),
    ],
)
def test_a_pod_waits_for_a_node_that_declares_the_feature_that_it_needs(cluster, spec, feature):
    cluster.settle(node("n"), pod("p", **spec), pod("plain", hostNetwork=True))
    assert cluster.placed() == {"plain": "n"}
    assert f"1 without the declared feature {feature}" in cluster.pod("p").condition.message
    cluster.server.patch(NODE, "n", {"status": {"declaredFeatures": [feature]}})
    cluster.run(1)
    assert cluster.pod("p").node == "n"


@pytest.mark.parametrize(
    ("operator", "value", "tolerates"),
    [("Gt", "901", True), ("Gt", "900", False), ("Lt", "-5", True), ("Lt", "901", False), ("Gt", "0950", False)],
)
def test_a_toleration_can_compare_numbers(cluster, operator, value, tolerates):
    tainted = node("n", taints=[{"key": "sla", "value": value, "effect": "NoSchedule"}])
    cluster.settle(tainted, pod("p", tolerations=[{"key": "sla", "operator": operator, "value": "900"}]))
    assert bool(cluster.placed()) == tolerates
