"""A victim that takes all of its grace period."""

from tests.node.nodes import patiently
from tests.node.rig import is_bound, real_pod, version
from tests.queue_files import document, identity, queue

STUBBORN = "trap 'printf warned >/dev/termination-log' TERM; echo started; while true; do sleep 1d & wait; done"
KILLED = 128 + 9


def test_the_preemptor_starts_once_the_grace_period_is_over_and_nobody_takes_its_room(cluster):
    owed = queue("owed", guaranteed={"vcore": 1}, properties={"preemption.delay": "1ms"})
    cluster.configure({"queues.yaml": document(queue("spare"), owed)})
    cluster.start_scheduler()
    spare = {"on": "a", "annotations": identity("root.spare")}
    cluster.create(real_pod("victim", 1, STUBBORN, app="borrower", terminationGracePeriodSeconds=20, **spare))
    cluster.wait_running("victim")
    patiently(lambda: "started" in cluster.kubectl("logs", "victim"))

    cluster.create(real_pod("preemptor", 1, on="a", app="owner", annotations=identity("root.owed")))
    cluster.witness.first("preemptor", lambda seen: seen["status"].get("nominatedNodeName") == "a")
    cluster.create(real_pod("later", "500m", app="later", **spare))
    assert "To fit a, free 500m CPU there." in cluster.wait_refused("later")

    victim = cluster.wait_ended("victim")
    end = victim["status"]["containerStatuses"][0]["state"]["terminated"]
    assert (victim["metadata"]["deletionGracePeriodSeconds"], end["message"], end["exitCode"]) == (20, "warned", KILLED)
    assert cluster.wait_running("preemptor") == "a"
    assert version(victim) < version(cluster.witness.first("preemptor", is_bound))
    assert cluster.node_of("later") is None
