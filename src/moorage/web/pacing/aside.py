"""Work on a queue document that must not hold up the event loop.

A thread is not enough for a large one: it takes turns at the interpreter with the loop for seconds, and the
collector stops both while it walks a million nodes. So that goes to a process, which ends with the job.
"""

import asyncio
import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

from moorage.config.queues.reader import Reading, read_queues
from moorage.config.yaml_text import LIMITS

THREAD_SIZE_MAX = 16 * 2**10  # About 10 ms of work, a tenth of what starting a process takes.
TIME_MAX_S = 120

_Result = TypeVar("_Result")


class AsideError(Exception):
    """The process gave no result. The message is a sentence that says why."""


async def read_queues_aside(text: str | bytes) -> Reading:
    """`read_queues`, and like it this never raises."""
    has_anchor = "&" in text if isinstance(text, str) else b"&" in text  # Aliases can make a short text a long job.
    is_quick = len(text) > LIMITS.size_max or (len(text) <= THREAD_SIZE_MAX and not has_anchor)
    try:
        return await run_aside(read_queues, text, is_quick=is_quick)
    except AsideError as error:
        return Reading.refusal(
            1, f"The document was not read. {error}", "Make it smaller, or allow more memory and CPU."
        )


async def run_aside(function: Callable[..., _Result], *arguments: object, is_quick: bool) -> _Result:
    """The function, its arguments and its result must be fit to pickle. Raises `AsideError`."""
    if is_quick:
        return await asyncio.to_thread(function, *arguments)
    worker = _start_worker()
    try:
        async with asyncio.timeout(TIME_MAX_S):
            return cast("_Result", await asyncio.to_thread(_exchange, worker, (function, arguments)))
    except TimeoutError:
        raise AsideError(f"The work took more than {TIME_MAX_S:g} s.") from None
    finally:
        worker.kill()


def _start_worker() -> subprocess.Popen[bytes]:
    # Popen shares our memory until the new program runs. uvloop's processes fork, which is slow with a large ledger.
    command = sys.executable, "-P", "-m", "moorage.web.pacing.worker"
    try:
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0)  # noqa: S603
    except OSError as error:
        raise AsideError(f"No process could be started for it: {error.strerror}.") from None


def _exchange(worker: subprocess.Popen[bytes], job: object) -> Any:  # noqa: ANN401
    assert worker.stdin is not None
    assert worker.stdout is not None
    try:
        with worker:
            pickle.dump(job, worker.stdin)
            worker.stdin.close()
            # Loading straight from the pipe lets the loop run between any two of the pickle's frames.
            return pickle.load(worker.stdout)  # noqa: S301 - It comes from our own worker.
    except (BrokenPipeError, EOFError, pickle.UnpicklingError):
        raise AsideError(f"The process for it ended with status {worker.wait()}.") from None
