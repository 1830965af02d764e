"""Commands that the next `decide` hands over."""

from typing import Literal

from moorage.engine.clock import Clock
from moorage.engine.commands import Announce, Command, Log
from moorage.model.kinds import POD, Kind
from moorage.model.meta import Object


class Outbox:
    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._commands: list[Command] = []

    def __bool__(self) -> bool:
        return bool(self._commands)

    def take(self) -> list[Command]:
        commands, self._commands = self._commands, []
        return commands

    def send(self, command: Command) -> None:
        self._commands.append(command)

    def announce(
        self, subject: Object, type_: Literal["Normal", "Warning"], reason: str, note: str, kind: Kind = POD
    ) -> None:
        self._commands.append(Announce(kind, subject, type_, reason, note, self._clock.now_s))

    def info(self, logger: str, message: str, **fields: object) -> None:
        self._commands.append(Log("info", logger, message, fields))

    def warn(self, logger: str, message: str, **fields: object) -> None:
        self._commands.append(Log("warning", logger, message, fields))
