"""Commands that the next `decide` hands over."""

from collections.abc import Callable
from typing import Literal

from moorage.engine.commands import Announce, Command, Log, Request
from moorage.engine.core.clock import Clock
from moorage.engine.core.decisions import Checker
from moorage.engine.events import Replied
from moorage.engine.facts import Journal
from moorage.model.kinds import POD, Kind
from moorage.model.meta import Object

Severity = Literal["Normal", "Warning"]


class Outbox:
    def __init__(self, clock: Clock) -> None:
        self._on_reply: dict[int, Callable[[Replied], object]] = {}  # By identity: a resent request is equal.
        self.journal = Journal()
        self.checkers: list[Checker] = []  # None in production, where a decision is then not even described.
        self.clock = clock
        self._commands: list[Command] = []

    def __bool__(self) -> bool:
        return bool(self._commands)

    def take(self) -> list[Command]:
        commands, self._commands = self._commands, []
        return commands

    def send(self, command: Command) -> None:
        self._commands.append(command)

    def ask(self, request: Request, on_reply: Callable[[Replied], object]) -> None:
        """Send a request whose reply matters."""
        self._on_reply[id(request)] = on_reply
        self._commands.append(request)

    def replied(self, reply: Replied) -> None:
        if on_reply := self._on_reply.pop(id(reply.request), None):
            on_reply(reply)

    def announce(
        self, subject: Object, type_: Severity, reason: str, note: str, kind: Kind = POD, action: str = "Scheduling"
    ) -> None:
        self._commands.append(Announce(kind, subject, type_, reason, note, self.clock.now_s, action))

    def info(self, logger: str, message: str, **fields: object) -> None:
        self._commands.append(Log("info", logger, message, fields))

    def warn(self, logger: str, message: str, **fields: object) -> None:
        self._commands.append(Log("warning", logger, message, fields))
