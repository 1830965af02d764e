"""Asking the scheduler that a shadow runs beside which queue it has given each application."""

import asyncio
import ssl
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import NoReturn

import aiohttp
import msgspec
import structlog
from msgspec import Struct, field

from moorage.engine.events import PeerQueues
from moorage.kube import tickets
from moorage.kube.errors import ApiError

PERIOD_S = 15
DEADLINE_S = 60
ANSWER_MAX = 512 * 2**20
_PATH = "/ws/v1/partition/default/applications/active"

log = structlog.get_logger("core.scheduler")


class _Application(Struct, gc=False):
    id: str = field(name="applicationID")
    queue: str = field(name="queueName")


async def follow_peer(
    url: str, new_ticket: Callable[[], Awaitable[str]], recovered: asyncio.Event, deliver: Callable[[PeerQueues], None]
) -> NoReturn:
    problem = ""
    await recovered.wait()
    connector = aiohttp.TCPConnector(ssl=ssl.create_default_context())  # `moorage run` leaves aiohttp's own one bare.
    timeout = aiohttp.ClientTimeout(DEADLINE_S)
    async with aiohttp.ClientSession(connector=connector, timeout=timeout, raise_for_status=True) as session:
        while True:
            try:
                deliver(PeerQueues(await _queues_of_either(session, url, new_ticket)))
                problem = ""
            except (aiohttp.ClientError, ApiError, OSError, ValueError, RecursionError) as error:
                if problem != (problem := str(error) or "no answer in time"):
                    log.warning("cannot compare queues with the other scheduler", url=url, cause=problem[:300])
            await asyncio.sleep(PERIOD_S)


async def _queues_of_either(
    session: aiohttp.ClientSession, url: str, new_ticket: Callable[[], Awaitable[str]]
) -> dict[str, str]:
    """YuniKorn answers anyone, and another Moorage wants a ticket."""
    try:
        return await _queues(session, url)
    except aiohttp.ClientResponseError as error:
        if error.status != HTTPStatus.UNAUTHORIZED:
            raise
    session.headers[tickets.HEADER] = await new_ticket()
    return await _queues(session, url)


async def _queues(session: aiohttp.ClientSession, url: str) -> dict[str, str]:
    body = bytearray()
    async with session.get(url + _PATH, allow_redirects=False) as response:
        async for chunk in response.content.iter_any():
            body += chunk
            if len(body) > ANSWER_MAX:
                raise ValueError(f"the answer is larger than {ANSWER_MAX // 2**20} MiB")
    return {each.id: each.queue for each in msgspec.json.decode(body, type=list[_Application] | None) or ()}
