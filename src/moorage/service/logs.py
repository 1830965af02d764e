"""The log: time, level, logger, message and fields as JSON, separated by tabs, one line for each entry."""

import json
import logging
import sys
import time
from collections.abc import Mapping
from functools import cache
from typing import TextIO

import structlog
from structlog.typing import EventDict

from moorage.engine.commands import Log
from moorage.model.meta import timestamp

_LEVELS = {name.lower(): number for name, number in logging.getLevelNamesMapping().items()}
_to_json = json.JSONEncoder(default=str, skipkeys=True).encode  # All ASCII: no tenant's text can drive a terminal.


class _Output(structlog.WriteLogger):
    def __init__(self, stream: TextIO, name: str) -> None:
        super().__init__(stream)
        self.name = name


class _FromLibraries(logging.Handler):
    """Gives what asyncio and aiohttp report the same form as the rest."""

    def emit(self, record: logging.LogRecord) -> None:
        log = structlog.get_logger(record.name)
        (log.error if record.levelno >= logging.ERROR else log.warning)(record.getMessage(), exc_info=record.exc_info)


class Logs:
    def __init__(self) -> None:
        self._levels: Mapping[str, int] = {}
        self._threshold = cache(self._nearest_level)

    def install(self) -> None:
        """Send everything that this process logs to standard output."""
        structlog.configure(
            processors=[self._filter, structlog.processors.format_exc_info, _render],
            wrapper_class=structlog.make_filtering_bound_logger(logging.DEBUG),
            logger_factory=lambda name: _Output(sys.stdout, name),
        )
        logging.basicConfig(level=logging.WARNING, handlers=[_FromLibraries()], force=True)

    def set_levels(self, levels: Mapping[str, int]) -> None:
        self._levels = levels
        self._threshold.cache_clear()

    def write(self, *entries: Log) -> None:
        """Write the engine's entries. There is one for each pod, so they share a timestamp and a system call."""
        when = _now()
        wanted = (each for each in entries if _LEVELS[each.level] >= self._threshold(each.logger))
        if lines := [_line(when, each.level, each.logger, each.message, each.fields) for each in wanted]:
            _Output(sys.stdout, "").msg("\n".join(lines))

    def _nearest_level(self, name: str) -> int:
        while name and name not in self._levels:
            name = name.rpartition(".")[0]
        return self._levels.get(name, logging.INFO)

    def _filter(self, output: _Output, level: str, entry: EventDict) -> EventDict:
        if _LEVELS[level] < self._threshold(output.name):
            raise structlog.DropEvent
        return entry


def _render(output: _Output, level: str, entry: EventDict) -> str:
    return _line(_now(), level, output.name, entry.pop("event"), entry)


def _line(when: str, level: str, logger: str, message: str, fields: Mapping[str, object]) -> str:
    columns = when, level.upper(), logger, message if message.isascii() and message.isprintable() else _to_json(message)
    return "\t".join((*columns, _to_json(fields)) if fields else columns)


def _now() -> str:
    return timestamp(time.time(), "milliseconds")
