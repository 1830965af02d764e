import json

from moorage.queues.identity import QUEUE, USER_INFO
from moorage.simulator.replay.run import replay
from moorage.simulator.replay.scenario import Job, Replicas, Scenario
from moorage.simulator.replay.traces.assembly import nodes

ONE_LEAF = "partitions: [{name: default, queues: [{name: root, submitacl: '*', queues: [{name: default}]}]}]"


def pod(cpu=1, queue="", user="", annotations=None, labels=None, **spec):
    marks = {QUEUE: queue} if queue else {}
    marks |= {USER_INFO: json.dumps({"user": user})} if user else {}
    containers = [{"name": "main", "resources": {"requests": {"cpu": str(cpu)}}}]
    return {
        "kind": "Pod",
        "metadata": {"annotations": marks | (annotations or {}), "labels": labels or {}},
        "spec": {"schedulerName": "yunikorn", "containers": containers, **spec},
    }


def job(name, submit_s=0, run_s=100, pods=1, template=None, **fields):
    fields = {"gang": True, "application": name} | fields
    return Job(name, submit_s, (Replicas(template or pod(), pods),), run_s, **fields)


def play(node_count, *jobs, objects=(), queues=ONE_LEAF, **options):
    """On nodes of one core each."""
    return replay(Scenario((*nodes(node_count, {"cpu": "1", "pods": "10"}), *objects), jobs), queues=queues, **options)


def times(outcome):
    return {each.name: (each.start_s, each.end_s) for each in outcome.jobs}
