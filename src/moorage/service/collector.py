"""Keeping Python's garbage collector out of the scheduler's way."""

import asyncio
import ctypes
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from time import thread_time
from typing import NoReturn

PAUSE_MIN_S = 10
PAUSE_FACTOR = 2000  # The pause is this multiple of the last collection's time, so that a large heap is seldom walked.


def hold_back() -> None:
    """Collect rarely during start-up, which frees little. Collection stays on, since a standby may never `settle`."""
    gc.set_threshold(500_000)


@contextmanager
def collecting_seldom() -> Iterator[None]:
    """For a command that makes millions of objects and few cycles. Walking them would double its time."""
    thresholds = gc.get_threshold()
    gc.set_threshold(50_000)
    try:
        yield
    finally:
        gc.set_threshold(*thresholds)


def settle() -> None:
    """Call after recovery. Most objects alive then stay alive, and the engine makes many objects but few cycles."""
    gc.freeze()
    gc.set_threshold(20_000)


async def collect_regularly() -> NoReturn:
    """Python's own full collections wait for the count of objects to rise, which a steady process hardly makes it do.

    Meanwhile ended applications pile up, and broken connections with their buffers, as both are cycles.
    """
    took_s = 0.0
    while True:
        await asyncio.sleep(max(PAUSE_MIN_S, PAUSE_FACTOR * took_s))
        started_s = thread_time()
        gc.collect()
        _return_free_pages()
        took_s = thread_time() - started_s


def _return_free_pages() -> None:
    """By itself glibc keeps them, so each list and each broken connection would leave the process a little larger."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
