"""What the scheduler and the webhook have in common as processes: logs, signals and exit statuses."""

import asyncio
import signal
import ssl
import sys
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from typing import Any

import structlog
import uvloop

from moorage.model.errors import UserError
from moorage.service.logs import Logs

_NESTING_MAX = 10_000  # The API server accepts JSON this deep, and one such object must not make a list unreadable.


class StoppedError(Exception):
    """The process cannot go on, through no fault. Its message is logged, and the exit status is 1."""


def run_until_signalled(start: Callable[[Logs], Coroutine[Any, Any, None]], logger: str) -> int:
    """Each SIGTERM or SIGINT cancels the work once more. Returns the exit status, or raises `UserError`."""
    sys.setrecursionlimit(_NESTING_MAX + sys.getrecursionlimit())
    logs, log = Logs(), structlog.get_logger(logger)
    logs.install()

    async def run() -> None:
        asyncio.get_running_loop().set_exception_handler(report_unhandled)
        running = asyncio.create_task(start(logs))
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, running.cancel)
        with suppress(asyncio.CancelledError):
            await running

    try:
        uvloop.run(run())
    except UserError:
        raise
    except StoppedError as stop:
        log.error(str(stop))  # noqa: TRY400 - A traceback would suggest a fault.
        return 1
    except Exception:
        # What it knows can no longer be trusted, and a new process rebuilds that from the cluster.
        log.exception("stopped by an internal error; please report it")
        return 1
    return 0


@asynccontextmanager
async def task_group() -> AsyncIterator[asyncio.TaskGroup]:
    """If its tasks fail only in ways that are no fault of ours, it raises the first of their errors by itself."""
    try:
        async with asyncio.TaskGroup() as group:
            yield group
    except ExceptionGroup as errors:  # Not `except*`, which before Python 3.11.4 wraps whatever it raises again.
        _, faults = errors.split((UserError, StoppedError))
        if faults:
            raise
        raise _first_of(errors) from None


def _first_of(error: Exception) -> Exception:
    return _first_of(error.exceptions[0]) if isinstance(error, ExceptionGroup) else error


def report_unhandled(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    if not _is_abandoned_handshake(context):
        loop.default_exception_handler(context)


def _is_abandoned_handshake(context: dict[str, Any]) -> bool:
    """A connection that is cancelled just as its handshake ends upsets uvloop. Its caller has heard of it already."""
    match context:
        case {"exception": ssl.SSLError(), "future": future}:  # It failed, in a future that nobody can await.
            return type(future) is asyncio.Future
        case {"exception": RuntimeError() as error, "message": "Fatal error on SSL protocol"}:
            return str(error).endswith("the handler is closed")  # It succeeded, and wrote to the closed socket.
        case _:
            return False
