"""Assertions about a cluster that changes by itself."""

import inspect
import time

POLL_INTERVAL_S = 0.05


def eventually(check, timeout_s=30, interval_s=POLL_INTERVAL_S):
    """Return the first true value of `check()`. An AssertionError from it counts as false, and explains a timeout."""
    deadline = time.monotonic() + timeout_s
    while True:
        try:
            value = check()
            if value:
                return value
            complaint = f"it gave {value!r}"
        except AssertionError as error:
            complaint = str(error)
        assert time.monotonic() < deadline, f"not true within {timeout_s} s: {_describe(check)}\n{complaint}"
        time.sleep(interval_s)


def stays(check, duration_s=1):
    """Fail if `check()` is false at any time in the next while. A slow machine can only make this pass."""
    deadline = time.monotonic() + duration_s
    while time.monotonic() < deadline:
        assert check(), f"stopped being true: {_describe(check)}"
        time.sleep(POLL_INTERVAL_S)


def _describe(check):
    return inspect.getsource(check).strip()
