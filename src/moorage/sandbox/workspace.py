"""A temporary folder, loopback ports and child processes, none of which outlives this process."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from moorage.model.errors import UserError
from moorage.sandbox.process import Process

LOOPBACK = "127.0.0.1"
MEMORY_DISK = Path("/dev/shm")  # noqa: S108
MEMORY_DISK_FREE_BYTES_MIN = 4 * 2**30

# Every child joins the janitor's process group. The janitor waits for its standard input to close, which the kernel
# does for us however we end, SIGKILL included. A group of their own also keeps a terminal's Ctrl-C from the children.
JANITOR = "trap '' HUP INT TERM; read -r _; rm -rf -- \"$1\"; kill -s KILL 0"


class Workspace:
    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="moorage-", dir=_fast_disk()))
        self._processes: list[Process] = []
        self._undo = ExitStack()
        self._janitor = self._undo.enter_context(
            subprocess.Popen(  # noqa: S603
                ["/bin/sh", "-c", JANITOR, "moorage-janitor", self.folder],
                stdin=subprocess.PIPE,
                env={"PATH": os.defpath},
                process_group=0,
            )
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._undo.close()

    def write(self, name: str, content: bytes) -> Path:
        path = self.folder / name
        path.touch(mode=0o600)
        path.write_bytes(content)
        return path

    def spawn(self, name: str, command: Sequence[str | Path]) -> Process:
        log_path = self.folder / f"{len(self._processes) + 1}-{name}.log"
        process = Process(name, command, log_path, group=self._janitor.pid)
        self._processes.append(process)
        self._undo.callback(process.stop)
        return process

    def ensure_all_running(self) -> None:
        for process in self._processes:
            process.ensure_running()

    def reserve_port(self, port: int = 0) -> int:
        """Set a port aside for a child to listen on, as often as it is restarted. Zero takes any free one."""
        holder = self._undo.enter_context(socket.socket())
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            holder.bind((LOOPBACK, port))
        except OSError as error:
            raise UserError(f"cannot listen on {LOOPBACK}:{port} ({error.strerror}): choose another port") from error
        port = int(holder.getsockname()[1])
        # Linux lets a server listen on a port that we hold without listening, and hands it to nobody who asks for a
        # free one. So there is no gap in which to lose it. Other systems make us let go.
        if sys.platform != "linux":
            holder.close()
        return port


def _fast_disk() -> Path | None:
    """Memory, since etcd syncs each write; unless TMPDIR says otherwise, or there is little, as in a container."""
    if "TMPDIR" in os.environ or not os.access(MEMORY_DISK, os.W_OK):
        return None
    return MEMORY_DISK if shutil.disk_usage(MEMORY_DISK).free >= MEMORY_DISK_FREE_BYTES_MIN else None
