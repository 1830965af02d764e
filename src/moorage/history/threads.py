"""Calls that block, made where they hold up neither the event loop nor the end of the process."""

import asyncio
from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread
from typing import TypeVar

_Result = TypeVar("_Result")


def in_thread(call: Callable[[], _Result]) -> asyncio.Future[_Result]:
    """Python waits for an executor's threads at exit, and a database that has frozen may never let one return."""
    result = Future[_Result]()
    result.set_running_or_notify_cancel()

    def run() -> None:
        try:
            result.set_result(call())
        except Exception as error:  # noqa: BLE001 - It is raised in whoever awaits it.
            result.set_exception(error)

    Thread(target=run, name="history", daemon=True).start()
    return asyncio.wrap_future(result)
