"""Reading all of the engine at one instant, without stopping it: in a copy of the process."""

import asyncio
import gc
import os
import pickle
import signal
import warnings
from collections.abc import Callable
from typing import NoReturn, TypeVar, cast

from moorage.web.pacing.aside import AsideError

TIME_MAX_S = 120

_Result = TypeVar("_Result")


async def run_forked(function: Callable[[], _Result]) -> _Result:
    """The function may only compute. The copy shares our memory, and doubles the pages that either of us touches."""
    reading, writing = os.pipe()
    try:
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # It needs no other thread's locks.
            child = os.fork()
    except OSError as error:
        os.close(reading)
        os.close(writing)
        raise AsideError(f"No process could be started for it: {error.strerror}.") from None
    if child == 0:
        _answer(function, writing)
    os.close(writing)
    return cast("_Result", await asyncio.to_thread(_await_answer, child, reading))


def _answer(function: Callable[[], object], pipe: int) -> NoReturn:
    try:
        gc.disable()
        signal.set_wakeup_fd(-1)
        for number in (signal.SIGTERM, signal.SIGINT, signal.SIGALRM):
            signal.signal(number, signal.SIG_DFL)
        signal.alarm(TIME_MAX_S)
        os.closerange(0, pipe)  # Or a connection that the scheduler closes would stay open here.
        os.closerange(pipe + 1, os.sysconf("SC_OPEN_MAX"))
        os.nice(10)
        with os.fdopen(pipe, "wb") as stream:
            pickle.dump(function(), stream)
        os._exit(0)
    finally:
        os._exit(1)


def _await_answer(child: int, pipe: int) -> object:
    with os.fdopen(pipe, "rb") as stream:
        answer = stream.read()
    if status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]):
        raise AsideError(f"The process for it ended with status {status}.")
    return pickle.loads(answer)  # noqa: S301 - It comes from a copy of ourselves.
