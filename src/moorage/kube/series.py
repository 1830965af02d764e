"""One Kubernetes Event with its repeats, and the calls that store it."""

import socket
from dataclasses import dataclass

import msgspec

from moorage.engine.commands import Announce
from moorage.kube.calls import MERGE_PATCH
from moorage.kube.http import Call
from moorage.model.meta import timestamp

_NOTE_MAX_BYTES = 1024
_NAME_MAX_CHARS = 253
_CONTROLLER = "yunikorn"  # What existing alerts and dashboards select on.
_INSTANCE = f"{_CONTROLLER}-{socket.gethostname()}"[:128]


@dataclass(slots=True, eq=False)
class Series:
    first: Announce
    serial: int  # Makes its name unique. The name is the same on every try, so a resend cannot double it.
    last_s: float
    count: int = 1
    stored_count: int = 0  # How many of those the server knows of.
    failures: int = 0

    def call(self) -> Call:
        """What brings the server up to date."""
        path = f"/apis/events.k8s.io/v1/namespaces/{self.first.subject.namespace or 'default'}/events"
        if not self.stored_count:
            return Call("POST", path, msgspec.json.encode(self._event() | self._repeats()))
        return Call("PATCH", f"{path}/{self._name()}", msgspec.json.encode(self._repeats()), MERGE_PATCH)

    def _name(self) -> str:
        suffix = f".{self.serial:x}"
        return self.first.subject.name[: _NAME_MAX_CHARS - len(suffix)].rstrip(".-") + suffix

    def _event(self) -> dict[str, object]:
        first, subject = self.first, self.first.subject
        return {
            "apiVersion": "events.k8s.io/v1",
            "kind": "Event",
            "metadata": {"name": self._name()},
            "eventTime": timestamp(first.at_s, "microseconds"),
            "type": first.type,
            "reason": first.reason,
            "action": first.action,
            "note": first.note.encode(errors="replace")[:_NOTE_MAX_BYTES].decode(errors="ignore"),
            "reportingController": _CONTROLLER,
            "reportingInstance": _INSTANCE,
            "regarding": {
                "apiVersion": first.kind.api_version,
                "kind": first.kind.name,
                "namespace": subject.namespace,
                "name": subject.name,
                "uid": subject.uid,
            },
        }

    def _repeats(self) -> dict[str, object]:
        if self.count == 1:
            return {}
        return {"series": {"count": self.count, "lastObservedTime": timestamp(self.last_s, "microseconds")}}
