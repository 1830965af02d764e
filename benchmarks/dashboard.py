"""The dashboard on a full-size cluster, in real Chromium: python -m benchmarks.dashboard

The first view is timed from the start of navigation until it is painted, with an empty cache. Then each route is
fetched alone, and the longest that it keeps the event loop to itself is taken in processor time.
"""

import argparse
import asyncio
import json
import shutil
import statistics
import time
from random import Random

import aiohttp
import uvloop
from playwright.async_api import async_playwright

from benchmarks.engine import viewed
from benchmarks.full_cluster import FullCluster
from moorage.engine.view import View
from moorage.model.kinds import CONFIG_MAP, NODE, POD
from moorage.service.listener import Address, listening
from moorage.web.app import create_app
from moorage.web.samples import PERIOD_S, RECENT_MAX, SAMPLES
from tests import manifests
from tests.queue_files import document, identity, queue

LOADS = 5
ROUTES = (
    "overview",
    "waiting?sort=name&page=99999",
    "waiting?q=app7",
    "queues?sort=-cpu",
    "applications?sort=-cpu",
    "application?namespace=default&id=app7",
    "nodes",
    "nodes?q=zone",
    "node?name=n0007",
    "people?tab=groups",
    "../explanations?pod=default/p7",
    "pod?namespace=default&name=p7",
)
_PAINTED = """() => new Promise(resolve => {
  const look = () => document.querySelector('#view[aria-busy="false"]')
    ? requestAnimationFrame(() => setTimeout(() => resolve(performance.now())))
    : setTimeout(look, 4);
  look();
})"""


def furnish(nodes, pods, waiting):
    chance = Random(1)

    def pod(i):
        app = i % 5000
        owner = identity(f"root.q{app % 100}", f"user{app % 500}", [f"group{app % 50}"])
        node = {"nodeName": f"n{chance.randrange(nodes):04}"} if i >= waiting else {"nodeSelector": {"pool": "none"}}
        return manifests.pod(f"p{i}", 1, "2Gi", app=f"app{app}", annotations=owner, **node)

    def node(i):
        return manifests.node(f"n{i:04}", 48, "128Gi", labels={manifests.ZONE: f"z{i % 10}"})

    queues = document(*(queue(f"q{number}", guaranteed={"vcore": nodes // 10}) for number in range(100)))
    return {
        CONFIG_MAP: [viewed(CONFIG_MAP, 0, manifests.config_map("yunikorn-configs", {"queues.yaml": queues}))],
        NODE: [viewed(NODE, i, node(i)) for i in range(nodes)],
        POD: [viewed(POD, i, pod(i)) for i in range(pods)],
    }


async def load_ms(browser, url, picture):
    page = await browser.new_page(viewport={"width": 1440, "height": 900})
    await page.goto(url, wait_until="commit")
    took_ms = await page.evaluate(_PAINTED)
    if picture:
        await page.screenshot(path=picture)
    await page.close()
    return round(took_ms)


async def fetch(session, url):
    async with session.get(url) as response:
        return await response.read()


async def route_figures(session, url):
    began_s, longest_s = time.perf_counter(), 0
    fetching = asyncio.create_task(fetch(session, url))
    while not fetching.done():
        before_s = time.thread_time()
        await asyncio.sleep(0)
        longest_s = max(longest_s, time.thread_time() - before_s)
    figures_s = {"answer_ms": time.perf_counter() - began_s, "longest_step_ms": longest_s}
    return {name: round(1000 * each, 1) for name, each in figures_s.items()} | {"bytes": len(fetching.result())}


async def measure(cluster, pictures):
    app = create_app(View(cluster.engine), lambda: cluster.now_s)
    for _ in range(RECENT_MAX):
        cluster.now_s += PERIOD_S
        app[SAMPLES].catch_up()
    async with listening(app, Address("127.0.0.1", 0)) as address:
        async with async_playwright() as playwright:
            browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])
            for view, path in (("overview", ""), ("nodes", "nodes")):
                picture = pictures and f"{pictures}/{view}.png"
                loads_ms = [await load_ms(browser, f"http://{address}/#/{path}", picture) for _ in range(LOADS)]
                print(json.dumps({"view": view, "median_ms": statistics.median(loads_ms), "each_ms": loads_ms}))
        async with aiohttp.ClientSession(f"http://{address}/api/v1/dashboard/", raise_for_status=True) as session:
            for route in ROUTES:
                print(json.dumps({"route": route} | await route_figures(session, route)))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--pods", type=int, default=150_000)
    parser.add_argument("--waiting", type=int, default=20_000, help="how many of the pods have no node")
    parser.add_argument("--pictures", metavar="FOLDER", help="save a screenshot of each view there")
    options = parser.parse_args()
    uvloop.run(measure(FullCluster(furnish(options.nodes, options.pods, options.waiting)), options.pictures))


if __name__ == "__main__":
    main()
