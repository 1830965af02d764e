"""What the tests of usage, fair share, budgets and estimates have in common."""

from collections import Counter

from moorage.engine.engine import Engine, RecordPlace
from moorage.engine.events import Stopping
from moorage.engine.view import View
from moorage.model.kinds import CONFIG_MAP, KINDS
from tests.engine.staging import GPU
from tests.queue_files import document, job, queue

HOUR, DAY = 3600, 86400
RECORD = "yunikorn/moorage-yunikorn-usage"


def start(cluster):
    """A scheduler that keeps a record. Any earlier one is killed."""
    cluster.restart(Engine(record=RecordPlace(namespace="yunikorn")))
    cluster.run(0.1)


def stop(cluster):
    """As on SIGTERM."""
    cluster.scheduler.receive(Stopping())
    cluster.run(0.1)
    cluster.stop()


def teams(root=None, **properties):
    """Queues by name, each with its properties."""
    queues = (queue(name, properties=own) for name, own in properties.items())
    return document(*queues, root={"submitacl": "*", "properties": root or {}})


def gpu_job(name, team="a", user="ann", gpus=4, count=1, **options):
    return job(name, f"root.{team}", count, user=user, cpu=0, requests={GPU: gpus}, **options)


def run_for(cluster, manifests, seconds):
    made = cluster.create(*manifests)
    cluster.run(seconds)
    for each in made:
        cluster.server.delete(
            next(
                kind
                for kind in KINDS.values()
                if cluster.get(kind, each.key) and cluster.get(kind, each.key).uid == each.uid
            ),
            each.key,
        )
    cluster.run(0.02)


def used(cluster, by="queue", resource=GPU):
    reading, totals = View(cluster.engine).usage(cluster.timeline.now_s), Counter()
    for day, account, amounts in reading.rows(reading.days):
        totals[day if by == "day" else getattr(account, by)] += amounts.get(resource, 0)
    return +totals


def record(cluster, suffix=""):
    return cluster.get(CONFIG_MAP, RECORD + suffix)
