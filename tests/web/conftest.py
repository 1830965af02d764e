import asyncio
import json
from itertools import count
from typing import NamedTuple

import pytest
from aiohttp.test_utils import TestClient, TestServer

from moorage.engine.view import View
from moorage.simulator.world import Scheduler, World
from moorage.web.app import create_app


class Reply(NamedTuple):
    status: int
    headers: dict
    text: str


class Site:
    """The routes on a loopback port, in front of an engine on a simulated cluster."""

    def __init__(self, runner):
        self.world = World()
        self.scheduler = Scheduler(self.world.server, self.world.timeline)
        self.engine = self.scheduler.engine
        self._runner, self._ticks = runner, count()
        self._client = runner.run(self._connect())

    def create(self, *manifests):
        """Create the objects, and give the scheduler a second to act on them."""
        views = [self.world.server.create(manifest) for manifest in manifests]
        self.world.run(1)
        return views

    def delete(self, kind, key):
        self.world.server.delete(kind, key)
        self.world.run(1)

    def request(self, path, method="GET", body=None, **options):
        return self._runner.run(self._request(method, path, body, options))

    def with_client(self, use):
        return self._runner.run(use(self._client))

    @property
    def app(self):
        return self._client.app

    def rest(self, path):
        reply = self.request(f"/ws/v1/{path}")
        assert reply.status == 200, reply.text
        return json.loads(reply.text)

    def queue(self, path):
        return self.rest(f"partition/default/queue/{path}")

    def applications(self, state="active"):
        return {each["applicationID"]: each for each in self.rest(f"partition/default/applications/{state}")}

    def close(self):
        self._runner.run(self._client.close())

    def _clock(self):
        """Simulated time, and a millisecond for each reading, so that an audit seems to take a while."""
        return self.world.timeline.now_s + next(self._ticks) / 1000

    async def _connect(self):
        client = TestClient(TestServer(create_app(View(self.engine), self._clock)))
        await client.start_server()
        return client

    async def _request(self, method, path, body, options):
        async with self._client.request(method, path, data=body, **options) as response:
            return Reply(response.status, dict(response.headers), await response.text())


@pytest.fixture
def unstarted():
    with asyncio.Runner() as runner:
        site = Site(runner)
        yield site
        site.close()


@pytest.fixture
def site(unstarted):
    unstarted.world.start(unstarted.scheduler)
    return unstarted
