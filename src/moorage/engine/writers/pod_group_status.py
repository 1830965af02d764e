"""Keeping a PodGroup's status up."""

from collections.abc import Callable
from functools import partial

from moorage.engine.commands import Patch
from moorage.engine.core.clock import Clock, back_off
from moorage.engine.core.outbox import Outbox
from moorage.engine.events import Outcome, Replied
from moorage.model.kinds import Kind
from moorage.model.pod_groups import Dialect, PodGroup, Progress, shows, status_patch

PAUSE_S, RETRY_LONGEST_S = 1, 120  # A thousand members bind one after another, and need not be counted so.


class StatusWriter:
    """Each progress is written once. If the dialect's own controller has other views, there is no duel."""

    def __init__(self, clock: Clock, outbox: Outbox, on_ready: Callable[[], None]) -> None:
        self._clock, self._outbox, self._on_ready = clock, outbox, on_ready
        self._written: Progress | None = None
        self._subresource = "status"
        self._is_in_flight = False
        self._failures = 0

    def show(self, kind: Kind, group: PodGroup, progress: Progress) -> None:
        if progress == self._written or self._is_in_flight or self._clock.is_set(self) or shows(group, progress):
            return
        self._is_in_flight, changes = True, status_patch(group, progress, self._clock.now_s)
        patch = Patch(kind, group, changes, self._subresource)
        self._outbox.ask(patch, partial(self._replied, group.dialect, progress))

    def _replied(self, dialect: Dialect, progress: Progress, reply: Replied) -> None:
        self._is_in_flight = False
        if reply.outcome is Outcome.DONE:
            self._written, self._failures = progress, 0
        else:
            self._failures += 1
        if reply.outcome is Outcome.MISSING and not dialect.is_built_in:  # Volcano's may have no such subresource.
            self._subresource = "" if self._subresource else "status"
        pause_s = max(back_off(self._failures or 1, PAUSE_S, RETRY_LONGEST_S), reply.retry_after_s)
        self._clock.after(pause_s, self, self._on_ready)
