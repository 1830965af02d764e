"""Follows one kind of object in a background thread, through closed watches and restarts of the API server."""

import threading
from collections.abc import Callable
from http import HTTPStatus
from typing import Self

from moorage.sandbox.client import REQUEST_FAILURES, ApiError, Client, Object

RETRY_AFTER_S = 0.2
WATCH_TIMEOUT_S = 10  # How long the thread can outlive its `with` block on a quiet cluster.


class Follower:
    """Calls `on_change(uid, object)` for each version of each object in order, and with None once it is gone."""

    def __init__(self, api: Client, kind: str, on_change: Callable[[str, Object | None], None], **query: str) -> None:
        self._api = api
        self._kind = kind
        self._on_change = on_change
        self._query = query
        self._known: set[str] = set()
        self._version = ""
        self._stopped = threading.Event()

    def __enter__(self) -> Self:
        self._list()  # Before returning, so that nothing the caller does next is missed.
        threading.Thread(target=self._run, name=f"follow-{self._kind}", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()

    def _run(self) -> None:
        while not self._stopped.is_set():
            try:
                if self._version:
                    self._watch()
                else:
                    self._list()
            except REQUEST_FAILURES as failure:
                if isinstance(failure, ApiError) and failure.status == HTTPStatus.GONE:
                    self._version = ""
                self._stopped.wait(RETRY_AFTER_S)

    def _list(self) -> None:
        listed = self._api.request("GET", self._api.path(self._kind), None, **self._query)
        oldest_first = sorted(listed["items"], key=lambda item: int(item["metadata"]["resourceVersion"]))
        present = {item["metadata"]["uid"]: item for item in oldest_first}
        for uid in self._known - present.keys():
            self._report(uid, None)
        for uid, item in present.items():
            self._report(uid, item)
        self._version = listed["metadata"]["resourceVersion"]

    def _watch(self) -> None:
        query = self._query | {"resourceVersion": self._version, "timeoutSeconds": str(WATCH_TIMEOUT_S)}
        for event in self._api.watch(self._kind, **query):
            if self._stopped.is_set() or event["type"] == "ERROR":
                self._version = ""
                return
            metadata = event["object"]["metadata"]
            self._report(metadata["uid"], None if event["type"] == "DELETED" else event["object"])
            self._version = metadata["resourceVersion"]

    def _report(self, uid: str, item: Object | None) -> None:
        if item is None:
            self._known.discard(uid)
        else:
            self._known.add(uid)
        self._on_change(uid, item)
