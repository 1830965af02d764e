"""A control plane whose Service proxy works, although no endpoint may be on loopback.

The API server is told to reach the cluster through a tunnel, as on managed clusters. The tunnel ends at one local port.
"""

import asyncio
import json
from contextlib import suppress

from yarl import URL

from moorage.sandbox.control_plane import ControlPlane
from tests.cluster.callers import ANOTHER_POD
from tests.manifests import manifest, pod

_POD_IP = "192.0.2.1"  # Reserved for examples, and never dialled.


def tunnel_flags(workspace, socket):
    """With these, an API server reaches nodes, pods and Services through the CONNECT proxy at this Unix socket."""
    connection = {"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": str(socket)}}}
    selector = {
        "apiVersion": "apiserver.k8s.io/v1beta1",
        "kind": "EgressSelectorConfiguration",
        "egressSelections": [{"name": "cluster", "connection": connection}],
    }
    return {"egress-selector-config-file": workspace.write("egress.json", json.dumps(selector).encode())}


class TunnelledPlane(ControlPlane):
    def __init__(self, workspace, background):
        self.backend = ""  # The URL at which the tunnel ends.
        self.carried = bytearray()  # All that has been sent to it.
        socket = workspace.folder / "tunnel"
        tunnel = background.run(asyncio.start_unix_server(self._connect, socket))
        service = background.run(asyncio.start_server(self._carry, "127.0.0.1"))
        self.service_url = (
            f"http://127.0.0.1:{service.sockets[0].getsockname()[1]}"  # The backend, as a pod reaches it.
        )
        for server in (tunnel, service):
            background.resources.callback(server.close)
        super().__init__(workspace, tunnel_flags(workspace, socket))

    def give_endpoints(self, service):
        """As the controllers would, once a pod behind the Service is ready."""
        api, where = self.api, service["metadata"]["namespace"]
        api.create(pod("backend", namespace=where, schedulerName="none"))
        api.patch("Pod", "backend", {"status": {"podIP": _POD_IP, "podIPs": [{"ip": _POD_IP}]}}, where, "status")
        address = {"ip": _POD_IP, "targetRef": {"kind": "Pod", "name": "backend", "namespace": where}}
        ports = [{"name": port["name"], "port": 9080} for port in service["spec"]["ports"]]
        subsets = [{"addresses": [address], "ports": ports}]
        api.create(manifest("v1", "Endpoints", service["metadata"]["name"], namespace=where, subsets=subsets))

    async def _connect(self, reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await self._carry(reader, writer)

    async def _carry(self, reader, writer):
        backend = URL(self.backend)
        answers, requests = await asyncio.open_connection(backend.host, backend.port, local_addr=(ANOTHER_POD, 0))
        await asyncio.gather(_copy(reader, requests, self.carried), _copy(answers, writer, bytearray()))


async def _copy(reader, writer, copied):
    with suppress(OSError):
        while data := await reader.read(2**16):
            copied += data
            writer.write(data)
    writer.close()
