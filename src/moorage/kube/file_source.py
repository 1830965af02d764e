"""What kubeconfigs and service accounts have in common: files that the official loader reads, off the event loop."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Generic, Self, TypeVar

from moorage.kube.child_process import ChildProcess
from moorage.kube.credentials import Credentials
from moorage.kube.waiting import in_thread
from moorage.model.errors import UserError

_Reading = TypeVar("_Reading")


class FileSource(ABC, Generic[_Reading]):
    _prefetch: ChildProcess[_Reading] | None = None

    def prefetched(self) -> Self:
        """Begin the first read now, on another core. Call this before any thread is started.

        Importing the loader is slow, and in a thread it would only take turns with the caller's own imports.
        """
        with _reporting_failure():
            self._prefetch = ChildProcess(self._read, "fork")
        return self

    @abstractmethod
    async def load(self, *, rejected: bool = False) -> Credentials: ...

    @abstractmethod
    def _read(self) -> _Reading: ...

    async def _read_off_loop(self) -> _Reading:
        child, self._prefetch = self._prefetch, None
        with _reporting_failure():
            return await in_thread(child.result if child else self._read)


@contextmanager
def _reporting_failure() -> Iterator[None]:
    try:
        yield
    except ChildProcessError as error:
        raise UserError(f"cannot read the credentials. {error} Allow more memory and processes.") from None
