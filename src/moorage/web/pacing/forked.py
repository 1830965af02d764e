"""Reading all of the engine as it is at one instant, in a forked process, so that scheduling goes on."""

import os
from collections.abc import Callable
from typing import TypeVar

from moorage.web.pacing.aside import run_in_child

_Result = TypeVar("_Result")


async def run_forked(function: Callable[[], _Result]) -> _Result:
    """The function may only compute. Each page of memory that either process touches is copied. Raises `AsideError`."""

    def at_low_priority() -> _Result:
        os.nice(10)
        return function()

    return await run_in_child(at_low_priority, "fork")
