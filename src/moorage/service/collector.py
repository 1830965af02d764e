"""Keeping Python's garbage collector out of the scheduler's way."""

import gc


def settle() -> None:
    """For after recovery. Most of what is alive then stays so, and the engine makes many objects but few cycles."""
    gc.freeze()
    gc.set_threshold(20_000)
