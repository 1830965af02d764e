"""Whose work the reader of an answer may see."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol, TypeVar

from moorage.engine.core.gang import Gang
from moorage.engine.core.job import Job
from moorage.model.pod import Pod
from moorage.queues.queue import Queue
from moorage.queues.quota import Quota


class _Namespaced(Protocol):
    @property
    def namespace(self) -> str: ...


class _HasPod(Protocol):
    @property
    def pod(self) -> Pod: ...


_Item = TypeVar("_Item", bound=_Namespaced)
_Info = TypeVar("_Info", bound=_HasPod)


@dataclass(frozen=True, slots=True)
class Viewer:
    namespaces: frozenset[str] | None  # None for an administrator, who sees all.

    @property
    def is_administrator(self) -> bool:
        return self.namespaces is None

    def sees(self, namespace: str) -> bool:
        return self.namespaces is None or namespace in self.namespaces

    def only(self, items: Iterable[_Item]) -> Iterable[_Item]:
        shown = self.namespaces
        return items if shown is None else (each for each in items if each.namespace in shown)

    def pods_of(self, infos: Iterable[_Info]) -> Iterable[_Info]:
        shown = self.namespaces
        return infos if shown is None else (each for each in infos if each.pod.namespace in shown)

    def pod_names(self, pods: Iterable[Pod]) -> list[str]:
        return [pod.key for pod in self.only(pods)]

    def job_title(self, job: Job) -> str:
        return job.title if self.sees(job.first.pod.namespace) else "a job of another namespace"

    def sees_limit(self, limit: Quota, job: Job) -> bool:
        """The limit of a user or a group bears their name."""
        return isinstance(limit, Queue) or self.sees(job.first.pod.namespace)

    def gang_title(self, gang: Gang) -> str:
        is_seen = all(self.sees(member.pod.namespace) for member in gang.members.values())
        return gang.title if is_seen and (gang.members or self.is_administrator) else "a gang of another namespace"


ADMINISTRATOR = Viewer(None)
