"""The groups of users whose pods name none."""

from collections.abc import Callable

from moorage.config.queues.schema import ResolverType
from moorage.engine.commands import ResolveGroups
from moorage.engine.core.clock import Clock
from moorage.engine.core.outbox import Outbox
from moorage.engine.events import GroupsResolved

SUCCESS_KEPT_S, FAILURE_KEPT_S = 300, 30


class GroupCache:
    def __init__(self, clock: Clock, outbox: Outbox, on_change: Callable[[ResolveGroups], None]) -> None:
        self._clock, self._outbox, self._on_change = clock, outbox, on_change
        self._answers: dict[ResolveGroups, GroupsResolved | None] = {}  # None while the question is out.

    def lookup(self, question: ResolveGroups) -> GroupsResolved | None:
        """None until the answer is in."""
        if question.resolver is ResolverType.NONE:
            return GroupsResolved(question, (question.user,))
        if question not in self._answers:
            self._answers[question] = None
            self._outbox.send(question)
        return self._answers[question]

    def resolved(self, answer: GroupsResolved) -> None:
        self._answers[answer.request] = answer
        kept_s = FAILURE_KEPT_S if answer.error else SUCCESS_KEPT_S
        self._clock.after(kept_s, answer.request, lambda: self._expire(answer.request))
        self._on_change(answer.request)

    def _expire(self, question: ResolveGroups) -> None:
        del self._answers[question]
        self._on_change(question)
