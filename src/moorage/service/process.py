"""What the scheduler and the webhook have in common as processes: logs, signals and exit statuses."""

import asyncio
import signal
import ssl
import sys
from collections.abc import Callable, Coroutine
from contextlib import suppress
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
        asyncio.get_running_loop().set_exception_handler(_report_unhandled)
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


def _report_unhandled(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """If a connection is cancelled just as its handshake fails, uvloop leaves the error in a future of its own."""
    is_abandoned_handshake = type(context.get("future")) is asyncio.Future and isinstance(
        context.get("exception"), ssl.SSLError
    )
    if not is_abandoned_handshake:
        loop.default_exception_handler(context)
