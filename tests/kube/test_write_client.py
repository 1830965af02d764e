"""Writes, against a server on a socket that answers with exactly the bytes that the test gives it."""

import asyncio
import re
from contextlib import asynccontextmanager

import pytest
import uvloop

from moorage.engine.events import Outcome
from moorage.kube import write_client
from moorage.kube.client import ApiClient
from moorage.kube.credentials import Credentials
from moorage.kube.errors import ApiError
from moorage.kube.http import Call
from moorage.kube.paths import object_path
from moorage.model.kinds import CLAIM
from moorage.model.meta import Object

CALL = Call("POST", "/things", b"{}")
CREATED = b"HTTP/1.1 201 Created\r\nContent-Length: 2\r\n\r\nok"
HANG_UP, SILENCE = None, b""


class Script:
    """Each answer is a list of pieces."""

    def __init__(self, answers):
        self.answers, self.requests, self.connections = list(answers), [], 0

    async def serve(self, reader, writer):
        self.connections += 1
        try:
            while True:
                self.requests.append(await reader.readuntil(b"\r\n\r\n{}"))
                for piece in self.answers.pop(0):
                    if piece is HANG_UP:
                        return
                    writer.write(piece)
                    await asyncio.sleep(0.01)
        except (asyncio.IncompleteReadError, ConnectionError):
            pass
        finally:
            writer.close()


@asynccontextmanager
async def talking(script, path=""):
    async with await asyncio.start_server(script.serve, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]

        class Source:
            async def load(self, *, rejected=False):
                return Credentials(f"http://127.0.0.1:{port}{path}", authorization="Bearer secret")

        async with ApiClient.connect(Source()) as client:
            yield client, server


def converse(*answers, call=CALL, path="", deadline_s=5):
    """One request for each answer. Returns the script, and the body or the error of each."""
    script = Script(answers)

    async def run():
        results = []
        async with talking(script, path) as (client, _):
            for _ in answers:
                try:
                    results.append(await client.send_small(call, deadline_s))
                except ApiError as error:
                    results.append(error)
                await asyncio.sleep(0.05)
        return results

    return script, uvloop.run(run())


def test_a_request_has_the_servers_path_and_the_token_and_its_connection_is_used_again():
    script, results = converse([CREATED], [CREATED], path="/clusters/one")
    assert (results, script.connections) == ([b"ok", b"ok"], 1)
    assert re.match(rb"POST /clusters/one/things\?timeout=4\d{3}ms HTTP/1.1\r\nHost: 127.0.0.1:", script.requests[0])
    assert b"\r\nAuthorization: Bearer secret\r\n" in script.requests[0]


@pytest.mark.parametrize(
    "pieces",
    [
        [b"HTTP/1.1 200 OK\r\nTransfer-Enc", b"oding: chunked\r\n\r\n1\r\no\r\n", b"1\r\nk\r\n0\r\n\r\n"],
        [b"HTTP/1.1 103 Early Hints\r\n\r\n", CREATED],
        [CREATED, HANG_UP],
        [CREATED, b"HTTP/1.1 408 Request Timeout\r\nContent-Length: 0\r\n\r\n"],
        [CREATED.replace(b"Created", b"Created\r\nConnection: close")],
    ],
    ids=["in chunks", "after a hint", "and then hangs up", "and then one unasked", "for the last time"],
)
def test_an_answer_is_read_however_it_comes_and_is_never_taken_for_the_next(pieces):
    assert converse(pieces, [CREATED])[1] == [b"ok", b"ok"]


@pytest.mark.parametrize(
    "pieces",
    [[HANG_UP], [CREATED[:-1], HANG_UP], [b"SSH-2.0-OpenSSH\r\n"], [SILENCE]],
    ids=["hangs up", "is cut short", "is no HTTP", "never comes"],
)
def test_a_write_without_a_whole_answer_is_in_doubt_and_is_not_sent_again(pieces):
    script, (error, after) = converse(pieces, [CREATED], deadline_s=1)
    assert (error.outcome, after, len(script.requests), script.connections) == (Outcome.UNKNOWN, b"ok", 2, 2)


def test_an_endless_answer_is_given_up(monkeypatch):
    monkeypatch.setattr(write_client, "ANSWER_MAX_BYTES", 10)
    _, (error,) = converse([b"HTTP/1.1 200 OK\r\nContent-Length: 999999\r\n\r\n", *[b"x" * 20] * 3])
    assert str(error) == "the connection broke"


def test_a_refusal_keeps_its_status_and_its_time_to_wait():
    _, (error,) = converse([b"HTTP/1.1 429 Slow\r\nretry-after: 7\r\nContent-Length: 4\r\n\r\nbusy"])
    assert (error.outcome, error.retry_after_s, str(error)) == (Outcome.DEFERRED, 7, "429 busy")


def test_a_write_that_found_no_server_was_never_looked_at():
    async def run():
        async with talking(Script([])) as (client, server):
            server.close()
            await client.send_small(CALL, 5)

    with pytest.raises(ApiError, match="connection refused") as caught:
        uvloop.run(run())
    assert caught.value.outcome is Outcome.DEFERRED


def test_a_request_that_aiohttp_carries_leaves_the_time_to_connect_out_of_its_timeout(monkeypatch):
    monkeypatch.setattr("moorage.kube.write_client.WriteClient.can_carry", lambda _: False)
    script, results = converse([CREATED], deadline_s=3)
    assert results == [b"ok"]
    assert script.requests[0].startswith(b"POST /things?timeout=1940ms ")


def test_a_tenants_name_for_an_object_cannot_change_the_request():
    name = "x HTTP/1.1\r\n\r\nDELETE /../secrets?a#b"
    script, (error,) = converse([CREATED], call=Call("POST", f"/{name}", b"{}"))
    assert (error.outcome, script.requests) == (Outcome.REFUSED, [])
    script, _ = converse([CREATED], call=Call("POST", object_path(CLAIM, Object("team", name, "", 0)), b"{}"))
    assert b"claims/x%20HTTP%2F1.1%0D%0A%0D%0ADELETE%20%2F..%2Fsecrets%3Fa%23b?timeout=" in script.requests[0]
