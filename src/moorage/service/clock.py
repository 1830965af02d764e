"""The time that the engine is told."""

import time
from collections.abc import Callable


def start_clock() -> Callable[[], float]:
    """Unix time, comparable with objects' timestamps, that does not jump when the system's clock is set."""
    offset_s = time.time() - time.monotonic()
    return lambda: offset_s + time.monotonic()
