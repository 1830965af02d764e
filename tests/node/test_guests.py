"""The guests are closed in."""

import socket

import pytest

from moorage.sandbox.control_plane import SERVICE_ADDRESS
from moorage.sandbox.workspace import LOOPBACK
from tests.node.guest import HOST_ALIAS
from tests.node.rig import real_pod


def test_a_node_reaches_the_api_server_and_no_other_port_of_this_machine(cluster):
    with socket.create_server((LOOPBACK, 0)) as server:
        targets = {"api-server": f"{SERVICE_ADDRESS} 443", "host": f"{HOST_ALIAS} {server.getsockname()[1]}"}
        script = "".join(f"nc -w 10 {target} -e true 2>&- && echo {name}; " for name, target in targets.items())
        cluster.create(real_pod("probe", None, f"{script}ip route list 0/0", nodeName="a", hostNetwork=True))
        assert cluster.output("probe") == "api-server\n"
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
