"""`explain` says when a job should start, for whom room is kept, and what would go around."""

import pytest

from moorage.engine.explain.answer import State
from moorage.engine.explain.explainer import Explainer
from moorage.model.meta import timestamp
from tests.engine.observing import explain, running
from tests.engine.staging import DIALECTS, gang
from tests.engine.test_backfill import backfilling, half_full, within
from tests.manifests import node
from tests.queue_files import document, job, queue


def longest_s(cluster, end_s):
    return end_s - int(cluster.engine.clock.now_s)


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_first_gang_is_told_when_it_starts_and_that_room_is_kept(cluster, dialect):
    end_s = half_full(cluster)
    cluster.settle(*gang(dialect, "big", 4))
    explanation = explain(cluster, "big-0")
    assert (explanation.can_start, explanation.estimate.start_time) == (False, end_s)
    assert "default/old-0" in explanation.estimate.basis
    assert explanation.kept_room.startswith(f"Room is kept for its gang until {timestamp(end_s)}, its expected start")
    assert explain(cluster, "old-0").estimate is None


@pytest.mark.parametrize("where", ["root.default", "root.other"])
@pytest.mark.parametrize(("limit_s", "own"), [(None, "it has none"), (2000, "its own gives it 2,000 s")])
def test_a_pod_that_would_delay_the_first_is_told_the_limit_that_would_do(cluster, where, limit_s, own):
    end_s = half_full(cluster, document(queue("default", properties={"moorage.backfill": "arrival"}), queue("other")))
    cluster.settle(*gang("coscheduling", "big", 4))
    cluster.settle(*job("long", where, **within(limit_s)))
    explanation, most_s = explain(cluster, "long-0"), longest_s(cluster, end_s)
    assert (explanation.state, explanation.can_start) == (State.UNSCHEDULABLE, False)
    assert explanation.reasons == (explanation.summary,)
    assert explanation.summary.endswith(
        f"big until {timestamp(end_s)}, its expected start: 2 cpu and 384Mi memory on node n."
        f" It could go around with a time limit of at most {most_s} s, but {own}."
    )
    cluster.settle(*job("over", where, **within(most_s + 1)), *job("under", where, **within(most_s - 10)))
    assert running(cluster) == {"old": 1, "under": 1}


def test_the_limit_that_would_do_shrinks_while_the_engine_is_idle(cluster):
    end_s = half_full(cluster)
    cluster.settle(*job("big", cpu=4))
    cluster.settle(*job("long"))
    assert "at most 7 s" in Explainer(cluster.engine, end_s - 7).explain(cluster.pod("long-0")).summary


@pytest.mark.parametrize(("dialect", "words"), [("coscheduling", "it has none"), ("task groups", "placeholders have")])
def test_a_gang_is_held_though_one_member_would_fit_the_spare_room(cluster, dialect, words):
    half_full(cluster)
    cluster.settle(*job("big", cpu=3))
    cluster.settle(*gang(dialect, "pair", 2))
    reasons = " ".join(explain(cluster, "pair-0").reasons)
    assert "Room is kept for pod default/big-0 until" in reasons
    assert words in reasons


@pytest.mark.parametrize(("limit_s", "words"), [(9, "is short enough"), (None, "Once there is room, it could")])
def test_a_pod_that_lacks_room_is_also_told_whom_it_is_behind(cluster, limit_s, words):
    half_full(cluster)
    cluster.settle(*job("big", cpu=4))
    cluster.settle(*job("wide", cpu=3, **within(limit_s)))
    lacking, behind = explain(cluster, "wide-0").reasons
    assert lacking.startswith("No node fits")
    assert "default/big-0" in behind
    assert words in behind


def test_nothing_goes_around_a_job_that_is_overdue(cluster):
    end_s = half_full(cluster)
    cluster.settle(*job("big", cpu=4))
    cluster.settle(seconds=end_s + 10 - cluster.timeline.now_s)
    cluster.settle(*job("short", **within(1)))
    assert f"due at {timestamp(end_s)}: 2 cpu on node n. No time limit is short" in explain(cluster, "short-0").summary


def test_a_pod_too_far_down_the_line_is_told_so(cluster, monkeypatch):
    for module in ("actions.backfill.backfill", "explain.kept_from"):
        monkeypatch.setattr(f"moorage.engine.{module}.DEPTH_MAX", 2)
    cluster.checking = False  # The invariants expect the real depth.
    half_full(cluster)
    for name, cpu, limit_s in (("big", 4, None), ("long", 1, None), ("short", 1, 9)):
        cluster.settle(*job(name, cpu=cpu, **within(limit_s)))
    assert "Only the first 2 jobs" in explain(cluster, "short-0").summary


def test_the_reasons_say_nothing_of_an_unknown_start(cluster):
    cluster.set_queues(backfilling(order="off"))
    cluster.settle(node("n"), *job("huge", cpu=9))
    explanation = explain(cluster, "huge-0")
    assert (explanation.estimate.start_time, len(explanation.reasons)) == (None, 1)
    assert "would not fit even if all other jobs ended" in explanation.estimate.basis
