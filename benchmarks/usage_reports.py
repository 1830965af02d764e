"""What the reports of usage and budgets cost with 10,000 users, 1,000 queues and 400 days. Times are CPU time."""

import time
from random import Random

from moorage.engine.view import ADMINISTRATOR, DAYS_KEPT, Account, Past, View, day_of
from moorage.service import collector
from moorage.simulator.world import Scheduler, World
from moorage.web.metrics import usage as metrics
from moorage.web.usage.budgets import budget_rows
from moorage.web.usage.question import Selection, days_asked
from moorage.web.usage.routes import NAMERS
from moorage.web.usage.totals import Totals
from tests.manifests import config_map, namespace, node, pod
from tests.queue_files import document, identity, queue

USERS, QUEUES = 10_000, 1000


def busy_cluster():
    """Every user has a pod running, has had one on every day, and has a budget."""
    world, chance = World(), Random(0)
    now_s, accounts = (
        int(world.timeline.now_s),
        [Account(f"root.q{n % QUEUES}", f"user{n}", "default") for n in range(USERS)],
    )
    day = {each: {"cpu": 1000 * (s := chance.randrange(86400)), "memory": s << 30, "pods": s} for each in accounts}
    past = Past.of_days({0: day}, now_s)
    past = past._replace(
        archived_days=dict.fromkeys(range(day_of(now_s) - DAYS_KEPT, day_of(now_s)), past.archived_days[0])
    )
    budgets = {"moorage.budget": "cpu=1000000h", "moorage.budget.user": "cpu=100000h"}
    queues = document(*(queue(f"q{n}", properties=budgets) for n in range(QUEUES)))
    pods = (
        pod(each.user, app=each.user, annotations=identity(each.queue, each.user), nodeName=f"n{n % 100}")
        for n, each in enumerate(accounts)
    )
    nodes = (node(f"n{n}", 200) for n in range(100))
    for each in (
        *past.config_maps("yunikorn"),
        config_map("yunikorn-configs", {"queues.yaml": queues}),
        namespace("default"),
        *nodes,
        *pods,
    ):
        world.server.create(each)
    world.start(scheduler := Scheduler(world.server, world.timeline))
    world.run(2)
    return View(scheduler.engine)


def measure(title, steps):
    began_s = last_s = time.process_time()
    longest_s = 0
    for _ in steps:
        longest_s, last_s = max(longest_s, time.process_time() - last_s), time.process_time()
    print(f"{title}: {time.process_time() - began_s:.2f} s, longest step {1000 * longest_s:.0f} ms")


def main():
    view, totals = busy_cluster(), Totals()
    collector.settle()

    def report(query):
        reading = view.usage(view.now_s)
        yield
        yield from totals.of(reading, days_asked(query, reading), Selection(ADMINISTRATOR), NAMERS["user"])

    for title, query in (("last month by user", {"month": "last"}), ("all days by user", {})):
        measure(title, report(query))
        measure(f"{title}, again", report(query))
    measure("budgets", budget_rows(view, ADMINISTRATOR, view.now_s))
    measure("metrics", metrics.text(view, view.now_s + 10, with_dynamic=True))


if __name__ == "__main__":
    main()
