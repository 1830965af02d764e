"""Large answers are made in steps, between which the cluster changes and other readers come."""

import asyncio
import json
from contextlib import asynccontextmanager

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer

from moorage.model.kinds import NODE, POD
from moorage.web.pacing import streaming
from moorage.web.pacing.streaming import READERS, Readers, in_steps
from moorage.web.responses import RequestError, errors_as_json
from tests.manifests import node, pod


@pytest.mark.parametrize(
    "path",
    [
        "/debug/fullstatedump",
        "/ws/v1/partition/default/nodes",
        "/ws/v1/partition/default/usage/users",
        "/ws/v1/scheduler/node-utilizations",
        "/api/v1/applications?state=all",
        "/api/v1/queues",
        "/api/v1/nodes",
    ],
)
@pytest.mark.parametrize("steps_per_change", [1, 3, 10, 40])
def test_an_answer_is_whole_however_the_cluster_changes_meanwhile(site, monkeypatch, path, steps_per_change):
    def member(number):
        return pod(f"p{number}", app=f"job{number // 4}", namespace=f"team{number // 4}")

    site.create(*(node(f"n{number}") for number in range(20)), *map(member, range(90)))
    server, next_chunk, steps = site.world.server, streaming._next_chunk, iter(range(10**6))  # noqa: SLF001

    def changing(pieces):
        number, rest = divmod(next(steps), steps_per_change)
        if not rest and number < 20:
            for gone in range(4 * number, 4 * number + 4):
                server.delete(POD, f"team{number}/p{gone}")
            server.delete(NODE, f"n{number}")
            site.create(member(100 + 4 * number), node(f"new{number}"))
            site.world.run(45)  # The application completes, and its queue is pruned.
        return next_chunk(pieces)

    monkeypatch.setattr(streaming, "STEP_S", 0)
    monkeypatch.setattr(streaming, "_next_chunk", changing)
    reply = site.request(path)
    assert reply.status == 200
    assert json.loads(reply.text)
    assert ",null" not in reply.text


@asynccontextmanager
async def serving():
    @in_steps
    def numbers(request):
        for _ in range(int(request.query.get("pauses", 0))):
            yield
        if "absent" in request.query:
            raise RequestError(404, "Not found")
        return ("x" * 1000 for _ in range(int(request.query["count"])))

    app = web.Application(middlewares=[errors_as_json])
    app[READERS] = Readers()
    app.router.add_get("/", numbers)
    async with TestClient(TestServer(app), headers={"Accept-Encoding": "identity"}) as client:
        yield client


def test_stalled_readers_keep_out_only_large_answers_and_only_until_they_are_cut_off(monkeypatch):
    monkeypatch.setattr(streaming, "PATIENCE_S", 1)
    monkeypatch.setattr(streaming, "WAITERS_MAX", 1)

    async def scene():
        async with serving() as client:
            stalled = [await client.get(f"/?count={10**9}") for _ in range(streaming.READERS_MAX)]
            assert len(await (await client.get("/?count=3")).json()) == 3
            later = await asyncio.gather(*(client.get("/?count=2000") for _ in range(2)))
            served, refused = sorted(later, key=lambda response: response.status)
            assert (len(await served.json()), refused.status) == (2000, 503)
            await asyncio.sleep(1.5)
            for response in stalled:
                with pytest.raises(aiohttp.ClientError):
                    await response.read()

    asyncio.run(scene())


def test_readers_that_leave_give_up_their_places(monkeypatch):
    monkeypatch.setattr(streaming, "WAIT_MAX_S", 5)

    async def scene():
        async with serving() as client:
            for _ in range(2 * streaming.READERS_MAX):
                response = await client.get(f"/?count={10**9}")
                assert response.status == 200
                response.close()

    asyncio.run(scene())


def test_a_long_search_can_still_end_in_an_error_and_head_has_no_body(monkeypatch):
    monkeypatch.setattr(streaming, "STEP_S", 0)

    async def scene():
        async with serving() as client:
            assert (await client.get("/?pauses=100&absent")).status == 404
            assert await (await client.head(f"/?count={10**9}")).read() == b""
            assert await (await client.get("/?pauses=100&count=0")).json() == []

    asyncio.run(scene())
