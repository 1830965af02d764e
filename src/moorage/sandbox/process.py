"""A child process that writes to a log file."""

import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from moorage.model.errors import UserError

START_TIMEOUT_S = 120
STOP_TIMEOUT_S = 60
POLL_INTERVAL_S = 0.05
QUOTED_LINES_MAX = 3
QUOTED_CHARACTERS_MAX = 500


class Process:
    def __init__(self, name: str, command: Sequence[str | Path], log_path: Path, group: int) -> None:
        self.name = name
        self.log_path = log_path
        with log_path.open("wb") as log:
            try:
                self._child = subprocess.Popen(  # noqa: S603
                    command, stdin=subprocess.DEVNULL, stdout=log, stderr=subprocess.STDOUT, process_group=group
                )
            except OSError as error:
                raise UserError(f"cannot start {name} from {command[0]}: {error.strerror}") from error
        self.pid = self._child.pid

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    def log(self) -> str:
        return self.log_path.read_text(errors="replace")

    def ensure_running(self) -> None:
        if not self.running:
            raise UserError(f"{self.name} exited with status {self._child.returncode}: {last_words(self.log())}")

    def wait_until(self, ready: Callable[[], bool]) -> None:
        """Wait for the start to succeed. A failed one is reported in the process's own words."""
        deadline = time.monotonic() + START_TIMEOUT_S
        while not ready():
            self.ensure_running()
            if time.monotonic() > deadline:
                raise UserError(f"{self.name} was not ready within {START_TIMEOUT_S} s: {last_words(self.log())}")
            time.sleep(POLL_INTERVAL_S)

    def stop(self, how: signal.Signals = signal.SIGKILL) -> int:
        """Send the signal and return the exit status."""
        self._child.send_signal(how)
        return self._child.wait(STOP_TIMEOUT_S)


def last_words(output: str) -> str:
    """The end of a program's output, on one line."""
    lines = [" ".join(line.split()) for line in output.splitlines() if line.strip()]
    return " | ".join(lines[-QUOTED_LINES_MAX:])[-QUOTED_CHARACTERS_MAX:] or "no output"
