"""Run times are predicted from earlier runs, and `moorage.backfill: learned` plans by them."""

import pytest

from moorage.engine.usage.predictor import family_of
from moorage.model.kinds import POD
from tests.engine.observing import evicted, explain, running
from tests.engine.remembering import DAY, HOUR, run_for, start, stop, teams
from tests.engine.staging import gang
from tests.manifests import node, pod
from tests.queue_files import job

LEARNED = {"moorage.backfill": "learned"}


@pytest.fixture
def cluster(cluster):
    cluster.audits_every_step = False
    cluster.create(node("n"))
    cluster.set_queues(teams(a=LEARNED, b={}))
    start(cluster)
    return cluster


def work(name, user, queue="root.a", **options):
    return job(name, queue, user=user, **options)


def teach(cluster, **runs_s):
    for user, times_s in runs_s.items():
        for seconds in times_s:
            run_for(cluster, work(f"lesson-{len(cluster.requests)}", user), seconds)


def predicted(cluster, manifests):
    cluster.settle(*manifests, seconds=0.1)
    return cluster.engine.ledger.predictor.predict(
        cluster.engine.pods[cluster.pod(manifests[-1]["metadata"]["name"]).uid]
    )


def test_the_prediction_is_the_geometric_mean_of_the_last_three_runs_and_outlives_a_restart(cluster):
    teach(cluster, ann=[5000, 10, 100, 1000])
    stop(cluster)
    start(cluster)
    assert predicted(cluster, work("next", "ann")) == (100, 1000, 3)
    assert predicted(cluster, work("stranger", "bo")) == (HOUR, HOUR, 0)


def test_the_closest_earlier_runs_count(cluster):
    run_for(cluster, work("train-1", "ann"), 800)
    run_for(cluster, work("eval-1", "ann"), 50)
    run_for(cluster, work("wide", "ann", cpu=2), 25)
    assert predicted(cluster, work("train-2", "ann")).typical_s == 800
    assert predicted(cluster, work("novel", "ann")).typical_s == 200
    assert predicted(cluster, work("limited", "ann", activeDeadlineSeconds=999)).typical_s == 100


def test_a_gang_makes_one_run(cluster):
    teach(cluster, nobody=[400])
    cluster.settle(*gang("coscheduling", "wide", 4, "root.a"), seconds=100)
    for number in range(4):
        cluster.finish(f"wide-{number}")
    assert predicted(cluster, job("next", "root.a", cpu=2)) == (200, 400, 2)


@pytest.mark.parametrize(
    ("one", "other", "are_alike"),
    [
        ("nightly-29123456-x7k2p", "nightly-29123457-bcdfg", True),
        ("pi-3f9a7c8e1b2d4a55-exec-12", "pi-77aa01c2d3e4f5a6-exec-3", True),
        ("run7", "run12", True),
        ("pi-3f9a7c8e1b2d4a55-exec-12", "pi-3f9a7c8e1b2d4a55-driver", False),
        ("train-1", "eval-1", False),
    ],
)
def test_a_family_is_a_name_without_its_suffixes(one, other, are_alike):
    assert (family_of(POD.convert(pod(one))) == family_of(POD.convert(pod(other)))) == are_alike


def behind_a_large_job(cluster, queue="root.a"):
    teach(cluster, slow=[1000], quick=[50], slower=[3000])
    cluster.settle(*work("old", "slow", cpu=3))
    cluster.settle(*work("large", "slow", queue, cpu=4), seconds=5)


@pytest.mark.parametrize("queue", ["root.a", "root.b"])
def test_a_job_without_a_limit_goes_around_if_it_is_expected_to_end_in_time(cluster, queue):
    behind_a_large_job(cluster, "root.a")
    cluster.set_queues(teams(a=LEARNED | {"priority.offset": "5"}, b={}))
    cluster.settle(*work("long", "slower", queue))
    assert running(cluster) == {"old": 1}
    cluster.settle(*work("short", "quick", queue))
    assert running(cluster) == {"old": 1, "short": 1}


def test_a_queue_that_goes_by_limits_lends_nothing_on_a_prediction(cluster):
    behind_a_large_job(cluster, "root.b")
    cluster.settle(*work("short", "quick"))
    assert running(cluster) == {"old": 1}


def test_a_pod_that_outruns_its_prediction_is_left_alone_and_more_is_lent(cluster):
    behind_a_large_job(cluster)
    cluster.settle(*work("long", "slower"), seconds=3900)
    assert running(cluster) == {"old": 1}
    assert "earlier runs" in explain(cluster, "large-0").estimate.basis
    cluster.run(200)
    assert (running(cluster), evicted(cluster)) == ({"old": 1, "long": 1}, [])


def test_after_a_day_the_first_job_lends_only_by_the_longest_run(cluster):
    teach(cluster, erratic=[1, 1])
    cluster.stop()
    cluster.settle(*work("longest", "erratic", nodeName="n"), seconds=9 * DAY)
    start(cluster)
    cluster.delete("longest-0")
    cluster.settle(*work("old", "slow", cpu=3, activeDeadlineSeconds=2 * DAY))
    cluster.settle(*work("large", "slow", cpu=4))
    cluster.stop()
    cluster.run(DAY - 100)
    start(cluster)
    cluster.settle(*work("early", "erratic"))
    assert running(cluster) == {"old": 1, "early": 1}
    cluster.delete("early-0")
    cluster.run(200)
    cluster.settle(*work("late", "erratic"))
    assert running(cluster) == {"old": 1}


def test_by_default_the_node_is_drained_whose_pods_should_end_first(cluster):
    teach(cluster, slow=[3000], quick=[100])
    cluster.settle(node("m"), node("o"))
    for name, user in (("m", "slow"), ("n", "quick"), ("o", "slow")):
        cluster.settle(*work(f"on{name}", user, "root.b", cpu=3, nodeName=name))
    cluster.settle(*work("large", "slow", "root.b", cpu=4), seconds=5)
    assert list(cluster.engine.plans.on_node) == ["n"]
