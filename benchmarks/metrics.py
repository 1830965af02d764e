"""What the metrics cost: python -m benchmarks.metrics

First the time that they add to each pod, then scrapes of a full cluster with 1,000 leaves and half its pods waiting.
"""

import argparse
import asyncio
import gc
import math
import time

import uvloop

from benchmarks.engine import cluster, drain
from moorage.config.queues.reader import read_queues
from moorage.engine.commands import ReadQueues
from moorage.engine.engine import Budget, Engine
from moorage.engine.events import Listed, QueuesRead
from moorage.engine.view import View
from moorage.model.kinds import KINDS
from moorage.service import collector, probes
from moorage.web.metrics.exporter import Exporter


def backlog(objects, *, measured):
    engine = Engine()
    exporter = Exporter(View(engine), lambda: 0) if measured else None
    for kind in KINDS.values():
        engine.handle(Listed(kind, objects.get(kind, []), 0), 0)
    for command in engine.decide(0, Budget()):
        if isinstance(command, ReadQueues):
            engine.handle(QueuesRead(command, read_queues(command.text)), 0)
    collector.settle()
    return engine, exporter


def per_pod(rounds=25):
    objects, best_s = cluster("tenants", 200, 2000), {False: math.inf, True: math.inf}
    for measured in (False, True) * rounds:
        engine, exporter = backlog(objects, measured=measured)
        decide = probes.SliceTimer(exporter.timings).decide if exporter else Engine.decide
        started_s = time.process_time()
        bound, _ = drain(engine, decide)
        best_s[measured] = min(best_s[measured], (time.process_time() - started_s) / bound)
        gc.unfreeze()
    print(f"{best_s[False] * 1e6:.1f} µs for each pod bound, and {best_s[True] * 1e6:.1f} µs with metrics")


async def scrape(exporter):
    scraping, started_s, longest_s = asyncio.create_task(exporter.scrape()), time.perf_counter(), 0
    while not scraping.done():
        turn_s = time.perf_counter()
        await asyncio.sleep(0)
        longest_s = max(longest_s, time.perf_counter() - turn_s)
    lines, took_ms = scraping.result().count(b"\n"), (time.perf_counter() - started_s) * 1000
    print(f"{lines:,} lines in {took_ms:.0f} ms; the event loop's longest turn was {longest_s * 1000:.1f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--pods", type=int, default=150_000)
    options = parser.parse_args()
    per_pod()
    engine, exporter = backlog(cluster("queues", options.nodes, options.pods), measured=True)
    print(f"{drain(engine)[0]:,} of {options.pods:,} pods bound")
    for _ in range(5):
        uvloop.run(scrape(exporter))


if __name__ == "__main__":
    main()
