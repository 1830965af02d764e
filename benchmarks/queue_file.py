"""How long large queue documents take to read, and how long that holds up the event loop.

Run with: python -m benchmarks.queue_file
"""

import asyncio
import resource
import time

import uvloop

from moorage.web.pacing.aside import read_queues_aside

PARENTS, LEAVES = 100, 99
HEAD = "partitions:\n- queues:\n  - name: root\n    submitacl: '*'\n    queues:\n"
LEAF = """\
      - name: team{number}
        maxapplications: 50
        properties:
          priority.offset: '{number}'
        resources:
          guaranteed:
            vcore: {number}
            memory: {number}Gi
          max:
            vcore: 200
            memory: 1Ti
        limits:
"""
LIMIT = """\
        - limit: cap {number}
          users: [user-{leaf}-{number}, bot{number}]
          maxapplications: 5
          maxresources:
            vcore: 4
            memory: 8Gi
"""


def document(limits):
    leaves = "".join(
        LEAF.format(number=leaf) + "".join(LIMIT.format(leaf=leaf, number=number) for number in range(limits))
        for leaf in range(1, LEAVES + 1)
    )
    return HEAD + "".join(f"    - name: org{number}\n      queues:\n{leaves}" for number in range(PARENTS))


async def measure(text):
    reading = asyncio.create_task(read_queues_aside(text))
    started_s, pause_s = time.perf_counter(), 0.0
    while not reading.done():
        before_s = time.perf_counter()
        await asyncio.sleep(0.001)
        pause_s = max(pause_s, time.perf_counter() - before_s)
    assert reading.result().config, reading.result().findings
    memory_mib = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss >> 10
    print(
        f"{len(text) / 1e6:.1f} MB: {time.perf_counter() - started_s:.1f} s and {memory_mib} MiB in the worker; "
        f"longest pause of the loop {pause_s * 1000:.0f} ms"
    )


if __name__ == "__main__":
    for limits_per_leaf in (0, 5):
        uvloop.run(measure(document(limits_per_leaf)))
