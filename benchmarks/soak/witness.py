"""Counts what happens to pods, as the API server shows it. Nothing here is taken from the scheduler's own figures."""

import time
from collections import Counter

from benchmarks.soak.jobs import REQUIRED_TOPOLOGY
from moorage.model.pod import PLACEHOLDER
from tests.gang_manifests import POD_GROUP_LABEL, TASK_GROUP_NAME, VOLCANO_GROUP

BOUND = "pods bound"
PLACEHOLDERS = "placeholders bound"
TASK_GROUP_MEMBERS = "task-group members bound"
POD_GROUP_MEMBERS = "PodGroup members bound"
WITH_VOLUMES = "pods bound with a volume"
WITH_DEVICES = "pods bound with a claimed device"
WITH_TOPOLOGY = "gang members bound in a required domain"
PLANNED = "pods given a planned start"
BACKFILLED = "pods bound around a planned one"
TIMED_OUT = "pods ended by their time limit"
VICTIMS = {
    "guarantee": "victims of a guarantee",
    "DaemonSet": "victims of a DaemonSet",
    "maximum": "victims of a lowered maximum",
    "higher priority": "victims of a higher priority",
}
REASONS = {
    "budget": "pods told of a spent budget",
    "is held by": "pods told of a hold",
    "is paused by": "pods told of a pause",
    "reserved as": "pods told of an advance reservation",
}
OBSERVATIONS = (
    BOUND,
    PLACEHOLDERS,
    TASK_GROUP_MEMBERS,
    POD_GROUP_MEMBERS,
    WITH_VOLUMES,
    WITH_DEVICES,
    WITH_TOPOLOGY,
    PLANNED,
    BACKFILLED,
    TIMED_OUT,
)
OBSERVATIONS += (*VICTIMS.values(), *REASONS.values())


class Witness:
    def __init__(self):
        self.pods = {}
        self.counts = Counter(dict.fromkeys(OBSERVATIONS, 0))
        self.longest_wait = (0, "")  # Seconds, and the pod's name.
        self._arrived_s = {}
        self._sights = {}
        self._planned = set()

    def has_seen(self, uids):
        return all(uid in self._arrived_s for uid in uids)

    def note(self, uid, pod):
        self._planned.discard(uid)
        if pod is None:
            del self.pods[uid], self._sights[uid]
            return
        before, self.pods[uid] = self.pods.get(uid), pod
        arrived_s = self._arrived_s.setdefault(uid, time.monotonic())
        sights = set(_troubles(pod))
        if "nodeName" not in pod["spec"]:
            why = condition(pod, "PodScheduled").get("message", "")
            sights.update(label for words, label in REASONS.items() if words in why)
            if "should start by" in why:
                self._planned.add(uid)
                sights.add(PLANNED)
        elif before is None or "nodeName" not in before["spec"]:
            sights.update(self._at_binding(pod))
            self.longest_wait = max(self.longest_wait, (time.monotonic() - arrived_s, pod["metadata"]["name"]))
        counted = self._sights.setdefault(uid, set())
        self.counts.update(sights - counted)
        counted |= sights

    def _at_binding(self, pod):
        metadata = pod["metadata"]
        marks = metadata.get("labels", {}) | metadata.get("annotations", {})
        yield BOUND
        if REQUIRED_TOPOLOGY in marks:
            yield WITH_TOPOLOGY
        elif "resourceClaims" in pod["spec"]:
            yield WITH_DEVICES
        elif PLACEHOLDER in marks:
            yield PLACEHOLDERS
        elif TASK_GROUP_NAME in marks:
            yield TASK_GROUP_MEMBERS
        elif POD_GROUP_LABEL in marks or VOLCANO_GROUP in marks:
            yield POD_GROUP_MEMBERS
        elif "volumes" in pod["spec"]:
            yield WITH_VOLUMES
        elif "activeDeadlineSeconds" in pod["spec"]:
            arrived_s = self._arrived_s[metadata["uid"]]
            if any(self._arrived_s[uid] < arrived_s for uid in self._planned):
                yield BACKFILLED


def condition(pod, kind):
    return next((each for each in pod["status"].get("conditions", ()) if each["type"] == kind), {})


def _troubles(pod):
    if pod["status"].get("reason") == "DeadlineExceeded":
        yield TIMED_OUT
    why = condition(pod, "DisruptionTarget").get("message", "")
    yield from (label for word, label in VICTIMS.items() if word in why)
