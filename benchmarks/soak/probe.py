"""Asks the leader how it fares, through its own routes."""

import time
from collections import Counter
from http import HTTPStatus

import urllib3
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.soak.forgetful import FEED_MAX, HISTORY_MAX
from moorage.model.errors import UserError
from moorage.web import health

TOPICS = ("pods", "applications", "trouble", "cluster")
COMPLETED = "applications completed"
REJECTED = "applications rejected"
RESCUED = "wake-ups rescued"
_COUNTERS = (
    (COMPLETED, "yunikorn_scheduler_application_total", {"state": "completed"}),
    (REJECTED, "yunikorn_scheduler_application_submission_total", {"result": "rejected"}),
    ("placements rolled back", "moorage_rollbacks_total", {}),
    ("watches broken", "moorage_watch_restarts_total", {"cause": "failed"}),
    ("watches expired", "moorage_watch_restarts_total", {"cause": "expired"}),
    (RESCUED, "moorage_rescued_wakeups_total", {}),
)


class UnavailableError(UserError):
    pass


def get(scheduler, path):
    try:
        reply = urllib3.request("GET", scheduler.url + path, headers={"Accept": "application/json"}, timeout=30)
    except urllib3.exceptions.HTTPError as error:  # If the process is ending, the next look gives its last words.
        raise UnavailableError(f"{path} gave no answer: {error}") from None
    if reply.status != HTTPStatus.OK:
        failure = UnavailableError if reply.status == HTTPStatus.SERVICE_UNAVAILABLE else UserError
        raise failure(f"{path} gave {reply.status}: {reply.data[:200]!r}")
    return reply


class Probe:
    def __init__(self):
        self.audits = 0
        self.mismatches = []
        self._counters = {}  # By leader, as each counts from zero.
        self._reloads = Counter({"queue files applied": 0, "queue files refused": 0})
        self._checksum, self._is_refused = None, False
        self._reused_until_s = 0

    @property
    def counts(self):
        totals = self._reloads.copy()
        for counters in self._counters.values():
            totals.update(counters)
        return totals

    def look(self, leader):
        self._audit(leader)
        families = text_string_to_metric_families(get(leader, "/metrics").data.decode())
        samples = [sample for family in families for sample in family.samples]
        self._counters[leader] = {label: _total(samples, name, labels) for label, name, labels in _COUNTERS}
        checksum = get(leader, "/ws/v1/config").json()["Checksum"]
        self._reloads["queue files applied"] += self._checksum not in {None, checksum}
        self._checksum = checksum

    def filling(self, leader):
        """How full each history is, from 0 to 1."""
        feed = {topic: get(leader, f"/api/v1/dashboard/events?topic={topic}").json()["total"] for topic in TOPICS}
        shares = {f"dashboard's {topic}": total / FEED_MAX for topic, total in feed.items()}
        counters = self._counters[leader]
        return shares | {f"list of {name}": min(counters[name] / HISTORY_MAX, 1) for name in (COMPLETED, REJECTED)}

    def _audit(self, leader):
        asked_s = time.monotonic()
        checks = get(leader, "/ws/v1/scheduler/healthcheck").json()["HealthChecks"]
        answered_s = time.monotonic()
        if asked_s > self._reused_until_s:  # Otherwise the answer may be that of an audit which is counted already.
            self.audits += 1
        reuse_s = min(health.REUSE_FACTOR * (answered_s - asked_s), health.REUSE_MAX_S)
        self._reused_until_s = max(self._reused_until_s, answered_s + reuse_s)
        failed = {check["Name"]: check["DiagnosisMessage"] for check in checks if not check["Succeeded"]}
        is_refused = failed.pop("Configuration", None) is not None
        self._reloads["queue files refused"] += is_refused and not self._is_refused
        self._is_refused = is_refused
        failed.pop("Job history", None)  # Its database crashes on purpose. It must pass again at the end.
        self.mismatches += failed.values()


def _total(samples, name, labels):
    named = [sample for sample in samples if sample.name == name]
    if not named:
        raise UnavailableError(f"the leader has no metric {name}")
    return int(sum(sample.value for sample in named if labels.items() <= sample.labels.items()))
