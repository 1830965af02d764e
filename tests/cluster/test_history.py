"""The job history of real processes, on a real API server and a real PostgreSQL."""

import signal
from pathlib import Path

from moorage.history.location import VARIABLE
from tests.cluster.waiting import eventually
from tests.manifests import node, pod
from tests.postgres import Postgres


def jobs(cluster):
    reply = cluster.http("/api/v1/history")
    assert reply.status == 200, reply.data
    return sorted((row["name"], row["state"], row["pods"]) for row in reply.json()["rows"])


def test_replicas_keep_one_record_through_a_failover_and_an_outage(cluster, monkeypatch):
    postgres = Postgres(cluster.workspace)
    monkeypatch.setenv(VARIABLE, postgres.new_database())
    cluster.create(node("n", 8), pod("part", app="etl"), pod("rest", app="etl"), pod("bad", app="broken"))
    leader = cluster.start_scheduler("--history", "--leader-elect")
    cluster.wait_bound("rest")
    standby = cluster.start_scheduler("--history", "--leader-elect")
    cluster.finish_pod("bad", phase="Failed")
    eventually(lambda: jobs(cluster) == [("broken", "Failed", 1), ("etl", "Running", 2)])
    assert "recording jobs" not in standby.process.log()

    cluster.finish_pod("part")
    eventually(lambda: len(cluster.applications()["etl"]["allocations"]) == 1)
    assert leader.process.stop(signal.SIGTERM) == 0
    assert "ApplicationID: broken" in leader.process.log()
    eventually(lambda: "recording jobs" in standby.process.log())

    postgres.stop()
    cluster.create(pod("meanwhile"))
    cluster.wait_bound("meanwhile")
    cluster.finish_pod("rest")
    eventually(lambda: not cluster.rest("scheduler/healthcheck")["Healthy"])
    postgres.start()
    expected = [("broken", "Failed", 1), ("etl", "Succeeded", 2), ("meanwhile", "Running", 1)]
    eventually(lambda: jobs(cluster) == expected)
    told = leader.process.log() + standby.process.log() + Path(f"/proc/{standby.process.pid}/cmdline").read_text()
    assert "tide" not in told


def test_after_kill_9_a_file_is_taken_up_where_it_was(cluster):
    flag = f"--history={cluster.workspace.folder / 'history.db'}"
    cluster.create(node("n"), pod("ends"), pod("goes"), pod("stays"))
    cluster.start_scheduler(flag)
    eventually(lambda: jobs(cluster) == [(name, "Running", 1) for name in ("ends", "goes", "stays")])
    cluster.stop_scheduler()
    cluster.delete_pod("goes")
    cluster.finish_pod("ends", phase="Failed")
    cluster.start_scheduler(flag)
    cluster.finish_pod("stays")
    eventually(lambda: jobs(cluster) == [("ends", "Failed", 1), ("goes", "Unknown", 1), ("stays", "Succeeded", 1)])
