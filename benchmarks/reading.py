"""What reading costs the scheduler, at 5,000 nodes and 150,000 pods: python -m benchmarks.reading

Clients in another process fetch one path in a loop, while pods end and are replaced. Lag is how late a 5 ms timer
fires in the scheduler's event loop. `busy_max_ms` is the most CPU time that the loop spent between two of its ticks,
which unlike lag does not count the machine's other work. The first line of each shape has no reader.
"""

import argparse
import asyncio
import json
import statistics
import sys
import time
import urllib.request
import zlib
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import psutil
import uvloop
from msgspec.structs import replace

from benchmarks.engine import viewed
from benchmarks.full_cluster import FullCluster
from moorage.engine.events import Changed, Deleted
from moorage.engine.view import View
from moorage.model.kinds import CONFIG_MAP, NODE, POD
from moorage.service.listener import Address, listening
from moorage.web.app import create_app
from tests import manifests
from tests.queue_files import document, identity, queue

PODS_PER_NODE = 30
TICK_S = 0.005
REPLACED_PER_S = 50
SHAPES = {"one-application": 1, "mixed": 5000, "one-pod-applications": sys.maxsize}  # The number of applications.
PATHS = (
    "/ws/v1/partition/default/nodes",
    "/ws/v1/partition/default/applications/active",
    "/debug/fullstatedump",
    "/ws/v1/partition/default/queues",
    "/ws/v1/partition/default/usage/users",
    "/ws/v1/scheduler/node-utilizations",
    "/api/v1/applications",
    "/api/v1/nodes",
)


def furnish(nodes, applications):
    def running(i):
        number = i % applications
        annotations = identity(f"root.q{number % 100}", f"user{number % 50}")
        return manifests.pod(f"p{i}", 1, "2Gi", app=f"app{number}", annotations=annotations, nodeName=f"n{i % nodes}")

    queues = document(*(queue(f"q{number}") for number in range(100)))
    return {
        CONFIG_MAP: [viewed(CONFIG_MAP, 0, manifests.config_map("yunikorn-configs", {"queues.yaml": queues}))],
        NODE: [viewed(NODE, i, manifests.node(f"n{i}", PODS_PER_NODE, "64Gi")) for i in range(nodes)],
        POD: [viewed(POD, i, running(i)) for i in range(nodes * PODS_PER_NODE)],
    }


async def churn(cluster):
    running = deque(cluster.running)
    for number in count():
        old = running.popleft()
        running.append(new := replace(old, uid=f"new-{number}", name=f"new{number}", node=""))
        cluster.run(1 / REPLACED_PER_S, Changed(POD, new), Deleted(POD, old))
        await asyncio.sleep(1 / REPLACED_PER_S)


async def watch_loop(until):
    process, lags_s, busy_s = psutil.Process(), [], []
    before = peak = process.memory_info().rss
    while not until.done():
        began_s, began_cpu_s = time.perf_counter(), time.thread_time()
        await asyncio.sleep(TICK_S)
        lags_s.append(max(time.perf_counter() - began_s - TICK_S, 0))
        busy_s.append(time.thread_time() - began_cpu_s)
        peak = max(peak, process.memory_info().rss)
    percentiles = statistics.quantiles(lags_s, n=100, method="inclusive")
    figures_s = {
        "lag_p50": percentiles[49],
        "lag_p99": percentiles[98],
        "lag_max": max(lags_s),
        "busy_max": max(busy_s),
    }
    figures = {f"{name}_ms": round(1000 * each, 1) for name, each in figures_s.items()}
    return figures | {"rss_mib": before >> 20, "rss_growth_mib": (peak - before) >> 20}


async def read_aside(url, options):
    flags = f"--client={url}", f"--seconds={options.seconds}", f"--readers={options.readers}"
    command = sys.executable, "-m", "benchmarks.reading", *flags, *["--plain"] * options.plain
    client = await asyncio.create_subprocess_exec(*command, stdin=-1, stdout=-1)
    await client.stdout.readline()  # Starting a process is no part of what is measured.
    return asyncio.create_task(client.communicate(b"\n"))


async def measure(shape, cluster, options):
    app = create_app(View(cluster.engine), lambda: cluster.now_s)
    async with listening(app, Address("127.0.0.1", 0)) as address:
        churning = asyncio.create_task(churn(cluster))
        await asyncio.sleep(1)
        quiet = await watch_loop(asyncio.create_task(asyncio.sleep(options.seconds)))
        print(json.dumps({"shape": shape, "path": None} | quiet), flush=True)
        for path in (*(options.path or PATHS), *options.also):
            reading = await read_aside(f"http://{address}{path}", options)
            figures = await watch_loop(reading)
            print(json.dumps({"shape": shape, "path": path} | figures | json.loads(reading.result()[0])), flush=True)
        assert not churning.done(), churning.exception()
        churning.cancel()


def fetch(url, plain):
    """The time that it took, the bytes that were sent, and the bytes that they stood for."""
    began_s, sent, size = time.perf_counter(), 0, 0
    request = urllib.request.Request(url, headers={} if plain else {"Accept-Encoding": "gzip"})
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as response:
        unpack = zlib.decompressobj(wbits=31).decompress if response.headers["Content-Encoding"] else bytes
        while data := response.read(2**16):
            sent, size = sent + len(data), size + len(unpack(data))
    return time.perf_counter() - began_s, sent, size


def be_client(options):
    def keep_fetching(_):
        answers = [fetch(options.client, options.plain)]
        while time.perf_counter() < end_s:
            answers.append(fetch(options.client, options.plain))
        return answers

    print(flush=True)
    input()
    end_s = time.perf_counter() + options.seconds
    with ThreadPoolExecutor(options.readers) as pool:
        answers = [each for answers in pool.map(keep_fetching, range(options.readers)) for each in answers]
    took_s, sent, size = map(statistics.median, zip(*answers, strict=True))
    sizes = {"size_mb": round(size / 1e6, 2), "sent_mb": round(sent / 1e6, 2)}
    print(json.dumps({"answers": len(answers), "answer_s": round(took_s, 3)} | sizes))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--shape", action="append", choices=SHAPES, help="repeatable; default: all")
    parser.add_argument("--path", action="append", help="repeatable; instead of the usual paths")
    parser.add_argument("--also", action="append", default=[], metavar="PATH", help="repeatable; besides them")
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--seconds", type=float, default=5, help="for each path; its last answer is always finished")
    parser.add_argument("--readers", type=int, default=1)
    parser.add_argument("--plain", action="store_true", help="do not ask for gzip")
    parser.add_argument("--client", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.client:
        be_client(options)
        return
    for shape in options.shape or SHAPES:
        uvloop.run(measure(shape, FullCluster(furnish(options.nodes, SHAPES[shape])), options))


if __name__ == "__main__":
    main()
