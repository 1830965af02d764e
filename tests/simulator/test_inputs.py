"""Manifests and snapshots, played by the real engine."""

import gzip
import json
from pathlib import Path

import pytest
import yaml

from moorage.model.errors import UserError
from moorage.model.meta import timestamp
from moorage.model.time_limits import KUEUE_LIMIT
from moorage.simulator.inputs import scenario_from_files
from moorage.simulator.replay.run import replay
from tests.device_manifests import API, DRIVER, claim_spec, device_claim, device_class, gpus, user_of, wanted
from tests.gang_manifests import (
    gang_job,
    group_pods,
    native_group,
    native_pods,
    native_workload,
    pod_group,
    priority_class,
)
from tests.manifests import claim, local_volume, manifest, node, pod
from tests.simulator.workloads import NOW_S, running, served, snapshot_of, timed, workload

VERSION_1 = Path(__file__).with_name("snapshot-v1.json")


@pytest.fixture
def read(tmp_path):
    def read(*manifests, snapshot=None):
        contents = {"cluster.json": snapshot, "all.yaml": yaml.safe_dump_all(manifests).encode()}
        for name, content in contents.items():
            if content:
                (tmp_path / name).write_bytes(content)
        return scenario_from_files([tmp_path / name for name, content in contents.items() if content])

    return read


def spans(scenario):
    return {job.name.removeprefix("default/"): (job.start_s, job.end_s) for job in replay(scenario).jobs}


@pytest.mark.parametrize(
    ("kind", "spec", "pods"),
    [
        ("Job", {}, 1),
        ("Job", {"parallelism": 3}, 3),
        ("Job", {"parallelism": 5, "completions": 2}, 2),
        ("Job", {"suspend": True}, 0),
        ("Deployment", {}, 1),
        ("Deployment", {"replicas": 4}, 4),
        ("ReplicaSet", {"replicas": 0}, 0),
        ("StatefulSet", {"replicas": 3, "ordinals": {"start": 5}}, 3),
    ],
)
def test_a_workload_has_as_many_pods_as_its_controller_would_make(read, kind, spec, pods):
    outcome = replay(read(node("n"), workload(kind, "w", **spec)))
    assert sum(job.pods for job in outcome.jobs if job.start_s == 0) == pods


def test_completions_beyond_the_parallelism_take_turns(read):
    job = workload("Job", "j", annotations=timed("1m"), parallelism=2, completions=5)
    assert spans(read(node("n"), job)) == {"j": (0, 180)}


def test_a_priority_class_puts_its_pod_first(read):
    pods = (
        pod(name, cpu=4, annotations=timed("1m"), **spec)
        for name, spec in (("a", {}), ("b", {"priorityClassName": "top"}))
    )
    assert spans(read(node("n"), priority_class("top", 9), *pods)) == {"b": (0, 60), "a": (60, 120)}


def test_a_cron_job_runs_once(read):
    job = workload("Job", "j", annotations=timed("1m"), parallelism=2)
    template = {"metadata": {"annotations": timed("1m")}, "spec": job["spec"]}
    scenario = read(node("n"), manifest("batch/v1", "CronJob", "c", spec={"jobTemplate": template}))
    assert [(job.pods, job.end_s) for job in replay(scenario).jobs] == [(2, 60)]


def test_a_daemon_set_takes_room_on_the_nodes_that_it_selects(read):
    daemons = workload("DaemonSet", "agent", pod("agent", cpu=3, nodeSelector={"pool": "a"}))
    nodes = node("a", labels={"pool": "a"}), node("b")
    first, second = (pod(name, cpu=4, annotations=timed("1m")) for name in "pq")
    assert spans(read(*nodes, daemons, first, second)) == {"p": (0, 60), "q": (60, 120)}


@pytest.mark.parametrize(
    ("made", "end_s"),
    [
        (pod("x", annotations=timed("1h30m")), 5400),
        (pod("x", activeDeadlineSeconds=70), 70),
        (pod("x", annotations=timed("1h"), activeDeadlineSeconds=70), 70),
        (pod("x", labels={KUEUE_LIMIT: "80"}), 80),
        (workload("Job", "x", activeDeadlineSeconds=90), 90),
        (workload("Job", "x", labels={KUEUE_LIMIT: "95"}), 95),
        (workload("Job", "x", pod("x", annotations=timed("10s")), annotations=timed("20s")), 10),
        (pod("x"), None),
    ],
)
def test_a_pod_runs_for_its_run_time_but_no_longer_than_its_limit(read, made, end_s):
    assert spans(read(node("n"), made)) == {"x": (0, end_s)}


def test_submission_is_by_the_annotation_and_else_by_the_creation_time(read):
    pods = served(pod("old"), 100), served(pod("new"), 40), served(pod("told", annotations=timed(after="5m")), 70)
    jobs = read(node("n"), *pods, pod("plain")).jobs
    assert {job.name[8:]: job.submit_s for job in jobs} == {"old": 0, "new": 60, "told": 300, "plain": 0}


@pytest.mark.parametrize("dialect", ["coscheduling", "volcano", "task groups"])
def test_a_gangs_pods_are_one_job_that_starts_whole(read, dialect):
    options, volcano = {"annotations": timed("1m", after="10s")}, dialect == "volcano"
    gang = [pod_group("g", 3, volcano=volcano), *group_pods("g", 3, volcano=volcano, **options)]
    gang = gang_job("g", 3, **options) if dialect == "task groups" else gang
    assert spans(read(node("n"), pod("p", cpu=2, annotations=timed("100s")), *gang)) == {"p": (0, 100), "g": (100, 160)}


@pytest.mark.parametrize("is_snapshot", [False, True], ids=["manifests", "a snapshot"])
@pytest.mark.parametrize("version", ["v1alpha1", "v1alpha2", "v1alpha3", "v1beta1"])
def test_so_are_the_pods_of_kubernetes_own_gangs(read, version, is_snapshot):
    entry = "workers" if version == "v1alpha1" else ""
    group = native_workload("g", workers=3) if entry else native_group("g", 3, version)
    pods = native_pods("g", 3, entry=entry, annotations=timed("1m", after="10s"))
    work = node("n"), pod("p", cpu=2, annotations=timed("100s")), *pods
    scenario = read(*work, snapshot=snapshot_of(served(group))) if is_snapshot else read(*work, group)
    assert spans(scenario) == {"p": (0, 100), "g-workers" if entry else "g": (100, 160)}


def test_a_bound_volume_ties_a_pod_to_its_node_and_an_unbound_one_does_not_stop_it(read):
    bound = claim("bound", volumeName="disk", annotations={"pv.kubernetes.io/bind-completed": "yes"})
    storage = bound, local_volume("disk", "small"), claim("new")
    pods = pod("tied", cpu=2, claims=["bound"]), pod("free", cpu=2, claims=["new"])
    scenario = read(node("small", cpu=1), node("large"), *storage, *pods)
    assert spans(scenario) == {"tied": (None, None), "free": (0, None)}
    assert "Volumes that are not bound yet are taken to be ready on every node: default/free." in scenario.notes


def test_each_pod_of_a_job_gets_a_device_of_its_own_and_gives_it_back(read):
    template = manifest(API, "ResourceClaimTemplate", "one", spec={"spec": claim_spec(wanted())})
    job = workload("Job", "j", user_of(template="one"), annotations=timed("1m"), parallelism=3)
    assert spans(read(node("n"), device_class(), gpus("n", 2), template, job)) == {"j": (60, 120)}


@pytest.mark.parametrize(
    ("made", "message"),
    [
        (pod("p", annotations=timed("soon")), r"all.yaml, line \d+: moorage/run-time is 'soon'; write a duration"),
        (pod("p", annotations=timed(after="-1h")), "moorage/submit-after is '-1h'; write a duration without a minus"),
        (pod("p", annotations=timed(60)), "put it in quotes"),
        (workload("Deployment", "d", replicas=-1), r"line \d+: spec.replicas"),
        (workload("Job", "j", parallelism=10**9), r"line \d+: spec.parallelism"),
        (node("n", cpu="lots"), r"line \d+: status.*cpu"),
    ],
)
def test_a_mistake_is_named_with_its_line(read, made, message):
    with pytest.raises(UserError, match=message):
        read(made)


def test_in_a_snapshot_running_pods_stay_for_the_rest_of_their_time(read):
    busy = running(pod("busy", cpu=4, activeDeadlineSeconds=600), "n", for_s=500)
    snapshot = snapshot_of(node("n"), busy, served(pod("next", annotations=timed("1m")), 300))
    assert spans(read(snapshot=snapshot)) == {"busy": (0, 100), "next": (100, 160)}


def test_a_jobs_deadline_counts_from_the_jobs_start(read):
    job = served(workload("Job", "j", activeDeadlineSeconds=600), namespace="default")
    job["status"] = {"startTime": timestamp(NOW_S - 400)}
    owners = [{"kind": "Job", "name": "j", "uid": "uid-j", "controller": True}]
    pods = (running(pod(f"j-{n}"), "n", for_s=10 * n, ownerReferences=owners) for n in range(3))
    assert spans(read(snapshot=snapshot_of(node("n"), job, *pods))) == {"j": (0, 200)}


def test_pods_that_waited_keep_their_order(read):
    pods = (served(pod(name, cpu=4, app=name, annotations=timed("1m")), age) for name, age in (("a", 10), ("b", 90)))
    assert spans(read(snapshot=snapshot_of(node("n"), *pods))) == {"b": (0, 60), "a": (60, 120)}


def test_a_running_pod_keeps_its_device_until_it_ends(read):
    result = {"request": "r0", "driver": DRIVER, "pool": "n", "device": "gpu0"}
    consumer = {"resource": "pods", "name": "busy", "uid": "uid-busy"}
    held = device_claim("held") | {
        "status": {"allocation": {"devices": {"results": [result]}}, "reservedFor": [consumer]}
    }
    busy = running(user_of("held", name="busy", activeDeadlineSeconds=600), "n", for_s=500)
    objects = node("n"), device_class(), gpus("n"), held, device_claim("free"), busy, user_of("free", name="next")
    assert spans(read(snapshot=snapshot_of(*objects))) == {"busy": (0, 100), "next": (100, None)}


def test_another_schedulers_pods_take_room_but_are_not_placed(read):
    theirs = running(pod("web", cpu=3, schedulerName="other"), "n", 50), pod("waits", schedulerName="other")
    ours = pod("big", cpu=2, schedulerName="mine"), pod("small", schedulerName="mine")
    scenario = read(snapshot=snapshot_of(node("n"), *theirs, *ours, names=["mine"]))
    assert spans(scenario) == {"big": (None, None), "small": (0, None)}


def test_a_tenants_bad_annotation_does_not_spoil_a_snapshot(read):
    scenario = read(snapshot=snapshot_of(node("n"), pod("p", annotations=timed("soon"), activeDeadlineSeconds=9)))
    assert spans(scenario) == {"p": (0, 9)}
    assert any("is ignored" in note and "default/p" in note for note in scenario.notes)


def test_manifests_add_to_a_snapshot_and_replace_its_objects(read):
    snapshot = snapshot_of(node("n", cpu=1), pod("waits", cpu=2))
    scenario = read(node("n", cpu=4), pod("new", annotations=timed("1m", after="1m")), snapshot=snapshot)
    assert spans(scenario) == {"waits": (0, None), "new": (60, 120)}


def test_kubectls_output_with_running_pods_is_like_a_snapshot(read):
    busy = running(pod("busy", cpu=4, activeDeadlineSeconds=600), "n", for_s=500)
    assert spans(read(served(node("n")), busy, served(pod("next")))) == {"busy": (0, 100), "next": (100, None)}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_snapshot_of_version_1_still_opens(read, pack):
    """Never write this file again. A new version gets a file of its own."""
    outcome = replay(read(snapshot=pack(VERSION_1.read_bytes())))
    assert [(job.name, job.queue, job.start_s, job.end_s) for job in outcome.jobs] == [
        ("default/busy", "root.research", 0, 1800),
        ("default/train", "root.research", 1800, 5400),
    ]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"version": 3, "items": "of another shape"}, "has version 3, and this Moorage reads up to version 2; upgrade"),
        ({"version": "one"}, "unknown version 'one'"),
        ({"version": None}, "unknown version"),
        ({"takenAt": "yesterday"}, "is damaged"),
    ],
)
def test_a_snapshot_that_cannot_be_understood_is_refused(read, changes, message):
    with pytest.raises(UserError, match=message):
        read(snapshot=json.dumps(json.loads(VERSION_1.read_bytes()) | changes).encode())


@pytest.mark.parametrize(("pack", "message"), [(bytes, "is damaged"), (gzip.compress, "cannot be unpacked")])
def test_a_snapshot_that_was_cut_short_is_refused(read, pack, message):
    with pytest.raises(UserError, match=message):
        read(snapshot=pack(VERSION_1.read_bytes())[:300])


def test_two_snapshots_are_refused():
    with pytest.raises(UserError, match="both snapshots"):
        scenario_from_files([VERSION_1, VERSION_1])


def test_a_priority_class_that_never_preempts_says_so_to_its_pods(read):
    polite = priority_class("polite", 9) | {"preemptionPolicy": "Never"}
    [job] = read(node("n"), polite, pod("p", priorityClassName="polite")).jobs
    assert job.pods[0].manifest["spec"].items() >= {"priority": 9, "preemptionPolicy": "Never"}.items()


def test_objects_that_share_a_generate_name_are_not_taken_for_copies_of_one(read):
    made = workload("Job", "j") | {"metadata": {"generateName": "train-"}}
    assert [job.name for job in read(node("n"), made, made, made).jobs] == [
        "default/train",
        "default/train-2",
        "default/train-3",
    ]
