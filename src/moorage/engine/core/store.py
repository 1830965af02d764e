"""The engine's copy of one kind of object other than pods, and the diff that makes a relist look like a watch."""

from collections.abc import Iterable, Iterator

from moorage.engine.commands import Read
from moorage.engine.events import Outcome, Replied
from moorage.model.kinds import Follower
from moorage.model.meta import Object


class Store:
    """Replies can run ahead of the watch, so the copy with the highest version wins."""

    def __init__(self, *followers: Follower) -> None:
        self._followers = followers
        self._versions: dict[str, int] = {}
        self._heard_s: dict[str, float] = {}  # When a reply last told us about each.

    def __contains__(self, key: str) -> bool:
        return key in self._versions

    def __iter__(self) -> Iterator[str]:
        return iter(self._versions)

    def changed(self, subject: Object) -> None:
        if subject.version > self._versions.get(subject.key, -1):
            self._set(subject)

    def deleted(self, subject: Object) -> None:
        if subject.version >= self._versions.get(subject.key, -1):  # Otherwise we already have its successor.
            self._remove(subject.key)

    def listed(self, subjects: Iterable[Object], started_s: float) -> None:
        """A list overrides all that was known before it began, whatever the versions: etcd may have been restored."""
        listed = {subject.key: subject for subject in subjects}
        for key in [key for key in self._versions if key not in listed]:
            self._remove(key)
        for key, subject in listed.items():
            if key in self._heard_s and self._heard_s[key] >= started_s:
                self.changed(subject)
            elif subject.version != self._versions.get(key):
                self._set(subject)

    def replied(self, asked: Object, reply: Replied, now_s: float) -> None:
        """Only the watch and lists add objects, so a late reply cannot bring one back."""
        if asked.key not in self._versions:
            return
        if reply.subject is not None:
            self._heard_s[asked.key] = now_s
            self.changed(reply.subject)
        elif reply.outcome is Outcome.MISSING and isinstance(reply.request, Read):
            self.deleted(asked)

    def _set(self, subject: Object) -> None:
        self._versions[subject.key] = subject.version
        for follower in self._followers:
            follower(subject.key, subject)

    def _remove(self, key: str) -> None:
        self._heard_s.pop(key, None)
        if self._versions.pop(key, None) is not None:
            for follower in self._followers:
                follower(key, None)
