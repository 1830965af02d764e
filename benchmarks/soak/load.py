"""Submits jobs, and clears each away when it is over."""

import math
import time
from collections import Counter
from dataclasses import dataclass
from http import HTTPStatus
from itertools import count

from benchmarks.soak.jobs import STREAMS, Job, Stream
from moorage.sandbox.client import ApiError
from moorage.sandbox.pods import has_ended

JOBS_PER_S = sum(stream.per_s for stream in STREAMS)


@dataclass
class _Submitted:
    job: Job
    stream: Stream
    uids: list
    at_s: float


class Load:
    def __init__(self, api, witness, daemon_set, chance):
        self._api, self._witness, self._chance = api, witness, chance
        self._daemon_set = {key: daemon_set[key] for key in ("apiVersion", "kind")} | {
            "name": daemon_set["metadata"]["name"],
            "uid": daemon_set["metadata"]["uid"],
            "controller": True,
        }
        self._alive = {}
        self._numbers = count()

    def submit(self):
        [stream] = self._chance.choices(STREAMS, [each.per_s for each in STREAMS])
        name = f"{stream.make.__name__.replace('_', '-')}-{next(self._numbers)}"
        job = stream.make(name, self._chance)  # Drawn even if it is dropped, so that a seed gives one series.
        if Counter(each.stream for each in list(self._alive.values()))[stream] >= stream.alive_max:
            return
        uids = []
        for manifest in job.manifests:
            if "ownerReferences" in manifest["metadata"]:
                manifest["metadata"]["ownerReferences"] = [self._daemon_set]
            created = self._api.create(manifest)
            if manifest["kind"] == "Pod":
                uids.append(created["metadata"]["uid"])
        self._alive[name] = _Submitted(job, stream, uids, time.monotonic())

    def clear_finished(self):
        for name, submitted in list(self._alive.items()):
            if self._is_over(submitted):
                self._clear(name)

    def clear_all(self):
        for name in list(self._alive):
            self._clear(name)

    def unfinished(self):
        """The jobs that have to run, and have yet to."""
        return [name for name, each in list(self._alive.items()) if each.job.patience_s == math.inf]

    def _is_over(self, submitted):
        if time.monotonic() > submitted.at_s + submitted.job.patience_s:
            return True
        if not self._witness.has_seen(submitted.uids):
            return False
        pods = [self._witness.pods.get(uid) for uid in submitted.uids]
        if submitted.job.is_gang and any(pod is None or pod["status"]["phase"] == "Failed" for pod in pods):
            return True
        return all(pod is None or has_ended(pod) for pod in pods)

    def _clear(self, name):
        for manifest in self._alive.pop(name).job.manifests:
            group = manifest["apiVersion"].rpartition("/")[0]
            delete(self._api, f"{manifest['kind']}.{group}".rstrip("."), manifest["metadata"]["name"])


def delete(api, kind, name):
    try:
        api.delete(kind, name)
    except ApiError as error:
        if error.status != HTTPStatus.NOT_FOUND:
            raise
