"""How fast `moorage history` answers from a large history, and what recording costs the scheduler.

python -m benchmarks.history [--jobs 1000000] [--pods 20000] [--postgresql]
"""

import argparse
import asyncio
import os
import resource
import subprocess
import sys
import time

import sqlalchemy as sa
import structlog

from moorage.engine.view import View
from moorage.history.database import Database
from moorage.history.keeper import Keeper
from moorage.history.location import VARIABLE, locate
from moorage.history.query import Query
from moorage.history.reader import Reader
from moorage.history.tables import JOBS
from moorage.model.kinds import POD
from moorage.sandbox.workspace import Workspace
from moorage.service import collector
from moorage.service.listener import Address, listening
from moorage.simulator.world import Scheduler, World
from moorage.web import history
from moorage.web.app import create_app
from tests.manifests import node, pod
from tests.postgres import Postgres

YEAR_S = 365 * 86400
REPEATS = 3
QUESTIONS = {
    "the latest jobs": {},
    "one user's, of the last week": {"user": "user7", "since": "7d"},
    "a parent queue's, in the oldest month": {"queue": "root.team3", "until": "335d"},
    "a namespace's": {"namespace": "ns5"},
    "filters that no job passes": {"user": "user7", "queue": "root.team4"},
}


async def record(pods):
    """Each pod is a job, which is the costliest case. The engine's own time is left out."""
    world = World()
    scheduler = Scheduler(world.server, world.timeline)
    view = View(scheduler.engine)
    keeper, app = Keeper(view, time.time, ""), create_app(view, time.time)
    history.attach(app, keeper)
    world.timeline.now_s = time.time() - 600
    world.server.create(node("n", 10**6, "1Pi", pods=10**6))
    world.start(scheduler)
    world.run(1)
    await keeper.catch_up()
    collector.settle()
    spent_s, lags = 0.0, []

    async def write():
        nonlocal spent_s
        world.run(60)
        collector.settle()  # The model API server's objects are no part of a scheduler.
        began_s, task = time.process_time(), asyncio.create_task(keeper.catch_up())
        while not task.done():
            due_s = time.perf_counter() + 0.01
            await asyncio.sleep(0.01)
            lags.append(time.perf_counter() - due_s)
        assert (keeper.trouble, keeper.backlog) == ("", 0)
        spent_s += time.process_time() - began_s

    made = [world.server.create(pod(f"p{number}")) for number in range(pods)]
    await write()
    for each in made:
        world.server.delete(POD, each.key)
    await write()
    lags.sort()
    print(f"Recording {pods:,} jobs: {1e6 * spent_s / pods:.0f} µs of CPU each.", end=" ")
    print(f"The event loop was late by {1000 * lags[len(lags) // 2]:.0f} ms, and at most {1000 * lags[-1]:.0f} ms.")
    return keeper, app


def fill(jobs):
    """Copies of a recorded row over a year, for 10,000 users in 1,000 queues and 200 namespaces."""
    submitted = f"{int(time.time()) - YEAR_S} + i * {YEAR_S} / {jobs}"
    varied = {
        "id": "(i * 2654435761 % 4294967296) || '-0000-4000-8000-000000000000'",
        "name": "'job-' || i",
        "user_name": "'user' || (i % 10000)",
        "queue": "'root.team' || (i % 10) || '.q' || (i % 1000)",
        "namespace": "'ns' || (i % 200)",
        "submitted_s": submitted,
        "started_s": f"{submitted} + 60",
        "ended_s": f"{submitted} + 60 + i % 7200",
    }
    names = [column.name for column in JOBS.columns]
    numbers = f"WITH RECURSIVE n(i) AS (SELECT CAST(1 AS BIGINT) UNION ALL SELECT i + 1 FROM n WHERE i < {jobs})"
    values = ", ".join(varied.get(name, f"one.{name}") for name in names)
    database = Database(locate(""), writes=True)
    with database.transaction() as connection:
        if is_server := connection.dialect.name == "postgresql":
            connection.execute(sa.text("SET LOCAL statement_timeout = 0"))
        connection.execute(sa.text("CREATE TEMPORARY TABLE one AS SELECT * FROM moorage_jobs LIMIT 1"))
        connection.execute(sa.text(f"INSERT INTO moorage_jobs {numbers} SELECT {values} FROM n, one"))
        if is_server:  # As autovacuum would.
            connection.execute(sa.text("ANALYZE moorage_jobs"))
    database.close()


def timed(action):
    """The best of a few, in wall time and in the CPU time of child processes."""

    def once():
        before, began_s = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
        action()
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.perf_counter() - began_s, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    return min(once() for _ in range(REPEATS))


def ask_all(server):
    reader = Reader(locate(""))
    print(f"{'Seconds':40} {'query':>6} {'--history':>16} {'--server':>16}   (command's CPU)")
    for title, filters in QUESTIONS.items():
        query_s, _ = timed(lambda: reader.find(Query.read(filters, time.time())))  # noqa: B023
        command = [
            sys.executable,
            "-m",
            "moorage",
            "history",
            *(f"--{name}={value}" for name, value in filters.items()),
        ]
        cells = (
            timed(lambda: subprocess.run([*command, way], check=True, capture_output=True))  # noqa: B023
            for way in ("--history", f"--server={server}")
        )
        print(f"{title:40} {query_s:6.3f}", *(f"{wall_s:9.2f} ({cpu_s:.2f})" for wall_s, cpu_s in cells))
    reader.close()


async def measure(options):
    keeper, app = await record(options.pods)
    fill(options.jobs)
    async with listening(app, Address("127.0.0.1", 0)) as address:
        await asyncio.to_thread(ask_all, address)
    await keeper.close()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--jobs", type=int, default=1_000_000)
    parser.add_argument("--pods", type=int, default=20_000)
    parser.add_argument("--postgresql", action="store_true", help="start a server, in place of an SQLite file")
    options = parser.parse_args()
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())
    with Workspace() as workspace:
        file = workspace.folder / "history.db"
        os.environ[VARIABLE] = Postgres(workspace).new_database() if options.postgresql else str(file)
        asyncio.run(measure(options))
        if not options.postgresql:
            print(f"The file has {file.stat().st_size / (options.jobs + options.pods):.0f} bytes for each job.")


if __name__ == "__main__":
    main()
