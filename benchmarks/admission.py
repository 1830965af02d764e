"""How long the webhook takes to answer at a steady rate over TLS, alone and while it checks a large queue document.

Run with: python -m benchmarks.admission
"""

import asyncio
import gzip
import ssl
import statistics
import sys
import time
from base64 import b64decode
from itertools import count

import aiohttp
import msgspec
import uvloop

from benchmarks.queue_file import document
from moorage.admission.registration import SECRET
from moorage.admission.webhooks import MUTATING, NAMES
from moorage.sandbox.cluster import SCHEDULER_NAMESPACE
from moorage.sandbox.control_plane import ControlPlane
from moorage.sandbox.workspace import LOOPBACK, Workspace
from tests.admission.reviews import plain, review
from tests.manifests import config_map, container, manifest

RATE, DURATION_S = 200, 15


def pod_review():
    """About the size of a Spark executor's."""
    variables = [{"name": f"VARIABLE_{number}", "value": "x" * 60} for number in range(60)]
    containers = [container(requests={"cpu": 1}) | {"env": variables}]
    return msgspec.json.encode(review(plain(containers=containers, labels={f"key-{n}": "value" for n in range(10)})))


async def post(session, path, body):
    async with session.post(path, data=body, headers={"Content-Type": "application/json"}) as reply:
        response = msgspec.json.decode(await reply.read())["response"]
    assert response["allowed"], response
    return response


async def load(session, token, title):
    """Requests go out on time even if earlier ones are unanswered, so a pause counts for all that it delays."""

    async def timed():
        sent_s = time.perf_counter()
        assert "patch" in await post(session, f"/mutate/{token}", body)
        return (time.perf_counter() - sent_s) * 1000

    body, started_s, requests = pod_review(), time.perf_counter(), []
    for number in range(RATE * DURATION_S):
        await asyncio.sleep(started_s + number / RATE - time.perf_counter())
        requests.append(asyncio.create_task(timed()))
    times_ms = [await each for each in requests]
    cuts = statistics.quantiles(times_ms, n=100)
    print(f"{title}: p50 {cuts[49]:.1f} ms, p99 {cuts[98]:.1f} ms, longest {max(times_ms):.1f} ms ({len(body)} B each)")


def config_review(text):
    packed = config_map("yunikorn-configs", {}) | {"binaryData": {"queues.yaml.gz": gzip.compress(text.encode())}}
    return msgspec.json.encode(review(packed))


async def keep_validating(session, token, body, size):
    for number in count(1):
        started_s = time.perf_counter()
        response = await post(session, f"/validate-conf/{token}", body)
        assert "not checked" not in str(response)
        if number == 1:
            print(f"checking a {size / 1e6:.1f} MB document: {time.perf_counter() - started_s:.1f} s")


async def measure(url, token, trusted):
    text = document(limits=1)
    change = config_review(text)
    connector = aiohttp.TCPConnector(ssl=ssl.create_default_context(cadata=trusted))
    async with aiohttp.ClientSession(url, connector=connector) as session, asyncio.TaskGroup() as group:
        await load(session, token, f"{RATE} pods/s")
        validating = group.create_task(keep_validating(session, token, change, len(text)))
        await load(session, token, f"{RATE} pods/s while checking")
        validating.cancel()


def main():
    with Workspace() as workspace:
        plane, address = ControlPlane(workspace), f"{LOOPBACK}:{workspace.reserve_port()}"
        plane.api.create(SCHEDULER_NAMESPACE)
        plane.api.create(manifest("v1", "Secret", SECRET, namespace="yunikorn"))
        flags = f"--kubeconfig={plane.kubeconfig}", f"--listen={address}", f"--url=https://{address}"
        command = sys.executable, "-m", "moorage", "admission", "--namespace=yunikorn", *flags
        webhook = workspace.spawn("admission", command)
        webhook.wait_until(lambda: "the webhook is registered" in webhook.log())
        registered = plane.api.get(MUTATING, NAMES[MUTATING])["webhooks"][0]["clientConfig"]
        token = registered["url"].rpartition("/")[2]
        uvloop.run(measure(f"https://{address}", token, b64decode(registered["caBundle"]).decode()))


if __name__ == "__main__":
    main()
