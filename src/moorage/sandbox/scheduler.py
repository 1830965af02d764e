"""`moorage run` as a child process."""

import sys
from pathlib import Path

from moorage.sandbox.client import answers
from moorage.sandbox.workspace import LOOPBACK, Workspace


class Scheduler:
    def __init__(self, workspace: Workspace, kubeconfig: Path, *flags: str, port: int = 0) -> None:
        address = f"{LOOPBACK}:{port or workspace.reserve_port()}"
        self.url = f"http://{address}"
        # -P: a file in the user's current folder must not stand in for one of our modules.
        command = [sys.executable, "-P", "-m", "moorage", "run", "--kubeconfig", str(kubeconfig), "--listen", address]
        self.process = workspace.spawn("scheduler", [*command, *flags])

    def is_ready(self) -> bool:
        return answers(f"{self.url}/readyz")

    def wait_until_ready(self) -> None:
        self.process.wait_until(self.is_ready)
