"""What a pod leaves goes to whoever is due, and the other parked pods are not disturbed."""

import pytest

from moorage.engine.pending import pending
from moorage.engine.placement import finder
from moorage.fit.find import choose
from tests.engine.observing import running
from tests.manifests import node
from tests.queue_files import document, job, queue

TEAMS = [f"team{number}" for number in range(6)]


def searches(monkeypatch):
    searched = []
    monkeypatch.setattr(
        finder,
        "choose",
        lambda cluster, pod, *more, **how: searched.append(pod.name) or choose(cluster, pod, *more, **how),
    )
    return searched


def backlog():
    """Every team has two applications of two pods for each of five sizes. No two of the pods fit in one CPU."""
    return [
        each
        for team in TEAMS
        for size in range(5)
        for twin in "ab"
        for each in job(f"{team}-{size}{twin}", f"root.all.{team}", 2, cpu=f"{900 + size}m")
    ]


@pytest.fixture(params=["nodes", "quota"])
def full(cluster, request):
    """Twelve CPUs are all there is. The third team has one of them, the fifth three, and each other two."""
    by_quota = request.param == "quota"
    cluster.set_queues(document(queue("all", *map(queue, TEAMS), maximum={"vcore": 12 if by_quota else 100})))
    counts = dict.fromkeys(TEAMS, 2) | {"team2": 1, "team4": 3}
    residents = (each for team, count in counts.items() for each in job(f"old-{team}", f"root.all.{team}", count))
    cluster.settle(node("n", cpu=100 if by_quota else 12), *residents)
    cluster.settle(*backlog())
    return cluster


def test_one_pods_room_costs_one_search_and_goes_to_the_queue_with_the_least(full, monkeypatch):
    searched = searches(monkeypatch)
    full.finish("old-team4-0")
    full.run(0.1)
    assert searched == ["team2-0a-0"]
    assert running(full) == {"old": 11, "team2": 1}


@pytest.mark.parametrize("turns_max", [pending.HINTED_TURNS_MAX, 2])
def test_much_room_at_once_is_shared_fairly(full, monkeypatch, turns_max):
    monkeypatch.setattr(pending, "HINTED_TURNS_MAX", turns_max)
    for name in list(full.placed()):
        full.finish(name)
    full.settle()
    assert sorted(running(full).values()) == [2, 2, 2, 2, 2, 3]
