"""The engine's copy of one kind of object other than pods, and the diff that makes a relist look like a watch."""

from collections.abc import Callable, Iterable
from typing import Any

from moorage.model.meta import Object

Follower = Callable[[str, Any], None]  # Takes the key, and the new object or None.


class Mirror:
    def __init__(self, follower: Follower) -> None:
        self._follower = follower
        self._keys: dict[str, None] = {}

    def changed(self, subject: Object) -> None:
        self._keys[subject.key] = None
        self._follower(subject.key, subject)

    def deleted(self, key: str) -> None:
        if key in self._keys:
            del self._keys[key]
            self._follower(key, None)

    def listed(self, subjects: Iterable[Object]) -> None:
        listed = {subject.key: subject for subject in subjects}
        for key in [key for key in self._keys if key not in listed]:
            self.deleted(key)
        for subject in listed.values():
            self.changed(subject)
