"""Conditions and `explain` say how much room is kept, for whom and until when. The meter says what that has cost."""

import pytest

from moorage.engine.commands import SetCondition
from moorage.engine.core.viewer import ADMINISTRATOR, Viewer
from moorage.engine.explain.answer import State
from moorage.engine.explain.explainer import Explainer
from moorage.engine.view import Basis, View
from moorage.model.kinds import POD
from moorage.model.meta import timestamp
from tests.engine.observing import explain, running
from tests.engine.staging import LINGER, gang, impatient, tenant
from tests.engine.test_backfill import within
from tests.gang_manifests import group_pods, pod_group
from tests.manifests import node
from tests.queue_files import document, job, queue


def draining(cluster, limit_s=None, *, queues=None, cores=4):
    """Two cores are taken, and a gang waits for four. Returns what is kept for it."""
    cluster.set_queues(queues or document(queue("default")))
    cluster.settle(node("n", cpu=cores), *job("old", cpu=2, **within(limit_s)))
    cluster.settle(*gang("coscheduling", "big", 4), seconds=15)
    [room] = View(cluster.engine).kept_room()
    return room


def unsubmitted(cluster, viewer=ADMINISTRATOR, **options):
    [manifest] = job("new", **options)
    manifest["metadata"] |= {"namespace": "default", "uid": "new"}
    return Explainer(cluster.engine, viewer=viewer).explain(POD.convert(manifest))


def test_an_owner_is_told_its_start_with_default_settings(cluster):
    room = draining(cluster, 1000)
    end_s, explanation = cluster.pod("old-0").scheduled_s + 1000, explain(cluster, "big-0")
    until = f"until {timestamp(end_s)}, its expected start"
    assert (room.until, room.nodes) == ((Basis.START, end_s), {"n": {"cpu": 2000, "memory": 384 * 2**20}})
    assert explanation.estimate.start_time == end_s
    assert explanation.kept_room == f"Room is kept for its gang {until}: 2 cpu and 384Mi memory on node n."
    assert cluster.pod("big-3").condition.message.endswith(f"Room is kept for it {until}.")


def test_a_bet_lapses_when_it_says_and_the_owner_then_names_the_pods_that_it_waits_for(cluster):
    room = draining(cluster)
    assert room.until.basis is Basis.PROGRESS
    assert "no time limit" in explain(cluster, "big-0").estimate.basis
    cluster.settle(*job("small"))
    assert "No time limit is short enough" in explain(cluster, "small-0").summary
    cluster.settle(seconds=room.until.time_s - 2 - cluster.timeline.now_s)
    assert running(cluster) == {"old": 1}
    cluster.settle(seconds=5)
    assert running(cluster) == {"old": 1, "small": 1}
    words = explain(cluster, "big-0").kept_room
    assert "lends its room" in words
    assert words.endswith("when default/old-0 has ended.")
    assert "Room is kept" not in cluster.pod("big-0").condition.message


def test_progress_does_not_rewrite_the_owners_condition_each_time(cluster):
    cluster.settle(node("n", cpu=12), *job("old", count=12))
    cluster.settle(*job("big", cpu=12), seconds=15)
    for number in range(10):
        cluster.finish(f"old-{number}")
        cluster.settle(seconds=70)
    written = [each.condition.message for each in cluster.requests if isinstance(each, SetCondition)]
    assert 2 <= len({each.partition("Room is kept")[2] for each in written} - {""}) <= 4


def test_a_pod_that_has_not_been_submitted_is_not_promised_kept_room(cluster):
    draining(cluster, 1000)
    barred = unsubmitted(cluster)
    assert (barred.can_start, barred.feasible_nodes) == (False, ())
    assert barred.summary.startswith("Room is kept for PodGroup big until")
    assert "could go around with a time limit of at most" in barred.summary
    assert [each.rule for each in barred.obstacles] == ["kept for a job ahead in line"]
    assert unsubmitted(cluster, **within(100)).state is State.FITS
    assert unsubmitted(cluster, priority=10).state is State.FITS


def test_no_advice_points_to_room_that_would_be_kept(cluster):
    draining(cluster)
    cluster.settle(*job("wide", cpu=3))
    explanation = explain(cluster, "wide-0")
    assert explanation.advice == ()
    assert "Room is kept for PodGroup big" in explanation.reasons[1]


def test_a_job_that_could_never_start_is_told_that_it_keeps_nothing(cluster):
    cluster.settle(node("a", cpu=3), node("b", cpu=3), *gang("coscheduling", "big", 3, cpu=2))
    assert explain(cluster, "big-0").kept_room.endswith("could not start even if all other jobs ended.")


def test_quota_that_is_saved_up_names_its_owner(cluster):
    room = draining(cluster, 1000, queues=document(queue("default", maximum={"vcore": 4})), cores=16)
    assert (room.nodes, list(room.quotas.values())) == ({}, [{"cpu": 2000}])
    cluster.settle(seconds=120)
    cluster.settle(*job("small"))
    for explanation in (explain(cluster, "small-0"), unsubmitted(cluster)):
        assert explanation.state is State.OVER_LIMIT
        assert explanation.reasons[-1].startswith("Quota is kept for PodGroup big until")
        assert "2 cpu of the maximum for queue root.default. It could go around" in explanation.reasons[-1]


def test_room_for_min_resources_names_its_owner(cluster):
    cluster.settle(node("n"), pod_group("spark", 1, minResources={"cpu": 4}), *group_pods("spark", 1))
    cluster.settle(*job("small"))
    for explanation in (explain(cluster, "small-0"), unsubmitted(cluster)):
        assert explanation.summary.startswith("Room is kept for PodGroup spark until it has created")
        assert ": 3 cpu on any nodes" in explanation.summary


def test_a_preemptors_room_counts_as_idle_only_where_no_victim_still_runs(cluster):
    cluster.set_queues(impatient())
    cluster.settle(node("n"), tenant("victim", cpu=3, annotations=LINGER))
    cluster.settle(tenant("claimant", "root.a", cpu=4), seconds=15)
    [room] = View(cluster.engine).kept_room()
    assert (room.until.basis, room.nodes["n"]["cpu"]) == (Basis.VICTIMS, 1000)
    cluster.settle(tenant("late"))
    assert explain(cluster, "late").reasons[-1].startswith("Room is kept for pod default/claimant until the pods")


def test_a_task_group_keeps_room_until_its_own_timeout(cluster):
    cluster.settle(node("n"), *job("old", cpu=2))
    cluster.settle(*gang("task groups", "big", 4), seconds=15)
    [room] = View(cluster.engine).kept_room()
    assert room.until == (Basis.TIMEOUT, min(each.scheduled_s for each in cluster.placeholders() if each.node) + 900)


def test_a_tenant_learns_the_amount_but_not_the_owner(cluster):
    draining(cluster, 1000)
    summary = unsubmitted(cluster, Viewer(frozenset({"other"}))).summary
    assert summary.startswith("Room is kept for a job of another namespace until")
    assert "2 cpu and 384Mi memory on node n" in summary


def test_reading_changes_nothing(cluster):
    draining(cluster)
    cluster.settle(*job("huge", cpu=9), *job("small"))
    engine = cluster.engine

    def state():
        return (
            list(engine.planning.patience),
            engine.planning.effort,
            engine.plans.revision,
            bool(engine.cluster.changes),
        )

    before = state()
    for each in cluster.server.views(POD):
        Explainer(engine).explain(each)
    unsubmitted(cluster)
    assert state() == before


def test_the_meter_adds_up_idle_room_until_the_owner_starts(cluster):
    draining(cluster, 1000)
    began_s, spent = cluster.pod("big-0").created_s, View(cluster.engine).kept_resource_seconds
    assert spent(began_s + 500)["cpu"] == pytest.approx(2000 * 500, rel=0.01)
    cluster.settle(seconds=began_s + 600 - cluster.timeline.now_s)
    cluster.finish("old-0")
    cluster.settle()
    assert spent(began_s + 5000)["cpu"] == pytest.approx(2000 * 600, rel=0.01)
