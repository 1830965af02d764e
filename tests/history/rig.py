"""A model cluster on virtual time, whose scheduler keeps its history in a real database."""

import json

import sqlalchemy as sa

from moorage.engine.view import View
from moorage.history.database import Database
from moorage.history.keeper import Keeper
from moorage.history.location import locate
from moorage.history.query import ROWS_MAX, Query, page_of
from moorage.history.reader import Reader
from moorage.model.ended_pod import ended_after
from moorage.model.kinds import POD
from tests.simulation.simulation import Simulation


class Rig:
    """The history is where `$MOORAGE_HISTORY` says. Nothing is written except in `write`."""

    def __init__(self, runner, cluster=None):
        self.cluster, self._runner, self._keepers = cluster or Simulation(), runner, []
        self.cluster.hides_finished = True

    @property
    def now_s(self):
        return int(self.cluster.timeline.now_s)

    def restart(self, **options):
        """As after kill -9: what the last process had not written is lost."""
        self.cluster.restart()
        self.follow(**options)
        self.cluster.run(0.1)
        return self.keeper

    def follow(self, **options):
        self.keeper = Keeper(View(self.cluster.engine), lambda: self.cluster.timeline.now_s, "", **options)
        self.keeper.look_up = self._look_up
        self._keepers.append(self.keeper)

    def write(self, keeper=None):
        """Returns the keeper's trouble."""
        self._runner.run((keeper or self.keeper).catch_up())
        return (keeper or self.keeper).trouble

    def settle(self, *objects, seconds=1):
        self.cluster.settle(*objects, seconds=seconds)
        assert self.write() == ""

    def rows(self, **query):
        reader = Reader(locate(""))
        try:
            return page_of(reader.find(Query(**{"limit": ROWS_MAX} | query)), None).rows
        finally:
            reader.close()

    def jobs(self, **query):
        rows = self.rows(**query)
        by_name = {row.name: row for row in rows}
        assert len(by_name) == len(rows), rows
        return by_name

    def sql(self, statement):
        database = Database(locate(""), writes=True)
        with database.transaction() as connection:
            result = connection.execute(sa.text(statement))
            rows = [tuple(row) for row in result] if result.returns_rows else None
        database.close()
        return rows

    def close(self):
        for keeper in self._keepers:
            self._runner.run(keeper.close())

    async def _look_up(self, pod):
        stored = self.cluster.server.objects[POD].get(pod.key)
        return stored and ended_after(json.dumps(stored.manifest).encode(), -1)
