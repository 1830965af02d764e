import signal
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from moorage.model.errors import UserError
from moorage.sandbox.workspace import LOOPBACK, Workspace
from tests.cluster.waiting import eventually
from tests.sandbox.processes import has_ended

OWNER = """
import sys
from moorage.sandbox.workspace import Workspace
with Workspace() as workspace:
    print(workspace.spawn("child", ["sleep", "600"]).pid, workspace.folder, flush=True)
    sys.stdin.read()
"""


def test_leaving_removes_the_children_and_the_folder():
    with Workspace() as workspace:
        child = workspace.spawn("child", ["sleep", "600"])
        assert child.running

    assert not child.running
    assert not workspace.folder.exists()


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM, signal.SIGHUP], ids=lambda how: how.name)
def test_nothing_outlives_an_owner_that_is_killed(how):
    with subprocess.Popen([sys.executable, "-c", OWNER], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner:
        pid, folder = owner.stdout.readline().decode().strip().split(maxsplit=1)
        child = psutil.Process(int(pid))
        owner.send_signal(how)

    eventually(lambda: has_ended(child) and not Path(folder).exists())


def test_a_reserved_port_can_be_listened_on_again_and_again():
    with Workspace() as workspace:
        port = workspace.reserve_port()
        for _ in range(2):
            with socket.create_server((LOOPBACK, port)) as server:
                assert server.getsockname() == (LOOPBACK, port)


def test_a_port_in_use_is_refused():
    with socket.create_server((LOOPBACK, 0)) as other, Workspace() as workspace:
        port = other.getsockname()[1]
        with pytest.raises(UserError, match=f"{port} .*choose another port"):
            workspace.reserve_port(port)
