"""What administrators and a bad network do meanwhile. Each class does one thing at a step, and can be calmed."""

import json
import time
from collections import Counter
from itertools import count

import psycopg

from benchmarks.soak.stage import CONFIG_MAP, LASTING_NODES, PASSING_NODES, ZONES, queue_file, zoned_node
from moorage.config.settings import ORDERS_NAME
from moorage.history.tables import JOBS
from moorage.model.meta import timestamp
from tests.cluster.proxy import BINDING
from tests.postgres import Postgres
from tests.topology_manifests import RACK

WRITES = "create|patch|delete pods|pods/binding|pods/status|events|persistentvolumes|persistentvolumeclaims"
WATCHED = ("pods", "pods", "nodes", "persistentvolumes", "persistentvolumeclaims", "configmaps", "podgroups")
BAD_QUEUE_FILES = ("partitions: [", "partitions: [{name: default, queues: [{name: root, maxaplications: 1}]}]")


class Nodes:
    def __init__(self, api, chance):
        self.counts = Counter()
        self._api, self._chance = api, chance
        self._names = (f"{ZONES[number % len(ZONES)]}-passing-{number}" for number in count())
        self._passing = [next(self._names) for _ in range(PASSING_NODES)]
        self._cordoned = self._deleted = None
        api.create_all(map(zoned_node, self._passing))

    def step(self):
        self.calm()
        if self._chance.random() < 0.5:
            self._cordoned = self._chance.choice([*LASTING_NODES, *self._passing])
            self._api.patch("Node", self._cordoned, {"spec": {"unschedulable": True}})
            self.counts["nodes cordoned"] += 1
        else:
            self._deleted = self._passing.pop(0)
            self._api.delete("Node", self._deleted)
            self.counts["nodes deleted"] += 1

    def calm(self):
        if self._cordoned:
            self._api.patch("Node", self._cordoned, {"spec": {"unschedulable": None}})
        if self._deleted:
            self._passing.append(self._deleted if self._chance.random() < 0.3 else next(self._names))
            self._api.create(zoned_node(self._passing[-1]))
        self._cordoned = self._deleted = None


class Reloads:
    def __init__(self, api, chance):
        self._api, self._chance = api, chance
        self._steps = count(1)

    def step(self):
        self._write(queue_file(self._chance) if next(self._steps) % 4 else self._chance.choice(BAD_QUEUE_FILES))

    def calm(self):
        self._write(queue_file(self._chance))

    def _write(self, text):
        self._api.patch("ConfigMap", CONFIG_MAP, {"data": {"queues.yaml": text}}, "yunikorn")


class Orders:
    """One order at a time."""

    def __init__(self, api, witness, chance):
        self._api, self._witness, self._chance = api, witness, chance

    def step(self):
        pods = [each for each in list(self._witness.pods.values()) if "nodeName" not in each["spec"]]
        labels = self._chance.choice(pods)["metadata"].get("labels", {}) if pods else {}
        application, now_s = {"namespace": "default", "application": labels.get("applicationId", "none")}, time.time()
        span = {"from": timestamp(now_s), "until": timestamp(now_s + 60)}
        orders = (
            {"order": "hold", **application},
            {"order": "boost", **application},
            {"order": "move", **application, "queue": "root.owed"},
            {"order": "pause", "queue": "root.spare"},
            {"order": "reserve", "name": "repair", "nodes": f"{RACK}=rack-0", **span},
        )
        self._write(json.dumps(self._chance.choice(orders)))

    def calm(self):
        self._write(None)

    def _write(self, text):
        self._api.patch("ConfigMap", ORDERS_NAME, {"data": {"order": text}}, "yunikorn")


class Database:
    """The history's PostgreSQL, which crashes now and then."""

    def __init__(self, workspace):
        self.counts = Counter({"crashes of PostgreSQL": 0})
        self._server = Postgres(workspace)
        self.url = self._server.new_database()

    def step(self):
        self._server.stop()
        self._server.start()
        self.counts["crashes of PostgreSQL"] += 1

    def calm(self):
        with psycopg.connect(self.url) as connection:
            [self.counts["jobs in the history"]] = connection.execute(f"SELECT count(*) FROM {JOBS.name}").fetchone()


class Faults:
    """The Lease is spared, so that leaders change only when the soak means them to."""

    def __init__(self, proxy, chance):
        self._proxy, self._chance = proxy, chance
        self._staged = []
        self._lag = None

    @property
    def counts(self):
        """The requests that were caught."""
        hits = Counter()
        for name, fault in self._staged:
            hits[name] += fault.hits
        return hits

    def step(self):
        self.calm()
        self._chance.choice((self._spoil_requests, self._spoil_a_watch))()

    def calm(self):
        for _, fault in self._staged:
            fault.end()
        if self._lag:
            self._lag.end()

    def _spoil_requests(self):
        proxy, chance = self._proxy, self._chance
        times = chance.randint(3, 20)
        stagings = {
            "bindings refused": lambda: proxy.refuse(BINDING, chance.choice((403, 409, 500, 503)), times=times),
            "binding replies lost": lambda: proxy.lose_reply(BINDING, status=chance.choice((None, 504)), times=times),
            "other replies lost": lambda: proxy.lose_reply(WRITES, times=times, where=_is_no_binding),
            "writes throttled": lambda: proxy.refuse(WRITES, 429, retry_after_s=1, times=times),
        }
        name = chance.choice(list(stagings))
        self._staged.append((name, stagings[name]()))

    def _spoil_a_watch(self):
        resource, way = self._chance.choice(WATCHED), self._chance.choice(("cut", "expire", "lag"))
        if way == "cut":
            self._proxy.cut(resource)
        elif way == "expire":
            self._proxy.expire(resource, in_stream=self._chance.random() < 0.5)
        else:
            self._lag = self._proxy.lag(resource)


def _is_no_binding(call):
    return not call.matches(BINDING)
