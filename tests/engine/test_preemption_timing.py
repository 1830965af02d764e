"""Preemption is on time whatever else waits, and starts again when a timer changes what it could do."""

import pytest

from moorage.engine.commands import MarkPreempted
from moorage.engine.events import Outcome
from moorage.engine.writers.evictions import OVERDUE_S, UNDELETABLE_S
from tests.engine.observing import evicted, running
from tests.engine.staging import LINGER, impatient, only_on, owed, tenant, tenants
from tests.gang_manifests import disruption_budget
from tests.manifests import REQUIRED, ZONE, node
from tests.queue_files import queue
from tests.simulation.network import deletion

GUARDED = {"tier": "guarded"}
ZONE_SIZE = 40


@pytest.fixture(autouse=True)
def _queues(cluster):
    cluster.set_queues(impatient(owed("a", 4), queue("b"), owed("noisy", 4)))


def fill_a_zone(cluster):
    names = [f"n{number}" for number in range(ZONE_SIZE)]
    cluster.settle(*(node(name, cpu=1, labels={ZONE: "east"}) for name in names))
    cluster.settle(*(tenant(f"old-{name}", on=name, labels=GUARDED) for name in names))


def hopeless(queue_name, count):
    """Each has to try every node to learn that it cannot get away from the zone's other pods."""
    apart = {"podAntiAffinity": {REQUIRED: [{"topologyKey": ZONE, "labelSelector": {"matchLabels": GUARDED}}]}}
    return [tenant(f"hopeless-{n}", queue_name, memory=f"{n + 1}Mi", affinity=apart, priority=9) for n in range(count)]


@pytest.mark.slow
def test_a_long_line_does_not_delay_a_preemption(cluster):
    cluster.audits_every_step = cluster.checking = False
    cluster.settle(node("n", cpu=1), tenant("old", on="n"), *tenants("backlog", 4000), seconds=10)
    cluster.settle(tenant("new", "root.a"), seconds=2.1)
    assert evicted(cluster) == ["old"]


def test_one_tenants_hopeless_searches_do_not_keep_anothers_preemptor_waiting(cluster, monkeypatch):
    tries, try_node = [], cluster.engine.finder.try_node

    def note_try(info, name, access):
        tries.append((info.pod.name, name))
        return try_node(info, name, access)

    monkeypatch.setattr(cluster.engine.finder, "try_node", note_try)
    fill_a_zone(cluster)
    cluster.settle(*hopeless("root.noisy", 5), tenant("new", "root.a"))
    for_new = [name == "new" for name, _ in dict.fromkeys(tries)]
    assert (running(cluster)["new"], for_new.index(True) < ZONE_SIZE) == (1, True)


def test_a_victim_that_could_not_be_deleted_is_chosen_again_after_five_minutes(cluster):
    refusal = cluster.inject(deletion(), answer=Outcome.REFUSED)
    cluster.settle(node("n", cpu=1), tenant("old", on="n"), tenant("new", "root.a"), seconds=OVERDUE_S + 30)
    refusal.lift()
    cluster.settle(seconds=UNDELETABLE_S - 40)
    assert running(cluster) == {"old": 1}
    cluster.settle(seconds=40)
    assert running(cluster) == {"new": 1}


def test_a_pod_that_is_overdue_counts_for_its_queue_again_so_that_another_can_be_taken(cluster):
    cluster.set_queues(impatient(owed("a", 4), owed("b", 1)))
    cluster.settle(
        node("x", cpu=1), node("y", cpu=1), tenant("old", on="x"), tenant("stuck", on="y", annotations=LINGER)
    )
    cluster.change_pod("stuck", {"metadata": {"deletionTimestamp": "2027-01-15T08:00:10Z"}})
    cluster.settle(tenant("new", "root.a", **only_on("x")), seconds=OVERDUE_S - 5)
    assert evicted(cluster) == []
    cluster.settle(seconds=30)
    assert evicted(cluster) == ["old"]


def test_an_eviction_that_is_called_off_gives_its_budget_back(cluster):
    cluster.settle(node("n", cpu=3), disruption_budget("budget", GUARDED, 1), *tenants("old", 2, on="n"))
    cluster.settle(tenant("old-guarded", on="n", labels=GUARDED))
    slow = cluster.inject(lambda request: isinstance(request, MarkPreempted), hold=True)
    cluster.settle(tenant("fickle", "root.a"))
    cluster.delete("fickle")
    cluster.settle()
    slow.lift()
    cluster.settle()
    cluster.settle(tenant("new", "root.a"))
    assert evicted(cluster) == ["old-guarded"]


@pytest.mark.slow
def test_hopeless_pods_that_are_tried_again_do_not_keep_a_new_pod_of_their_queue_waiting(cluster):
    fill_a_zone(cluster)
    cluster.settle(*hopeless("root.a", 20), seconds=20)
    cluster.bindings_per_s, cluster.audits_every_step = 20, False  # Preemption gets one step for each binding.
    cluster.create(
        node("roomy", cpu=1, memory="1Ti", pods=400, labels={ZONE: "east"}), tenant("plug", on="roomy", priority=99)
    )
    cluster.settle(*tenants("backlog", 400, cpu=None, **only_on("roomy")), seconds=4)
    cluster.settle(tenant("new", "root.a"), seconds=5)
    assert (len(evicted(cluster)), running(cluster)["backlog"] < 300) == (1, True)
