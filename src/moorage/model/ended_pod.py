"""When a pod that has succeeded or failed stopped running, as far as its status says."""

from datetime import datetime
from typing import NamedTuple

import msgspec

from moorage.model.meta import Wire
from moorage.model.pod import Pod
from moorage.model.pod_json import PodJson


class EndedPod(NamedTuple):
    pod: Pod
    ended_s: int


class _Termination(Wire, frozen=True):
    finished_at: datetime | None = None


class _State(Wire, frozen=True):
    terminated: _Termination = _Termination()


class _Container(Wire, frozen=True):
    state: _State = _State()


class _Status(Wire, frozen=True):
    container_statuses: tuple[_Container, ...] = ()
    init_container_statuses: tuple[_Container, ...] = ()


class _Json(Wire, frozen=True):
    status: _Status = _Status()


def ended_after(document: bytes | msgspec.Raw, since_s: int) -> EndedPod | None:
    """Raises `ValueError` if the document is not a pod."""
    status = msgspec.json.decode(document, type=_Json).status
    moments = (each.state.terminated.finished_at for each in status.container_statuses + status.init_container_statuses)
    ended_s = max((int(each.timestamp()) for each in moments if each), default=0)
    return EndedPod(msgspec.json.decode(document, type=PodJson).view(), ended_s) if ended_s > since_s else None
