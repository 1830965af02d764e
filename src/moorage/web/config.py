"""The routes that show the configuration in force, and that judge a proposed one."""

import asyncio
import re

from aiohttp import web

from moorage.config.queues import rendering
from moorage.config.queues.files import Found
from moorage.config.queues.findings import Level
from moorage.config.queues.reader import Reading
from moorage.config.queues.schema import QueueConfig
from moorage.config.queues.verdict import judge
from moorage.config.yaml_text import LIMITS
from moorage.engine.view import View
from moorage.web.access.audience import for_tenants
from moorage.web.pacing.aside import THREAD_SIZE_MAX, AsideError, read_queues_aside, run_aside
from moorage.web.responses import HEADERS, VIEW, RequestError, answer

UPLOADS_MAX = 4  # Further ones wait with their bodies unread, so that clients cannot fill the memory.
UPLOAD_TIME_MAX_S = 30

REDACTED = "[redacted]"

_SETTINGS = ("service.", "kubernetes.", "log.", "event.", "health.", "admissionController.", "moorage.")
_SECRET = re.compile(r"passw|secret|token|credential|(private|api|access).?key", re.IGNORECASE)
_YAML_HEADERS = HEADERS | {"Content-Type": "application/x-yaml; charset=UTF-8"}


def config_routes() -> list[web.RouteDef]:
    return [web.get("/ws/v1/config", _InForce().show), web.post("/ws/v1/validate-conf", _Validation().judge)]


def other_keys(view: View) -> dict[str, str]:
    """The ConfigMaps' keys other than queue files. They may hold secrets, so only settings show their values."""
    return {
        key: entry.text if key.startswith(_SETTINGS) and not _SECRET.search(key) else REDACTED
        for key, entry in view.config_entries.items()
        if not key.endswith(".yaml")
    }


class _InForce:
    def __init__(self) -> None:
        self._rendering = asyncio.Lock()
        self._rendered_from: tuple[str, dict[str, str]] | None = None
        self._yaml = b""

    async def show(self, request: web.Request) -> web.Response:
        view = request.app[VIEW]
        config, extra = view.queue_config, other_keys(view)
        if config is None:
            raise RequestError(503, "No valid queue configuration has been read. The health check says why.")
        if request.headers.get("Accept") == "application/json":
            return answer(rendering.as_json(config, extra))
        try:
            return web.Response(body=await self._as_yaml(config, extra), headers=_YAML_HEADERS)
        except AsideError as error:
            raise RequestError(500, f"The YAML was not written. {error} Ask for application/json instead.") from None

    async def _as_yaml(self, config: QueueConfig, extra: dict[str, str]) -> bytes:
        async with self._rendering:
            if self._rendered_from != (config.checksum, extra):
                size = len(config.partitions_json) + sum(len(key) + len(text) for key, text in extra.items())
                parts = config.partitions_json, config.checksum, extra
                self._yaml = await run_aside(rendering.as_yaml, *parts, is_quick=size <= THREAD_SIZE_MAX)
                self._rendered_from = config.checksum, extra
            return self._yaml


class _Validation:
    def __init__(self) -> None:
        self._uploads, self._reading = asyncio.Semaphore(UPLOADS_MAX), asyncio.Lock()

    @for_tenants
    async def judge(self, request: web.Request) -> web.Response:
        async with self._uploads:
            return answer(_validation(await self._read(request)))

    async def _read(self, request: web.Request) -> Reading:
        try:
            async with asyncio.timeout(UPLOAD_TIME_MAX_S):
                text = await _body(request)
        except (TimeoutError, ConnectionError, web.RequestPayloadError):
            return Reading.refusal(1, "The request's body was late, cut short or wrongly encoded.", "Send it again.")
        async with self._reading:
            return await read_queues_aside(text)


async def _body(request: web.Request) -> bytes:
    """Stops reading as soon as the body is known to be too large."""
    try:
        return await request.content.readexactly(LIMITS.size_max + 1)
    except asyncio.IncompleteReadError as whole:
        return whole.partial


def _validation(reading: Reading) -> dict[str, object]:
    config = reading.config
    optional = judge([Found(reading)]).as_json() | {
        "reason": "\n".join(map(str, reading.of_level(Level.ERROR))),
        "checksum": config and config.checksum,
        "checksumMatch": config and config.checksum == reading.stated_checksum,
    }
    return {"allowed": config is not None} | {key: value for key, value in optional.items() if value}
