"""What a user can see of gangs and preemption: API objects, Events, the REST API and `explain`."""

import json
from collections import Counter

from moorage.engine.core.viewer import ADMINISTRATOR
from moorage.engine.explain.explainer import Explainer
from moorage.engine.view import View
from moorage.model.kinds import POD
from moorage.web.pacing.steps import line_of_json
from moorage.web.public_ids import PublicIds
from moorage.web.rest.applications import application
from moorage.web.rest.queues import queue
from tests.simulation.network import deletion


def stored(cluster, name):
    return cluster.server.objects[POD][f"default/{name}"].manifest


def status(cluster, name):
    return stored(cluster, name).get("status", {})


def reasons(cluster, pods):
    """Why those of these pods or manifests that have no node are waiting."""
    latest = (cluster.pod(each["metadata"]["name"] if isinstance(each, dict) else each.name) for each in pods)
    return Counter(pod.condition and pod.condition.reason for pod in latest if not pod.node)


def running(cluster):
    """How many real pods hold room, by the first word of their names."""
    return Counter(name.partition("-")[0] for name in cluster.placed() if not name.startswith("tg-"))


def holding(cluster):
    """How many placeholders are bound, by application."""
    return Counter(pod.labels["yunikorn.apache.org/app-id"] for pod in cluster.placeholders() if pod.node)


def deleted(cluster):
    """The pods that the scheduler has asked to delete, in order."""
    return list(dict.fromkeys(request.pod.name for request in filter(deletion(), cluster.requests)))


def evicted(cluster):
    return [name for name in deleted(cluster) if not name.startswith("tg-")]


def nominated(cluster, name):
    return status(cluster, name).get("nominatedNodeName") or None


def notes(cluster, name, event_type, reason="GangScheduling"):
    events = (event for event in cluster.events if event.subject.name == name)
    return [event.note for event in events if (event.type, event.reason) == (event_type, reason)]


def explain(cluster, name):
    return Explainer(cluster.engine).explain(cluster.pod(name))


def whole(work):
    return json.loads(b"".join(line_of_json(work)))


def rest_application(cluster, name):
    return whole(application(View(cluster.engine), PublicIds(ADMINISTRATOR), cluster.applications()[name]))


def placeholder_figures(cluster, name):
    """For each task group: how many were asked for, replaced and timed out."""
    return {
        group["taskGroupName"]: tuple(group.get(figure, 0) for figure in ("count", "replaced", "timedout"))
        for group in rest_application(cluster, name)["placeholderData"]
    }


def rest_cores(cluster, path="root", field="allocatedResource"):
    shown = whole(queue(View(cluster.engine), ADMINISTRATOR, cluster.engine.tree.find(path), subtree=False))
    return shown.get(field, {}).get("vcore", 0) / 1000
