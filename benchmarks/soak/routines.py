"""Steps that are repeated in the background."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

ROUTINES_MAX = 8
CATCH_UP_MAX_S = 5  # A routine that the machine has held up for longer skips the steps that it has missed.


class Routines:
    def __init__(self):
        self._threads = ThreadPoolExecutor(ROUTINES_MAX)
        self._running = []
        self._stopped = threading.Event()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stopped.set()
        self._threads.shutdown()
        self.ensure_running()

    def every(self, period_s, step):
        def repeat():
            due_s = time.monotonic() + period_s
            while not self._stopped.wait(due_s - time.monotonic()):
                step()
                due_s = max(due_s + period_s, time.monotonic() - CATCH_UP_MAX_S)

        self._running.append(self._threads.submit(repeat))

    def ensure_running(self):
        """Raises what any step has raised."""
        for routine in self._running:
            if routine.done():
                routine.result()
