"""Counts of what has been asked of the API server, and how that went."""

from collections import Counter
from http import HTTPStatus
from itertools import product

from moorage.model.kinds import KINDS, Kind

UNANSWERED = 0  # In place of a status.

_VERBS = {"GET": "get", "WATCH": "watch", "POST": "create", "PATCH": "patch", "DELETE": "delete"}
_RESULTS: dict[int, str] = {
    UNANSWERED: "unanswered",
    HTTPStatus.NOT_FOUND: "not_found",
    HTTPStatus.CONFLICT: "conflict",
    HTTPStatus.TOO_MANY_REQUESTS: "throttled",
}


class Traffic:
    """Every combination is reported from the start, because a rate misses the step with which a series appears."""

    def __init__(self) -> None:
        self.statuses = Counter[tuple[str, int]]()  # By method, with "WATCH" as one of them.
        self._restarts = Counter[tuple[Kind, bool]]()

    def note_restart(self, kind: Kind, *, expired: bool) -> None:
        self._restarts[kind, expired] += 1

    def requests(self) -> dict[tuple[str, str], int]:
        """By verb and result."""
        counts = dict.fromkeys(product(_VERBS.values(), ("ok", "refused", "server_error", *_RESULTS.values())), 0)
        for (method, status), count in self.statuses.items():
            counts[_VERBS[method], _result(status)] += count
        return counts

    def restarts(self) -> dict[tuple[str, str], int]:
        """By kind and cause."""
        return {
            (kind.title, "expired" if expired else "failed"): self._restarts[kind, expired]
            for kind, expired in product(KINDS.values(), (True, False))
        }


def _result(status: int) -> str:
    if status in _RESULTS:
        return _RESULTS[status]
    if status < HTTPStatus.MULTIPLE_CHOICES:
        return "ok"
    return "refused" if status < HTTPStatus.INTERNAL_SERVER_ERROR else "server_error"
