"""Which errors reach the log with a traceback."""

import asyncio
import select
import socket
import ssl

import pytest
import trustme
import uvloop

from moorage.service.process import StoppedError, report_unhandled, task_group


def run(work):
    async def main():
        asyncio.get_running_loop().set_exception_handler(report_unhandled)
        await work()

    uvloop.run(main())


def answer_hello(peer, tls):
    """The server's half of a handshake, up to where it waits for the client."""
    peer.setblocking(False)
    select.select([peer], [], [])
    secured = tls.wrap_socket(peer, server_side=True, do_handshake_on_connect=False)
    with pytest.raises(ssl.SSLWantReadError):
        secured.do_handshake()
    return secured


def test_a_connection_that_is_given_up_just_as_its_handshake_succeeds_logs_nothing(caplog):
    """On a starved CPU, a connection's deadline and the server's answer come in one turn of the loop."""
    authority = trustme.CA()
    client_tls, server_tls = ssl.create_default_context(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.configure_trust(client_tls)
    authority.issue_cert("localhost").configure_cert(server_tls)

    async def connect():
        loop, (ours, theirs) = asyncio.get_running_loop(), socket.socketpair()
        connecting = loop.create_task(
            loop.create_connection(asyncio.Protocol, sock=ours, ssl=client_tls, server_hostname="localhost")
        )
        while not select.select([theirs], [], [], 0)[0]:  # noqa: ASYNC110 - It has to look at each turn.
            await asyncio.sleep(0)
        with answer_hello(theirs, server_tls):
            connecting.cancel()
            with pytest.raises(asyncio.CancelledError):
                await connecting
            await asyncio.sleep(0)

    run(connect)
    assert caplog.messages == []


def test_any_other_failure_in_a_callback_is_logged(caplog):
    def fail():
        raise RuntimeError("the handler is closed")

    async def call():
        asyncio.get_running_loop().call_soon(fail)
        await asyncio.sleep(0)

    run(call)
    assert "Exception in callback" in caplog.text


@pytest.mark.parametrize(
    ("errors", "raised"),
    [([StoppedError()], StoppedError), ([StoppedError(), KeyError()], ExceptionGroup)],
    ids=["an expected stop comes out bare", "a fault beside it is not hidden"],
)
def test_errors_of_nested_tasks(errors, raised):
    async def fail():
        raise ExceptionGroup("inner", errors)

    async def work():
        async with task_group() as group:
            group.create_task(fail())

    with pytest.raises(raised):
        run(work)
