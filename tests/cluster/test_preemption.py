"""What a real API server shows of a preemption."""

import pytest

from tests.cluster.identities import SCHEDULER_RULES, service_account
from tests.cluster.waiting import eventually, stays
from tests.manifests import node, pod
from tests.queue_files import document, identity, queue


@pytest.fixture
def full(cluster):
    """One node, filled by a pod that is slow to stop."""
    owed = queue("owed", guaranteed={"vcore": 1}, properties={"preemption.delay": "1ms"})
    cluster.configure({"queues.yaml": document(queue("spare"), owed)})
    slow = identity("root.spare") | {"moorage/stop-for": "1h"}
    cluster.create(node("n", cpu=1), pod("victim", app="borrower", annotations=slow))
    cluster.start_scheduler(user=service_account(cluster.plane, "scheduler", SCHEDULER_RULES))
    eventually(lambda: cluster.pod("victim")["status"]["phase"] == "Running")


def preemptor():
    return pod("preemptor", app="owner", annotations=identity("root.owed"))


@pytest.mark.usefixtures("full")
def test_the_victim_is_told_why_and_the_preemptor_shows_where_it_waits(cluster):
    cluster.create(preemptor())
    assert eventually(lambda: cluster.pod("victim")["metadata"].get("deletionGracePeriodSeconds")) == 30
    (mark,) = (each for each in cluster.pod("victim")["status"]["conditions"] if each["type"] == "DisruptionTarget")
    assert (mark["status"], mark["reason"]) == ("True", "PreemptionByScheduler")
    eventually(lambda: any("preemptor" in event["message"] for event in cluster.events("victim", "Preempted")))
    assert eventually(lambda: cluster.pod("preemptor")["status"].get("nominatedNodeName")) == "n"
    assert cluster.node_of("preemptor") is None
    cluster.delete_pod("victim")
    assert cluster.wait_bound("preemptor") == "n"


@pytest.mark.usefixtures("full")
def test_a_late_deletion_spares_the_victims_namesake(cluster):
    with cluster.proxy.hold("delete pods") as held:
        cluster.create(preemptor())
        eventually(lambda: held.hits)
        cluster.delete_pod("victim")
        cluster.create(pod("victim", schedulerName="another"))
    assert cluster.wait_bound("preemptor") == "n"
    stays(lambda: cluster.pod("victim"))
