"""Keeping Python's garbage collector out of the scheduler's way."""

import gc


def hold_back() -> None:
    """For the start, which makes many objects and frees few. It stays on: a standby may never get to `settle`."""
    gc.set_threshold(500_000)


def settle() -> None:
    """For after recovery. Most of what is alive then stays so, and the engine makes many objects but few cycles."""
    gc.freeze()
    gc.set_threshold(20_000)
