"""The event records in batches, and as a stream."""

import asyncio
import uuid
from contextlib import suppress
from dataclasses import dataclass

import msgspec
from aiohttp import web

from moorage.config.settings import Settings
from moorage.model.meta import timestamp
from moorage.web.events.ring import EventRecord, Ring
from moorage.web.responses import CLOCK, ENGINE, HEADERS, RequestError, answer

RECORDS_PER_STEP = 250
WRITE_TIME_MAX_S = 5
GATHER_S = 0.05  # A stream pauses so long between writes, so that a busy cluster does not cost a write for each record.
HANG_UP_CHECK_S = 1

_encode = msgspec.json.Encoder().encode


@dataclass(frozen=True, slots=True, eq=False)
class _Stream:
    client: str
    opened_s: float


class EventRoutes:
    def __init__(self, ring: Ring) -> None:
        self._ring = ring
        self._instance = str(uuid.uuid4())
        self._streams: list[_Stream] = []
        self._turn = asyncio.Lock()  # One step of one reader for each round of the event loop, however many there are.
        self._latest: tuple[int, int, bytes] = 0, 0, b""  # Streams that keep up all want the same lines.

    @property
    def open_streams(self) -> list[dict[str, object]]:
        return [{"Name": each.client, "CreatedAt": timestamp(each.opened_s)} for each in self._streams]

    async def batch(self, request: web.Request) -> web.Response:
        most, ring = self._settings_of(request).events_per_batch, self._ring
        count, start = _number(request, "count", most), _number(request, "start", 0)
        if count == 0:
            raise RequestError(400, '0 is not a valid value for "count"')
        head = {"InstanceUUID": self._instance, "LowestID": ring.lowest_id, "HighestID": max(ring.next_id - 1, 0)}
        records, steps = ring.read(start, min(count, most)), []
        for at in range(0, len(records), RECORDS_PER_STEP):
            async with self._turn:
                steps.append(_encode([each.document() for each in records[at : at + RECORDS_PER_STEP]])[1:-1])
                await asyncio.sleep(0)
        return answer(head | {"EventRecords": msgspec.Raw(b"[%b]" % b",".join(steps)) if steps else None})

    async def stream(self, request: web.Request) -> web.StreamResponse:
        settings, stream = self._settings_of(request), _Stream(request.remote or "", request.app[CLOCK]())
        position = max(self._ring.next_id - _number(request, "count", 0), self._ring.lowest_id)
        from_client = sum(each.client == stream.client for each in self._streams)
        if len(self._streams) >= settings.streams_max or from_client >= settings.streams_per_client_max:
            raise RequestError(503, "Too many streaming connections")
        self._streams.append(stream)
        response = web.StreamResponse(headers=HEADERS)
        try:
            await response.prepare(request)
            await _send(response, _encode({"InstanceUUID": self._instance}) + b"\n")
            await self._follow(request, response, position)
        except (TimeoutError, ConnectionError):
            if request.transport is not None:
                request.transport.abort()  # A polite close would wait for what the client is not reading.
        finally:
            self._streams.remove(stream)
        return response

    async def _follow(self, request: web.Request, response: web.StreamResponse, position: int) -> None:
        ring = self._ring
        while request.transport is not None and not request.transport.is_closing():
            if position < ring.lowest_id or not request.app[ENGINE].settings.tracks_events:
                words = "Event stream was closed by the producer"
                await _send(response, _encode({"status_code": 200, "message": words, "description": words}) + b"\n")
                return
            if position < ring.next_id:
                position, lines = await self._lines_from(position)
                await _send(response, lines)
                continue
            with suppress(TimeoutError):
                await asyncio.wait_for(ring.wait(), HANG_UP_CHECK_S)
                await asyncio.sleep(GATHER_S)

    async def _lines_from(self, position: int) -> tuple[int, bytes]:
        async with self._turn:
            if self._latest[0] != position or not self._latest[2]:
                records = self._ring.read(position, RECORDS_PER_STEP)
                self._latest = position, position + len(records), _lines(records)
                await asyncio.sleep(0)
            return self._latest[1:]

    @staticmethod
    def _settings_of(request: web.Request) -> Settings:
        settings = request.app[ENGINE].settings
        if not settings.tracks_events:
            raise RequestError(500, "Event tracking is disabled")
        return settings


def _lines(records: list[EventRecord]) -> bytes:
    return b"".join(_encode(record.document()) + b"\n" for record in records)


async def _send(response: web.StreamResponse, lines: bytes) -> None:
    async with asyncio.timeout(WRITE_TIME_MAX_S):
        await response.write(lines)


def _number(request: web.Request, name: str, default: int) -> int:
    text = request.query.get(name, "")
    if text and not (text.isascii() and text.isdecimal() and len(text) <= 20):
        raise RequestError(400, f"{name} must be a whole number, 0 or more")
    return int(text) if text else default
