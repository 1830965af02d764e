"""What happens in the seeds that backfill: pods have time limits, and all keep them."""

import json
from functools import partial

from moorage.model.kinds import POD

LIMITS_S = [None, 4, 4, 10, 10, 25, 60]


def furnish(chaos):
    chaos.queue_document = partial(_backfilling, chaos.queue_document)
    chaos.server.create = partial(_create, chaos, chaos.server.create)
    timed = set()

    def start_clock(event):
        pod = event.subject
        if event.kind is POD and pod.node and pod.time_limit and pod.uid not in timed:
            timed.add(pod.uid)
            end_s = (pod.scheduled_s or pod.created_s) + pod.time_limit.seconds
            left_s = max(end_s - chaos.simulation.timeline.now_s, 0) * chaos.chance.choice([0.3, 1, 1])
            chaos.simulation.timeline.after(left_s, lambda: _end(chaos.simulation, pod))

    chaos.server.watchers.append(start_clock)
    chaos.reload_queues()


def _backfilling(queue_document, chance):
    try:
        document = json.loads(text := queue_document(chance))
    except ValueError:
        return text
    [root] = document["partitions"][0]["queues"]
    owner = root if chance.random() < 0.8 else chance.choice(root["queues"])
    owner["properties"] = owner.get("properties", {}) | {"moorage.backfill": chance.choice(["arrival", "shortest"])}
    return json.dumps(document)


def _create(chaos, create, manifest):
    is_workload = manifest["kind"] == "Pod" and not manifest["metadata"]["name"].startswith("tg-")
    if is_workload and chaos.stormy:  # Replacements that went on ending would never let the cluster settle.
        manifest = manifest | {"spec": manifest["spec"] | {"activeDeadlineSeconds": chaos.chance.choice(LIMITS_S)}}
    return create(manifest)


def _end(simulation, pod):
    present = simulation.pod(pod.key)
    if present and present.uid == pod.uid and not present.finished:
        simulation.finish(pod.key)
