"""What all resolvers have in common."""

import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import Protocol

LOOKUP_TIME_MAX_S = 10
UNFINISHED_MAX = 16

Groups = tuple[str, ...]


class GroupLookupError(Exception):
    """The message names the cause, and is fit to show to the pod's owner: it never holds a password."""


class UnknownUserError(GroupLookupError):
    """The service answered, and has no such user."""


class Resolver(Protocol):
    def groups_of(self, user: str) -> Groups:
        """The primary group comes first, and none comes twice. Safe in any thread. Raises `GroupLookupError`."""


class OwnNameResolver:
    def groups_of(self, user: str) -> Groups:
        return (user,)


class TimeLimit:
    """Name services, and the DNS before a directory, cannot be interrupted. So a lookup that is late is left behind."""

    def __init__(self, service: str, limit_s: float) -> None:
        self._service, self._limit_s = service, limit_s
        self._unfinished = threading.BoundedSemaphore(UNFINISHED_MAX)

    def look_up(self, lookup: Callable[[str], Groups], user: str) -> Groups:
        if not self._unfinished.acquire(blocking=False):
            raise GroupLookupError(f"{self._service} has left {UNFINISHED_MAX} earlier lookups unanswered")
        outcome = Future[Groups]()
        # Unlike an executor's thread, a daemon that is stuck does not keep the process from ending.
        threading.Thread(target=self._run, args=(lookup, user, outcome), name="group lookup", daemon=True).start()
        if not wait([outcome], self._limit_s).done:
            raise GroupLookupError(f"{self._service} did not answer within {self._limit_s:g} s")
        return tuple(dict.fromkeys(outcome.result()))

    def _run(self, lookup: Callable[[str], Groups], user: str, outcome: Future[Groups]) -> None:
        try:
            outcome.set_result(lookup(user))
        except Exception as error:  # noqa: BLE001 - It is raised again in the thread that asked.
            outcome.set_exception(error)
        finally:
            self._unfinished.release()
