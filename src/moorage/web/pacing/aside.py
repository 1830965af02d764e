"""Long work that must not hold up the event loop.

A thread is enough only for a small job. A large one would take turns at the interpreter with the loop for seconds, and
the garbage collector would stop both while it walks a million objects. So that job gets a process of its own.
"""

import asyncio
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Literal, TypeVar

from moorage.config.queues.reader import Reading, read_queues
from moorage.config.yaml_text import LIMITS
from moorage.kube.child_process import ChildProcess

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
    """The function, its arguments and its result must be picklable. Raises `AsideError`."""
    if is_quick:
        return await asyncio.to_thread(function, *arguments)
    # Forking stops the loop for longer the larger the ledger is, and this job needs none of it.
    return await run_in_child(partial(function, *arguments), "spawn")


async def run_in_child(call: Callable[[], _Result], method: Literal["fork", "spawn"]) -> _Result:
    """Raises `AsideError`."""
    try:
        with closing(ChildProcess(call, method)) as child:
            async with asyncio.timeout(TIME_MAX_S):
                return await asyncio.to_thread(child.result)
    except TimeoutError:
        raise AsideError(f"The work took more than {TIME_MAX_S:g} s.") from None
    except ChildProcessError as error:
        raise AsideError(str(error)) from None
