"""A binder that decides nothing, to show how fast the API server lets any scheduler go.

It does only the I/O that a scheduler cannot avoid: it lists nodes, follows pods, deals each pod to the next node, and
writes an Event for it when no binding is waiting.
"""

import asyncio
import base64
import itertools
import ssl
import sys
from collections import deque
from pathlib import Path

import aiohttp
import msgspec
import uvloop

REQUESTS_IN_FLIGHT = 64


class Metadata(msgspec.Struct, rename="camel"):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""


class Item(msgspec.Struct):
    metadata: Metadata


class Listing(msgspec.Struct):
    metadata: Metadata
    items: list[Item]


class Change(msgspec.Struct):
    type: str
    object: Item


class BlindBinder:
    def __init__(self, session):
        self._session = session
        self._taken = set()
        self._bindings = deque()
        self._events = deque()
        self._writes_waiting = asyncio.Semaphore(0)

    async def run(self):
        nodes = await self._list("nodes")
        self._nodes = itertools.cycle(node.metadata.name for node in nodes.items)
        await asyncio.gather(self._follow_pods(), *(self._write() for _ in range(REQUESTS_IN_FLIGHT)))

    async def _list(self, resource):
        async with self._session.get(f"/api/v1/{resource}") as reply:
            return msgspec.json.decode(await reply.read(), type=Listing)

    async def _follow_pods(self):
        pods = await self._list("pods")
        for pod in pods.items:
            self._take(pod.metadata)
        version = pods.metadata.resource_version
        while True:
            async with self._session.get("/api/v1/pods", params={"watch": "1", "resourceVersion": version}) as reply:
                async for line in reply.content:
                    change = msgspec.json.decode(line, type=Change)
                    version = change.object.metadata.resource_version  # Empty in an error, which starts afresh.
                    if change.type == "ADDED":
                        self._take(change.object.metadata)

    def _take(self, pod):
        if pod.uid in self._taken:
            return
        self._taken.add(pod.uid)
        namespace, metadata = f"/api/v1/namespaces/{pod.namespace}", {"name": pod.name}
        subject = {"kind": "Pod", "namespace": pod.namespace, "name": pod.name, "uid": pod.uid}
        binding = {"metadata": metadata, "target": {"name": next(self._nodes)}}
        event = {"metadata": metadata, "involvedObject": subject, "type": "Normal", "reason": "Scheduled"}
        self._enqueue(self._bindings, f"{namespace}/pods/{pod.name}/binding", binding)
        self._enqueue(self._events, f"{namespace}/events", event)

    def _enqueue(self, queue, path, body):
        queue.append((path, body))
        self._writes_waiting.release()

    async def _write(self):
        while await self._writes_waiting.acquire():
            path, body = (self._bindings or self._events).popleft()
            async with self._session.post(path, data=msgspec.json.encode(body)) as reply:
                await reply.read()


async def main(kubeconfig):
    cluster, user = kubeconfig["clusters"][0]["cluster"], kubeconfig["users"][0]["user"]
    tls = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
    async with aiohttp.ClientSession(
        cluster["server"],
        connector=aiohttp.TCPConnector(ssl=tls),
        headers={"Authorization": f"Bearer {user['token']}", "Content-Type": "application/json"},
        skip_auto_headers=["Accept-Encoding"],
        timeout=aiohttp.ClientTimeout(),
        raise_for_status=True,
    ) as session:
        await BlindBinder(session).run()


if __name__ == "__main__":
    uvloop.run(main(msgspec.yaml.decode(Path(sys.argv[1]).read_bytes())))
