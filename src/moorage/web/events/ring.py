"""The latest event records, numbered from the start of the process."""

import asyncio
from collections import deque
from itertools import islice

from msgspec import Struct

from moorage.engine.view import Viewer
from moorage.model.resources import NOTHING, Resources
from moorage.web.events.codes import ABOUT_THE_CLUSTER, Code
from moorage.web.units import nanoseconds, wire_amounts

MESSAGE_MAX_BYTES = 1024


class EventRecord(Struct, frozen=True, gc=False):
    """Several are made for each pod, so it only refers to existing objects, and is formatted when it is read."""

    at_s: float
    code: Code
    subject: str
    reference: str = ""
    amounts: Resources = NOTHING
    message: str = ""
    namespace: str = ""  # Of the pod or application that it is about, if any.
    pod: str = ""
    for_tenants: str | None = None  # In place of a message that may name another tenant's work.

    def is_for(self, viewer: Viewer) -> bool:
        return viewer.sees(self.namespace) or self.code in ABOUT_THE_CLUSTER

    def document(self, viewer: Viewer) -> dict[str, object]:
        amounts = {name: {"value": amount} for name, amount in wire_amounts(self.amounts.named()).items()}
        optional = {
            "type": self.code.type,
            "objectID": self.subject,
            "message": self.message if viewer.is_administrator or self.for_tenants is None else self.for_tenants,
            "timestampNano": nanoseconds(self.at_s),
            "eventChangeType": self.code.change,
            "eventChangeDetail": self.code.detail,
            "referenceID": self.reference,
            "pod": self.pod and f"{self.namespace}/{self.pod}",
        }
        always = {"resource": {"resources": amounts} if amounts else {}}
        return {name: value for name, value in optional.items() if value} | always


def cut(message: str) -> str:
    encoded = message.encode(errors="replace")
    if len(encoded) <= MESSAGE_MAX_BYTES:
        return message
    return encoded[: MESSAGE_MAX_BYTES - 3].decode(errors="ignore") + "..."


class Ring:
    """Readers keep a position in it and no queue of their own, so a slow one costs no memory."""

    def __init__(self, capacity: int) -> None:
        self.next_id = 0
        self._records = deque[EventRecord](maxlen=capacity)
        self._news: asyncio.Event | None = None

    @property
    def lowest_id(self) -> int:
        return self.next_id - len(self._records)

    def resize(self, capacity: int) -> None:
        if capacity != self._records.maxlen:
            self._records = deque(self._records, maxlen=capacity)

    def add(self, record: EventRecord) -> None:
        self._records.append(record)
        self.next_id += 1
        if self._news is not None:
            self._news.set()
            self._news = None

    def read(self, start: int, count: int) -> list[EventRecord]:
        """Nothing if the first has been lost, or has yet to come."""
        if not self.lowest_id <= start < self.next_id:
            return []
        before, after = start - self.lowest_id, max(self.next_id - start - count, 0)
        if before < after:
            return list(islice(self._records, before, before + count))
        return list(islice(reversed(self._records), after, self.next_id - start))[::-1]

    async def wait(self) -> None:
        self._news = self._news or asyncio.Event()
        await self._news.wait()
