"""Restarts, failovers, and databases that are out of order."""

import asyncio
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from structlog.testing import capture_logs

from moorage.engine.facts import PodAsked, PodBound
from moorage.engine.view import View
from moorage.history import keeper, recorder, tables, writer
from moorage.history.database import Database
from moorage.history.location import VARIABLE, HistoryError, locate
from moorage.model.kinds import NODE
from moorage.model.meta import timestamp
from tests.history.conftest import ON_BOTH, ON_POSTGRESQL
from tests.history.rig import Rig
from tests.manifests import node, pod
from tests.postgres import PASSWORD
from tests.simulation import invariants
from tests.simulation.chaos import Chaos

SAMPLE = Path(__file__).with_name("history-v1.sql")
DAY_S = 86400


def summary(rig):
    return {name: (job.state, job.pods, job.resource_seconds.get("cpu", 0)) for name, job in rig.jobs().items()}


@ON_BOTH
def test_a_job_that_runs_through_restarts_stays_one_row_and_keeps_what_its_ended_pods_used(rig):
    rig.settle(pod("first", app="etl"), pod("second", 2, app="etl"), seconds=100)
    before = rig.jobs()["etl"]
    rig.cluster.finish("first")
    rig.settle(seconds=100)
    for _ in range(2):
        rig.cluster.stop()
        rig.cluster.run(50)
        rig.restart()
        rig.settle(seconds=0)
    rig.settle(pod("third", app="etl"), seconds=100)
    for name in ("second", "third"):
        rig.cluster.finish(name)
    rig.settle(seconds=0.1)
    assert summary(rig) == {"etl": ("Succeeded", 3, 100 + 2 * 400 + 100)}
    assert (rig.jobs()["etl"].id, rig.jobs()["etl"].started) == (before.id, before.started)


@ON_BOTH
def test_what_went_while_no_scheduler_ran_is_counted_to_when_it_was_last_seen(rig):
    rig.settle(pod("gone"), pod("stays"), pod("waiting", 99), node("spare"), seconds=100)
    seen_s = rig.now_s
    rig.cluster.stop()
    rig.cluster.run(500)
    for name in ("gone", "waiting"):
        rig.cluster.delete(name)
    rig.cluster.server.delete(NODE, "spare")
    rig.cluster.run(500)
    rig.restart()
    rig.settle(seconds=0)
    assert summary(rig) == {"gone": ("Unknown", 1, 100), "waiting": ("Unknown", 1, 0), "stays": ("Running", 1, 1100)}
    assert rig.jobs()["gone"].ended == seen_s
    assert {removed_s for (removed_s,) in rig.sql("SELECT removed_s FROM moorage_nodes")} == {None, seen_s}


def test_a_pod_that_ended_while_no_scheduler_ran_and_is_still_there_has_its_true_end(rig):
    rig.settle(pod("p"), seconds=100)
    rig.cluster.stop()
    rig.cluster.run(500)
    container = {"name": "main", "state": {"terminated": {"finishedAt": timestamp(rig.now_s)}}}
    rig.cluster.change_pod("p", {"status": {"phase": "Failed", "containerStatuses": [container]}})
    rig.cluster.run(500)
    rig.restart()
    rig.settle()
    assert summary(rig) == {"p": ("Failed", 1, 600)}


@ON_BOTH
def test_a_batch_whose_commit_got_no_answer_is_not_counted_again(rig, monkeypatch):
    rig.settle(pod("driver", app="etl"))
    rig.cluster.settle(pod("brief", app="etl"), seconds=10)
    rig.cluster.finish("brief")
    rig.cluster.run(0.1)
    write = writer.Writer.write

    def unanswered(self, batch):
        write(self, batch)
        raise HistoryError("the connection broke")

    with monkeypatch.context() as patch:
        patch.setattr(writer.Writer, "write", unanswered)
        assert rig.write() == "the connection broke"
    rig.settle(seconds=0)
    assert summary(rig) == {"etl": ("Running", 2, 21)}


@ON_BOTH
def test_a_leader_that_has_been_replaced_writes_nothing(rig):
    rig.settle(pod("driver", app="etl"), pod("brief", app="etl"), seconds=10)
    deposed = rig.keeper
    rig.cluster.finish("brief")
    rig.cluster.run(0.1)
    rig.restart()
    rig.settle(seconds=10)
    before = rig.rows()
    for _ in range(2):
        assert "another scheduler has taken over" in rig.write(deposed)
    assert rig.rows() == before


def test_after_another_cluster_has_used_the_database_a_job_goes_on_where_it_was(rig, runner):
    rig.settle(pod("long"), seconds=100)
    other = Rig(runner)
    other.cluster.run(100)
    other.restart()
    other.settle()
    assert summary(rig) == {"long": ("Unknown", 1, 100)}
    rig.cluster.run(200)
    assert rig.write() != ""
    rig.settle(seconds=0)
    assert summary(rig) == {"long": ("Running", 1, 300)}
    other.close()


def test_a_replica_that_does_not_lead_does_not_even_make_the_file(rig, location):
    rig.keeper.leads = lambda: False
    rig.settle(pod("p"))
    assert not location.exists()


@ON_POSTGRESQL
def test_jobs_wait_in_memory_while_the_server_is_down(rig, postgres):
    rig.settle(pod("before"), seconds=10)
    postgres.stop()
    try:
        rig.cluster.finish("before")
        rig.cluster.settle(pod("during"), seconds=20)
        rig.cluster.finish("during", "Failed")
        rig.cluster.run(0.1)
        assert f"cannot write the history in postgresql://127.0.0.1:{postgres.port}/" in rig.write()
        assert rig.keeper.backlog == 4
    finally:
        postgres.start()
    rig.settle()
    assert summary(rig) == {"before": ("Succeeded", 1, 10), "during": ("Failed", 1, 20)}


@ON_POSTGRESQL
def test_a_wrong_password_is_named_as_the_cause_and_never_shown(rig, location, monkeypatch):
    monkeypatch.setenv(VARIABLE, location.replace("noon", "dusk"))
    with capture_logs() as logs:
        assert "password authentication failed" in rig.write()
    assert PASSWORD[:4] not in f"{rig.keeper.trouble} {logs} {locate('')!r}"


def test_a_full_disk_loses_nothing_that_fits_in_the_buffer_and_the_rest_is_closed_honestly(rig, monkeypatch):
    rig.settle(pod("early"), pod("lost"), seconds=10)
    monkeypatch.setattr(recorder, "WAITING_MAX", 101)

    def leave_no_room(connection):
        connection.exec_driver_sql("PRAGMA max_page_count = 1")  # It is raised to the pages that there are.

    sa.event.listen(sa.Engine, "begin", leave_no_room)
    try:
        rig.cluster.finish("early")
        rig.cluster.settle(*(pod(f"p{number}", "1m") for number in range(50)), seconds=10)
        rig.cluster.settle(pod("late"), seconds=100)
        rig.cluster.finish("lost")
        rig.cluster.run(0.1)
        assert rig.write().endswith("database or disk is full")
    finally:
        sa.event.remove(sa.Engine, "begin", leave_no_room)
    assert (rig.keeper.backlog, rig.keeper.recorder.dropped_pods) == (101, 1)
    rig.settle(seconds=0)
    rig.settle(seconds=0)
    found = summary(rig)
    assert (found["early"], found["lost"]) == (("Succeeded", 1, 10), ("Unknown", 1, 20))
    assert (found["late"], len(found)) == (("Running", 1, 100), 53)


def test_a_corrupt_file_is_left_as_it_is_and_once_it_is_moved_away_a_new_one_is_begun(rig, location):
    rig.settle(pod("p"), seconds=10)
    rig.close()
    location.write_bytes(damaged := b"\xff" * 4096 + location.read_bytes()[4096:])
    rig.cluster.run(10)
    assert rig.write() == f"cannot write the history in {location}: file is not a database"
    assert location.read_bytes() == damaged
    location.rename(location.with_name("damaged"))
    rig.settle(seconds=0)
    assert summary(rig) == {"p": ("Running", 1, 20)}
    assert location.stat().st_mode & 0o777 == 0o600


@ON_BOTH
def test_a_newer_format_is_neither_written_nor_misread(rig):
    rig.settle(pod("p"))
    rig.sql("UPDATE moorage_version SET version_num = '2'")
    before = [rig.sql(f"SELECT * FROM {name}") for name in tables.metadata.tables]
    rig.cluster.finish("p")
    rig.restart()
    assert "has the format '2', and this Moorage has '1'" in rig.write()
    assert [rig.sql(f"SELECT * FROM {name}") for name in tables.metadata.tables] == before
    with pytest.raises(HistoryError, match="has the format '2'"):
        rig.rows()


def test_a_damaged_row_is_kept_and_holds_up_no_other(rig):
    rig.settle(pod("damaged"), pod("sound"))
    rig.sql("UPDATE moorage_jobs SET shapes = '[{' WHERE name = 'damaged'")
    for name in ("damaged", "sound"):
        rig.cluster.finish(name)
    rig.settle()
    assert summary(rig) == {"sound": ("Succeeded", 1, 1)}
    assert rig.sql("SELECT shapes FROM moorage_jobs WHERE name = 'damaged'") == [("[{",)]


def test_a_database_that_never_answers_fails_the_check_and_does_not_hold_up_the_end(rig, runner, monkeypatch):
    asked, thaw = threading.Event(), threading.Event()
    monkeypatch.setattr(writer.Writer, "take_over", lambda *_: asked.set() or thaw.wait())
    monkeypatch.setattr(keeper, "STOP_S", 0.01)

    async def run():
        rig.keeper.start()
        await asyncio.to_thread(asked.wait)
        rig.cluster.settle(pod("p"), seconds=keeper.SILENCE_MAX_S + 1)
        trouble = rig.keeper.trouble
        await rig.keeper.stop()
        return trouble

    assert "no answer" in runner.run(run())
    thaw.set()


@ON_BOTH
def test_only_jobs_that_ended_long_ago_are_forgotten(rig, monkeypatch):
    monkeypatch.setattr(writer, "FORGOTTEN_AT_ONCE", 2)
    rig.restart(kept_days=3)
    rig.settle(*(pod(name) for name in ("old-1", "old-2", "old-3", "recent", "endless")))
    for name in ("old-1", "old-2", "old-3"):
        rig.cluster.finish(name)
    rig.settle(seconds=2 * DAY_S)
    rig.cluster.finish("recent")
    rig.settle(seconds=2 * DAY_S)
    rig.settle()
    assert set(rig.jobs()) == {"recent", "endless"}


@ON_BOTH
def test_the_migrations_make_the_tables_that_the_code_expects(location):
    database = Database(locate(""), writes=True)
    database.migrate()
    with database.transaction() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": tables.VERSION_TABLE})
        assert compare_metadata(context, tables.metadata) == []
    database.close()


def test_a_history_of_the_first_format_is_taken_up_and_replayed(rig, location, shell):
    """Never edit the sample. Users have such files, and every later release must open them."""
    location.parent.mkdir()
    with closing(sqlite3.connect(location)) as connection:
        connection.executescript(SAMPLE.read_text())
    rig.settle(seconds=1000)
    assert summary(rig) == {
        "sweep": ("Preempted", 1, 808),
        "urgent": ("Succeeded", 1, 396),
        "train": ("Unknown", 2, 600),
    }
    assert rig.jobs()["sweep"].preemptions[0].by.application == "urgent"
    assert '"finished": 3' in shell.run("simulate", "--history", "-o", "json").out


@pytest.mark.parametrize("seed", [0, 5, 30])
def test_under_the_fault_simulation_every_pod_is_counted_once_and_every_job_ends(location, runner, seed, monkeypatch):
    monkeypatch.setattr(invariants, "check_nothing_lingers", lambda *_: None)  # It would count our listeners.
    chaos = Chaos(seed)
    simulation, written, heard = chaos.simulation, set(), []
    rig, restart, run = Rig(runner, simulation), simulation.restart, simulation.run

    def restart_with_history(*engine):
        restart(*engine)
        rig.follow()
        heard.append([])
        View(simulation.engine).subscribe(heard[-1].append)

    def run_and_write(seconds):
        run(seconds)
        if simulation.scheduler is not None and simulation.engine.ready:
            assert rig.write() == ""
            joined = (each.pod for each in heard[-1] if isinstance(each, PodAsked | PodBound) and each.application)
            written.update(each.uid for each in joined if not each.is_placeholder)

    simulation.restart, simulation.run = restart_with_history, run_and_write
    chaos.play()
    rows = rig.rows()
    rig.close()
    assert rig.sql("SELECT uid FROM moorage_pods WHERE vanished_s IS NULL") == []
    assert [row for row in rows if row.ended is None or min(row.resource_seconds.values(), default=0) < 0] == []
    assert sum(row.pods for row in rows) == len(written) > 0
