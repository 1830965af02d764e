"""Application summaries at the end of a process. `test_events.py` has their form."""

import re

import pytest
from structlog.testing import capture_logs

from moorage.engine.engine import Engine
from moorage.engine.view import View
from moorage.web.chargeback import Chargeback
from tests.manifests import node, pod
from tests.simulation.simulation import Simulation


@pytest.fixture
def cluster():
    simulation = Simulation()
    simulation.create(node("n"))
    return simulation


@pytest.fixture
def bills():
    """Gives the id, the state and the pod-seconds of each line so far."""
    line = re.compile(r"ApplicationID: (\w+),.* State: (\w+),.* ResourceUsage: \w+\{(?:.*?pods=(\d+))?")
    with capture_logs() as logs:
        yield lambda: [
            (*found[0][:2], int(found[0][2] or 0)) for each in logs if (found := line.findall(each["event"]))
        ]


def start(cluster, engine=None):
    cluster.restart(engine)
    return Chargeback(View(cluster.engine))


def finish(cluster, name, after_s):
    cluster.run(after_s)
    cluster.finish(name)
    cluster.run(0.1)


def test_each_pod_is_billed_once_through_a_restart(cluster, bills):
    chargeback = start(cluster)
    cluster.create(pod("done", app="brief"), pod("part", app="etl"), pod("rest", app="etl"), pod("on", app="steady"))
    finish(cluster, "part", 100.1)
    finish(cluster, "done", 10)
    for _ in range(2):
        chargeback.close()
    assert bills() == [("brief", "Completed", 110), ("etl", "Running", 100)]
    cluster.run(40)  # Nothing more comes from a process that has closed its books.
    start(cluster)
    finish(cluster, "rest", 50)
    cluster.run(31)
    assert bills()[2:] == [("etl", "Completed", 200)]


def test_a_deposed_leader_leaves_to_its_successor_the_pods_that_ended_after_its_lease(cluster, bills):
    chargeback = start(cluster)
    chargeback.leads = lambda: True
    cluster.create(pod("early", app="etl"), pod("late", app="etl"), pod("done", app="brief"))
    finish(cluster, "early", 100.1)
    finish(cluster, "done", 0)
    chargeback.leads = lambda: False
    finish(cluster, "late", 20)
    cluster.run(31)
    chargeback.close()
    assert bills() == [("brief", "Completed", 100), ("etl", "Completed", 100)]


def test_a_leader_that_renews_its_lease_after_all_bills_what_ended_meanwhile(cluster, bills):
    chargeback = start(cluster)
    chargeback.leads = lambda: False
    cluster.create(pod("p", app="etl"))
    finish(cluster, "p", 100.1)
    cluster.run(31)
    chargeback.review_doubts()
    assert bills() == []
    chargeback.leads = lambda: True
    chargeback.review_doubts()
    chargeback.close()
    assert bills() == [("etl", "Completed", 100)]


def test_a_shadow_bills_nothing(cluster, bills):
    cluster.checking = False
    chargeback = start(cluster, Engine(shadows=True))
    cluster.create(pod("p", app="etl", nodeName="n"))
    finish(cluster, "p", 100)
    assert cluster.applications()["etl"].spent
    chargeback.close()
    assert bills() == []
