"""Corners of kept room, each reduced from a seed of the busy cluster."""

from tests.engine.observing import explain
from tests.engine.staging import gang
from tests.manifests import node, pod


def test_explain_advises_no_smaller_request_for_room_that_is_kept(cluster):
    cluster.settle(node("a"), pod("old", cpu=2), seconds=1)
    cluster.settle(*gang("coscheduling", "first", 2, cpu=2))
    cluster.settle(pod("later", cpu=3))
    assert explain(cluster, "later").advice == ()
    cluster.delete("first-0")
    cluster.run(3)
    assert explain(cluster, "later").advice == ("To fit a, ask for 2 CPUs instead of 3.",)
