"""`moorage history` and `moorage simulate --history`, straight from the database."""

import csv
import json

import pytest

from moorage.cli import history_view
from moorage.history.location import VARIABLE, HistoryError, Server, locate
from moorage.model.errors import UserError
from moorage.model.kinds import NODE
from moorage.model.moments import moment_s
from tests.engine.staging import GPU, gang, impatient, only_on, tenant
from tests.gang_manifests import owned
from tests.history.conftest import ON_BOTH
from tests.manifests import node, pod
from tests.queue_files import document, identity, queue

HOUR_S = 3600


def listed(shell, *arguments):
    result = shell.run("history", "--history", "-o", "json", *arguments)
    assert result.status == 0, result.err
    return [row["name"] for row in json.loads(result.out)]


def replayed(shell, *arguments):
    result = shell.run("simulate", *arguments, "--history", "-o", "json")
    assert result.status == 0, result.err
    return json.loads(result.out)


@ON_BOTH
def test_the_table_is_in_gpu_hours_and_core_hours(rig, shell):
    who = identity(user="ada", groups=["data"])
    rig.settle(pod("train", 4, requests={GPU: 2}, annotations=who), seconds=300)
    rig.settle(node("gpus", resources={GPU: 2}), seconds=3 * HOUR_S)
    titles, row = shell.run("history", "--history").out.splitlines()
    assert dict(zip(titles.split(), row.split(), strict=True)) == {
        "NAMESPACE": "default",
        "JOB": "train",
        "USER": "ada",
        "QUEUE": "root.default",
        "STATE": "Running",
        "PODS": "1",
        "PREEMPTED": "-",
        "SUBMITTED": "2027-01-15T08:00:00Z",
        "WAITED": "5m",
        "RAN": "3h",
        "GPU-HOURS": "6.00",
        "CORE-HOURS": "12.00",
    }


def test_a_table_says_that_there_is_more_and_an_export_has_all(rig, shell, monkeypatch):
    monkeypatch.setattr(history_view, "ROWS_MAX", 7)
    monkeypatch.setattr(history_view, "ROWS_USUAL", 5)
    rig.settle(*(pod(f"p{number}") for number in range(20)))
    table = shell.run("history", "--history")
    assert (len(table.out.splitlines()), "give --limit" in table.err) == (6, True)
    assert sorted(listed(shell)) == sorted(f"p{number}" for number in range(20))
    assert (len(listed(shell, "--limit=9")), listed(shell, "--user=stranger")) == (9, [])
    assert (len(listed(shell, "-q", "Default", "--since=2027-01")), listed(shell, "--until=2027-01-15")) == (20, [])


def test_no_cell_is_a_formula_to_a_spreadsheet(rig, shell):
    ids = '=HYPERLINK("x")', "+1", "-1", "@a", " =1", "a;=1", "\t=1", "plain-1"
    rig.settle(*(pod(f"p{at}", annotations={"yunikorn.apache.org/app-id": each}) for at, each in enumerate(ids)))
    rows = list(csv.DictReader(shell.run("history", "--history", "-o", "csv").out.splitlines()))
    safe = {'\'=HYPERLINK("x")', "'+1", "'-1", "'@a", "' =1", "a;'=1", "\\t=1", "plain-1"}
    assert {row["name"] for row in rows} == {row["application"] for row in rows} == safe
    assert {(row["started_utc"], row["ended_utc"], row["core_hours"]) for row in rows} == {
        ("2027-01-15 08:00:00", "", "0.0003")
    }


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["history", "--history"], "there is no history in"),
        (["history", "--history", "--since=yesterday"], "since is 'yesterday'; write an age"),
        (["history", "--history", "--since=1d", "--until=2d"], "swap them"),
        (["history", "--history", "--server=127.0.0.1:1"], "leave out --server"),
        (["history", "--history=postgresql://ada:sesame@127.0.0.1:1/jobs"], "put the URL in $MOORAGE_HISTORY"),
        (["history", "--history=postgresql://127.0.0.1:1/jobs?password=sesame"], "put the URL in $MOORAGE_HISTORY"),
        (["history", "--history=mysql://ada:sesame@127.0.0.1:1/jobs"], "neither a path nor a URL"),
        (["simulate", "--since=7d", "x.yaml"], "add --history"),
        (["simulate", "x.csv", "--history"], "leave one out"),
        (["simulate"], "nothing to simulate"),
    ],
)
def test_a_mistake_is_named(location, shell, arguments, words):
    result = shell.run(*arguments)
    assert (result.status, result.out, words in result.err, "sesame" in result.err) == (2, "", True, False)
    assert not location.exists()


@pytest.mark.parametrize(
    "text", ["postgresql://ada:1/sesame@db/jobs", "postgresql://ada:sesame#@db", "host=db password=sesame"]
)
def test_an_address_whose_password_could_be_taken_for_another_part_is_refused_without_an_echo(text, monkeypatch):
    monkeypatch.setenv(VARIABLE, text)
    with pytest.raises(HistoryError) as refusal:
        locate("")
    assert "sesame" not in str(refusal.value)


def test_a_secret_may_end_in_a_line_break(monkeypatch):
    monkeypatch.setenv(VARIABLE, "postgres://ada:p@ss%2F@db:6432/jobs?sslmode=require\n")
    assert locate("") == Server("db", 6432, "jobs", "ada", "p@ss/", {"sslmode": "require"})


def test_moments():
    texts = "1d12h", "1970-02", "1970-01-02", "1970-01-01T02:00+01:00", "19700103", "1800000000"
    assert [moment_s("since", each, 200_000) for each in texts] == [
        70_400,
        2_678_400,
        86_400,
        3600,
        172_800,
        18 * 10**8,
    ]
    with pytest.raises(UserError):
        moment_s("since", "7", 0)


def run_a_morning(rig):
    """On eight cores, a gang runs for an hour. A Job waits for it, and then runs six pods, two at a time."""
    cluster = rig.cluster
    cluster.set_queues(document(queue("a"), queue("b")))
    rig.settle(*gang("coscheduling", "train", 2, "root.a", cpu=4), seconds=600)

    def part(number):
        return owned(pod(f"part-{number}", 3, annotations=identity("root.b")), "sweep")

    rig.settle(part(0), part(1), pod("hopeless", 99, annotations=identity("root.b")), seconds=3000)
    for name in ("train-0", "train-1"):
        cluster.finish(name)
    for number in (0, 2, 4):
        rig.settle(seconds=600)
        for each in (number, number + 1):
            cluster.finish(f"part-{each}")
            cluster.create(*[part(each + 2)] * (each < 4))
    rig.settle()


@ON_BOTH
def test_a_replay_under_the_same_queues_and_nodes_gives_what_happened(rig, shell):
    run_a_morning(rig)
    report = replayed(shell)
    assert (report["jobs"], report["finished"], report["durationSeconds"]) == (2, 2, 3600 + 1800)
    assert {name: each["meanWaitSeconds"] for name, each in report["byQueue"].items()} == {"root.a": 0, "root.b": 3000}
    assert any("never ran" in note and "1 job" in note for note in report["notes"])


def test_two_queue_files_or_other_nodes_are_tried_on_what_really_ran(rig, shell):
    run_a_morning(rig)
    (shell.folder / "now.yaml").write_text(document(queue("a"), queue("b")))
    (shell.folder / "proposed.yaml").write_text(document(queue("a"), queue("b", maximum={"vcore": 3})))
    report = replayed(shell, "--queues=now.yaml", "--queues=proposed.yaml")
    assert (report["durationSeconds"], report["second"]["durationSeconds"]) == (5400, 3600 + 3600)
    assert replayed(shell, "--nodes=2", "--node-size=cpu=8,memory=8Gi")["maxWaitSeconds"] == 0
    assert replayed(shell, shell.save("large.yaml", node("large", 14)))["utilisation"]["cpu"]["capacity"] == 14_000


def test_a_job_that_was_running_at_the_start_runs_for_what_it_had_left(rig, shell):
    run_a_morning(rig)
    report = replayed(shell, "--since=2027-01-15T08:50")
    assert (report["durationSeconds"], report["maxWaitSeconds"]) == (600 + 1800, 600)


def test_the_nodes_are_those_of_the_time_when_there_were_most_and_pods_keep_to_theirs(rig, shell):
    taint = {"key": "gpu", "effect": "NoSchedule"}
    rig.settle(node("gpu", 2, taints=[taint]), node("burst-1", 1), seconds=10)
    picky = [pod(f"picky-{number}", 2, tolerations=[taint], **only_on("gpu")) for number in range(2)]
    for each in picky:
        rig.cluster.create(each)
    for number in range(2):
        rig.settle(seconds=100)
        rig.cluster.finish(f"picky-{number}")
    leaving = {"key": "ToBeDeletedByClusterAutoscaler", "effect": "NoSchedule"}
    rig.cluster.server.patch(NODE, "gpu", {"spec": {"taints": [taint, leaving]}})
    for name in ("gpu", "burst-1"):
        rig.cluster.server.delete(NODE, name)
    rig.settle(seconds=10)
    rig.settle(node("burst-2", 1), seconds=10)
    report = replayed(shell)
    assert (report["utilisation"]["cpu"]["capacity"], report["finished"], report["maxWaitSeconds"]) == (11_000, 2, 100)


def test_work_that_was_preempted_and_done_again_is_replayed_once(rig, shell):
    rig.cluster.set_queues(impatient())
    rig.settle(owned(tenant("sweep-0", cpu=8)), seconds=500)
    rig.settle(tenant("urgent", "root.a", cpu=4), seconds=11)
    rig.cluster.finish("urgent")
    rig.settle(owned(tenant("sweep-1", cpu=8)), seconds=2000)
    rig.cluster.finish("sweep-1")
    rig.settle()
    report = replayed(shell, "--nodes=2", "--node-size=cpu=8,memory=8Gi")
    assert (report["jobs"], report["durationSeconds"]) == (2, 2000)


def test_preempted_work_that_nobody_did_again_still_counts_and_the_recorded_queues_preempt_it_again(rig, shell):
    rig.cluster.set_queues(impatient())
    rig.settle(*(tenant(f"sweep-{number}", cpu=4) for number in range(2)), seconds=500)
    rig.settle(tenant("urgent", "root.a", cpu=4), seconds=100)
    report = replayed(shell)
    assert (report["utilisation"]["cpu"]["peak"], report["preemptedPods"]) == (1, 1)


def test_the_jobs_of_a_replay_are_never_written_over_its_history(rig, shell, location):
    rig.settle(pod("p"))
    assert "would overwrite" in shell.run("simulate", "--history", f"--jobs={location}").err
    assert listed(shell) == ["p"]


def test_a_snapshot_gives_the_cluster_and_the_history_the_jobs(rig, shell):
    rig.settle(pod("running"), seconds=100)
    dumped = [stored.manifest for kind in rig.cluster.server.objects.values() for stored in kind.values()]
    report = replayed(shell, shell.save("cluster.yaml", *dumped, pod("planned", activeDeadlineSeconds=5)))
    assert (report["jobs"], report["finished"]) == (2, 2)
