"""A PodGroup's `minResources` keeps room on the nodes that its pods can use, and on no others."""

from tests.engine.observing import running
from tests.gang_manifests import group_pods, pod_group
from tests.manifests import node
from tests.queue_files import job

ETL = {"nodeSelector": {"pool": "etl"}}


def driver(name, cores, **options):
    return pod_group(name, 1, minResources={"cpu": str(cores)}), *group_pods(name, 1, **options)


def pools(general=32):
    return node("etl", labels={"pool": "etl"}), node("general", cpu=general)


def test_drivers_do_not_fill_their_pool_although_other_nodes_are_idle(cluster):
    cluster.settle(*pools(), *(each for name in "abcd" for each in driver(name, 3, **ETL)))
    assert running(cluster) == {"a": 1}
    cluster.settle(*group_pods("a", 1, role="executor", cpu=2, **ETL))
    assert running(cluster)["a"] == 2


def test_a_tainted_node_is_no_room_for_a_group_that_does_not_tolerate_it(cluster):
    tainted = node("special", cpu=32, taints=[{"key": "special", "effect": "NoSchedule"}])
    cluster.settle(node("n"), tainted, *driver("job", 3))
    cluster.settle(*job("rival", count=4), *job("tolerant", count=4, tolerations=[{"operator": "Exists"}]))
    assert running(cluster) == {"job": 1, "rival": 1, "tolerant": 4}


def test_a_pod_is_barred_only_from_the_pool_whose_room_is_kept(cluster):
    cluster.settle(*pools(general=2), *driver("job", 4, **ETL))
    cluster.settle(*job("rival", count=3))
    assert cluster.placed() == {"job-0": "etl", "rival-0": "general", "rival-1": "general"}
    assert "minResources" in cluster.pod("rival-2").condition.message


def test_a_pool_that_is_short_costs_the_other_nodes_nothing(cluster):
    cluster.settle(*pools(general=4), *job("old", count=3, **ETL))
    cluster.settle(*driver("job", 4, **ETL))
    cluster.settle(*driver("wide", 3))
    cluster.settle(*job("rival", count=3))
    assert running(cluster) == {"old": 3, "job": 1, "wide": 1, "rival": 1}


def test_a_group_that_can_use_any_node_leaves_a_small_pool_to_others_while_the_rest_has_room(cluster):
    cluster.settle(*pools(), *driver("wide", 20, cpu=5))
    cluster.settle(*driver("job", 2, **ETL), *job("rival", count=2, **ETL))
    assert running(cluster) == {"wide": 1, "job": 1, "rival": 2}


def test_more_than_its_pool_has_keeps_nothing_since_the_pods_to_come_must_go_elsewhere(cluster):
    cluster.settle(*pools(), *driver("job", 20, **ETL))
    cluster.settle(*job("rival", count=3, **ETL))
    assert running(cluster) == {"job": 1, "rival": 3}


def test_room_that_no_new_pod_has_claimed_for_five_minutes_is_lent_but_not_to_another_driver(cluster):
    """An autoscaler would see that the rivals fit a node, and so would never add one."""
    cluster.settle(node("n", cpu=6), *driver("job", 6))
    cluster.settle(*driver("other", 4), *job("rival"), seconds=200)
    cluster.settle(*group_pods("job", 1, role="executor"), seconds=200)
    assert running(cluster) == {"job": 2}
    cluster.settle(seconds=110)
    assert running(cluster) == {"job": 2, "rival": 1}


def test_room_stays_kept_while_a_member_waits_for_it(cluster):
    cluster.settle(node("n", cpu=4), *job("old"), *driver("job", 4))
    cluster.settle(*group_pods("job", 1, role="executor", cpu=3), *job("rival"), seconds=1000)
    cluster.finish("old-0")
    cluster.settle()
    assert running(cluster) == {"job": 2}
