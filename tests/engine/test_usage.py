"""Each pod is charged once for the time from its binding to its end, whatever becomes of the scheduler."""

import gzip
import json
from pathlib import Path

import pytest

from moorage.engine.commands import Create, Patch
from moorage.engine.core.account import Account
from moorage.engine.engine import Engine, RecordPlace
from moorage.engine.events import Outcome
from moorage.engine.usage import meter
from moorage.engine.usage import record as stored
from moorage.engine.usage.days import day_of
from moorage.engine.view import View
from moorage.model.kinds import CONFIG_MAP
from moorage.model.meta import timestamp
from moorage.model.steps import at_once
from tests.engine.remembering import DAY, HOUR, RECORD, gpu_job, record, run_for, start, stop, teams, used
from tests.engine.staging import GPU, gang
from tests.manifests import container, node, pod

SAMPLE = Path(__file__).parent / "stored/usage-1.json"


@pytest.fixture
def cluster(cluster):
    cluster.audits_every_step = False
    cluster.create(node("n", cpu=16, resources={GPU: "8"}, labels={"nvidia.com/gpu.product": "H100"}))
    cluster.set_queues(teams(a={}, b={}))
    start(cluster)
    return cluster


def usage_write(request):
    return isinstance(request, Create | Patch) and request.kind is CONFIG_MAP


def problems(cluster):
    return " ".join(View(cluster.engine).usage_problems)


def test_usage_is_by_queue_user_namespace_and_gpu_model(cluster):
    run_for(cluster, gpu_job("one", "a", "ann"), 100)
    cluster.create(
        *gpu_job("two", "b", "bo", gpus=1, namespace="other"), pod("theirs", schedulerName="x", nodeName="n")
    )
    cluster.run(50)
    assert used(cluster) == {"root.a": 400, "root.b": 50}
    assert used(cluster, "user") == {"ann": 400, "bo": 50}
    assert used(cluster, "namespace") == {"default": 400, "other": 50}
    assert used(cluster, "gpu_model") == {"H100": 450}
    assert used(cluster, resource="pods").total() == 150


def test_waiting_is_free_and_placeholders_are_not(cluster):
    cluster.create(*gpu_job("huge", gpus=9), *gang("task groups", "spark", 2, "root.b")[:1])
    cluster.run(100)
    assert used(cluster, resource="pods") == {"root.b": pytest.approx(200, abs=2)}


def test_a_resized_pod_is_charged_for_each_size(cluster):
    cluster.settle(pod("p", cpu=1, annotations={"yunikorn.apache.org/queue": "root.a"}), seconds=10)
    cluster.change_pod("p", {"spec": {"containers": [container(requests={"cpu": 3})]}})
    cluster.run(10)
    assert used(cluster, resource="cpu") == {"root.a": 40_000}


@pytest.mark.parametrize("end", [stop, lambda cluster: cluster.stop()], ids=["stopped", "killed"])
def test_a_pod_that_runs_through_restarts_is_charged_once_for_all_its_time(cluster, end):
    cluster.create(*gpu_job("long"))
    began_s = int(cluster.timeline.now_s)
    for down_s in (0, 7, 2 * DAY):
        cluster.run(45)
        end(cluster)
        cluster.run(down_s)
        start(cluster)
    cluster.run(5)
    assert used(cluster) == {"root.a": 4 * (int(cluster.timeline.now_s) - began_s)}
    assert used(cluster, "day")[day_of(began_s) + 1] == 4 * DAY


def test_a_pod_that_has_ended_outlives_a_kill_two_seconds_later(cluster):
    run_for(cluster, gpu_job("short"), 10)
    cluster.run(2)
    start(cluster)
    assert used(cluster) == {"root.a": 40}


def test_a_pod_that_is_removed_while_no_scheduler_runs_is_charged_to_the_last_checkpoint(cluster):
    cluster.settle(*gpu_job("lost"), seconds=20)
    stop(cluster)
    cluster.run(100)
    cluster.delete("lost-0")
    start(cluster)
    assert used(cluster) == {"root.a": 80}


@pytest.mark.usefixtures("_either_watch")
def test_a_pod_that_finishes_while_no_scheduler_runs_is_charged_to_its_end(cluster):
    start(cluster)
    cluster.settle(*gpu_job("done"), seconds=20)
    stop(cluster)
    cluster.run(100)
    ended = [{"state": {"terminated": {"finishedAt": timestamp(cluster.timeline.now_s)}}}]
    cluster.change_pod("done-0", {"status": {"phase": "Succeeded", "containerStatuses": ended}})
    for _ in range(2):
        cluster.run(50)
        start(cluster)
        cluster.run(2)
        assert used(cluster, "user") == {"ann": 480}


@pytest.mark.parametrize("how", [{"lose_reply": True}, {"answer": Outcome.REFUSED}, {"hold": True}], ids=str)
def test_writes_that_fail_at_midnight_charge_nothing_twice(cluster, how):
    cluster.create(*gpu_job("long"))
    began_s = int(cluster.timeline.now_s)
    cluster.run(1)
    cluster.stop()
    cluster.run(DAY - began_s % DAY - 60)
    start(cluster)
    cluster.run(40)
    fault = cluster.inject(usage_write, times=3, **how)
    cluster.run(100)
    start(cluster)
    fault.lift()
    cluster.run(100)
    start(cluster)
    assert used(cluster) == {"root.a": 4 * (int(cluster.timeline.now_s) - began_s)}
    assert list(record(cluster, "-1").binary_data) == [stored.key_of(day_of(began_s))]


def test_a_store_that_refuses_stops_no_pod_and_is_reported_until_it_recovers(cluster):
    fault = cluster.inject(usage_write, answer=Outcome.REFUSED)
    run_for(cluster, gpu_job("one"), 20)
    assert "moorage-yunikorn-usage cannot be written: injected" in problems(cluster)
    fault.lift()
    cluster.run(60)
    assert not problems(cluster)
    start(cluster)
    assert used(cluster) == {"root.a": 80}


@pytest.mark.parametrize(
    ("damage", "why"),
    [
        ({"data": {"version": "2"}}, "is of version '2'"),
        ({"data": {"asOf": "yesterday"}}, "has no valid asOf"),
        ({"binaryData": {stored.RUN_TIMES: b"rubbish"}}, "has a damaged part"),
        ({"binaryData": {stored.RUN_TIMES: gzip.compress(b"[]")[:-9]}}, "cut off"),
        ({"binaryData": {stored.RUN_TIMES: gzip.compress(b"{}")}}, "has a damaged part"),
        ({"binaryData": {stored.FAIR_SHARE: None}}, "lacks a part"),
    ],
)
@pytest.mark.parametrize("restarts", [True, False])
def test_a_record_that_cannot_be_read_is_left_alone_and_counts_again_once_mended(cluster, damage, why, restarts):
    run_for(cluster, gpu_job("one"), 10)
    cluster.run(2)
    good = record(cluster)
    bad = cluster.server.patch(CONFIG_MAP, RECORD, damage)
    start(cluster) if restarts else cluster.run(1)
    run_for(cluster, gpu_job("two", "b"), 100)
    assert (record(cluster), why in problems(cluster)) == (bad, True)
    cluster.server.patch(CONFIG_MAP, RECORD, {"data": good.data, "binaryData": good.binary_data})
    cluster.run(60)
    assert not problems(cluster)
    start(cluster)
    assert used(cluster) == {"root.a": 40, "root.b": 400}


def test_a_namespace_that_does_not_exist_is_named_as_the_cause(cluster):
    cluster.inject(usage_write, answer=Outcome.MISSING)
    run_for(cluster, gpu_job("one"), 20)
    assert "namespace yunikorn does not exist; create it" in problems(cluster)


def test_an_archive_that_cannot_be_read_is_passed_over(cluster):
    name = "moorage-yunikorn-usage-1"
    [newer] = cluster.create(
        {"kind": "ConfigMap", "metadata": {"name": name, "namespace": "yunikorn"}, "data": {"version": "9"}}
    )
    run_for(cluster, gpu_job("one"), 10)
    cluster.run(DAY)
    run_for(cluster, gpu_job("two"), 10)
    assert (record(cluster, "-1"), len(record(cluster, "-2").binary_data)) == (newer, 1)
    assert f"{name} is of version '9'" in problems(cluster)


def test_days_are_kept_for_400_days(cluster):
    days = []
    for pause in (1, 399, 1, 1):
        days.append(day_of(cluster.timeline.now_s))
        run_for(cluster, gpu_job("one"), 10)
        cluster.run(2)
        kept = list(used(cluster, "day"))
        cluster.run(pause * DAY)
    assert kept == days[1:]


def test_an_idle_scheduler_a_shadow_and_a_replay_write_nothing(cluster):
    cluster.run(HOUR)
    for engine in (Engine(record=RecordPlace(), shadows=True), Engine(is_watched=False)):
        cluster.restart(engine)
        run_for(cluster, gpu_job("one", nodeName="n"), 100)
    assert not any(map(usage_write, cluster.requests))


def test_a_day_that_is_too_large_keeps_its_totals_and_its_largest_users():
    rows = {
        Account(f"root.q{n % 7}", f"user-{n * 7919}", "ns"): {"cpu": n**3, "memory": 10**22 + n**4}
        for n in range(30_000)
    }
    packed = at_once(stored.pack_day(rows))
    kept = stored.unpack_day(packed)
    assert len(packed) <= stored.PART_BYTES_MAX
    assert list(rows)[-1] in kept
    assert Account("root.q0", stored.OTHERS, stored.OTHERS) in kept
    for resource in ("cpu", "memory"):
        before, after = (
            sum(each[resource] for who, each in day.items() if who.queue == "root.q3") for day in (rows, kept)
        )
        assert before == after


def test_a_crowded_day_stays_bounded_in_memory_and_keeps_its_total(cluster, monkeypatch):
    monkeypatch.setattr(meter, "ACCOUNTS_MAX", 1)
    for number, (queue, user) in enumerate([("a", "ann"), ("a", "bo"), ("a", "cy"), ("b", "di"), ("a", "ann")]):
        run_for(cluster, gpu_job(f"job{number}", queue, user, gpus=1), 100)
    assert used(cluster, "user") == {"ann": 200, stored.OTHERS: 300}
    assert used(cluster) == {"root.a": 400, "root": 100}


def test_the_archives_have_room_for_every_day_that_is_kept():
    assert stored.ARCHIVES_MAX * (stored.ARCHIVE_BYTES_MAX // stored.PART_BYTES_MAX) > 400


def test_what_version_1_stored_opens_whole(cluster):
    """The sample is never made anew. A later format must read it as it is."""
    cluster.stop()
    cluster.set_queues(teams({"moorage.fairshare.halflife": "168h"}, a={}, b={}))
    cluster.create(*json.loads(SAMPLE.read_text())["items"])
    cluster.run(2 * DAY)
    start(cluster)
    assert used(cluster, "user") == {"ann": 4 * HOUR, "bo": 2 * 600}
    assert len(used(cluster, "day")) == 2
    assert cluster.engine.tree.find("root.a").past_usage > cluster.engine.tree.find("root.b").past_usage > 0
    cluster.settle(*gpu_job("again", gpus=8), *gpu_job("next", "b", "bo", gpus=9))
    assert cluster.engine.ledger.predictor.predict(cluster.engine.pods[cluster.pod("again-0").uid]).typical_s == HOUR


def test_pods_are_charged_for_the_time_in_which_the_queue_file_was_broken(cluster):
    cluster.settle(*gpu_job("ends", "a", "ann", gpus=1), *gpu_job("stays", "b", "bo", gpus=1), seconds=100)
    stop(cluster)
    cluster.configure({"queues.yaml": "["})
    start(cluster)
    cluster.run(100)
    cluster.delete("ends-0")
    cluster.run(500)
    assert used(cluster, "user") == {"ann": pytest.approx(200, abs=5), "bo": 100}
    stop(cluster)
    cluster.set_queues(teams(a={}, b={}))
    start(cluster)
    assert used(cluster, "user")["bo"] == pytest.approx(700, abs=10)
