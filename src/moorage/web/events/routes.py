"""The event records in batches, and as a stream."""

import asyncio
import uuid
from contextlib import suppress
from dataclasses import dataclass

import msgspec
from aiohttp import web

from moorage.config.settings import Settings
from moorage.engine.view import Viewer
from moorage.model.meta import timestamp
from moorage.web.access.audience import VIEWER, for_tenants
from moorage.web.access.gate import GATE
from moorage.web.events.ring import EventRecord, Ring
from moorage.web.responses import CLOCK, HEADERS, VIEW, RequestError, answer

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
        self._turn = asyncio.Lock()  # Only one reader takes a step in each round of the event loop.
        # The last lines encoded, with their start, viewer and end. Streams that keep up and see the same share them.
        self._latest: tuple[int, Viewer | None, int, bytes] = 0, None, 0, b""

    @property
    def open_streams(self) -> list[dict[str, object]]:
        return [{"Name": each.client, "CreatedAt": timestamp(each.opened_s)} for each in self._streams]

    @for_tenants
    async def batch(self, request: web.Request) -> web.Response:
        most, ring = self._settings_of(request).events_per_batch, self._ring
        count, start = _number(request, "count", most), _number(request, "start", 0)
        if count == 0:
            raise RequestError(400, '0 is not a valid value for "count"')
        head = {"InstanceUUID": self._instance, "LowestID": ring.lowest_id, "HighestID": max(ring.next_id - 1, 0)}
        records, steps = ring.read(start, min(count, most)), []
        viewer = request[VIEWER]
        if not viewer.is_administrator:  # With records left out, a client cannot count its way to the next batch.
            head["NextID"] = start + len(records)
        for at in range(0, len(records), RECORDS_PER_STEP):
            async with self._turn:
                if documents := _documents(records[at : at + RECORDS_PER_STEP], viewer):
                    steps.append(_encode(documents)[1:-1])
                await asyncio.sleep(0)
        return answer(head | {"EventRecords": msgspec.Raw(b"[%b]" % b",".join(steps)) if steps else None})

    @for_tenants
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
            try:
                await self._follow(request, response, position)
            except RequestError as error:  # The status has been sent, so the last line tells why the stream ends.
                await _send(response, _encode(error.body) + b"\n")
        except (TimeoutError, ConnectionError):
            if request.transport is not None:
                request.transport.abort()  # A graceful close would wait for data that the client is not reading.
        finally:
            self._streams.remove(stream)
        return response

    async def _follow(self, request: web.Request, response: web.StreamResponse, position: int) -> None:
        ring = self._ring
        while request.transport is not None and not request.transport.is_closing():
            viewer = await request.app[GATE].viewer_of(request)
            if position < ring.lowest_id or not request.app[VIEW].settings.tracks_events:
                raise RequestError(200, "Event stream was closed by the producer")
            if position < ring.next_id:
                position, lines = await self._lines_from(position, viewer)
                await _send(response, lines)
                continue
            with suppress(TimeoutError):
                await asyncio.wait_for(ring.wait(), HANG_UP_CHECK_S)
                await asyncio.sleep(GATHER_S)

    async def _lines_from(self, position: int, viewer: Viewer) -> tuple[int, bytes]:
        async with self._turn:
            if self._latest[:2] != (position, viewer):
                records = self._ring.read(position, RECORDS_PER_STEP)
                lines = b"".join(_encode(each) + b"\n" for each in _documents(records, viewer))
                self._latest = position, viewer, position + len(records), lines
                await asyncio.sleep(0)
            return self._latest[2:]

    @staticmethod
    def _settings_of(request: web.Request) -> Settings:
        settings = request.app[VIEW].settings
        if not settings.tracks_events:
            raise RequestError(500, "Event tracking is disabled")
        return settings


def _documents(records: list[EventRecord], viewer: Viewer) -> list[dict[str, object]]:
    return [record.document(viewer) for record in records if record.is_for(viewer)]


async def _send(response: web.StreamResponse, lines: bytes) -> None:
    async with asyncio.timeout(WRITE_TIME_MAX_S):
        await response.write(lines)


def _number(request: web.Request, name: str, default: int) -> int:
    text = request.query.get(name, "")
    if text and not (text.isascii() and text.isdecimal() and len(text) <= 20):
        raise RequestError(400, f"{name} must be a whole number, 0 or more")
    return int(text) if text else default
