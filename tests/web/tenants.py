"""Two tenants in each other's way, and a stand-in for Kubernetes' verdicts. All that is blue's has "blue" in its name.

What a real API server says of tokens and tickets is tested in `tests/cluster/test_readers.py`.
"""

import asyncio
from contextlib import asynccontextmanager

from moorage.kube.reviews import UnauthenticatedError
from moorage.model.kinds import POD
from moorage.web.access.gate import GATE
from moorage.web.access.verdicts import Verdicts
from tests.engine.staging import LINGER, impatient, only_on, owed
from tests.gang_manifests import group_pods, pod_group
from tests.manifests import config_map, namespace, node, pod
from tests.queue_files import identity, queue

STRANGER = {"Host": "scheduler.example"}
RED = STRANGER | {"Authorization": "Bearer red"}
OPERATOR = STRANGER | {"Authorization": "Bearer operator"}


class Rights:
    """By token, the namespaces in which it may list pods. The empty name stands for all."""

    def __init__(self, **granted):
        self.granted, self.asked, self.now_s = granted, [], 0.0

    def verdicts(self, namespaces):
        return Verdicts(self, lambda: namespaces, lambda: self.now_s)

    def guard(self, app, engine):
        app[GATE].verdicts = self.verdicts(engine.applications.namespaces)
        return self

    @asynccontextmanager
    async def about(self, token):
        async def may_list_pods(where):
            self.asked.append((token.text, where))
            await asyncio.sleep(0)
            if token.text not in self.granted:
                raise UnauthenticatedError("Kubernetes does not accept the token.")
            return where in self.granted[token.text]

        yield may_list_pods


def work(team, name, queue_name, on, cpu=1, app=None, **options):
    who = identity(f"root.{queue_name}", f"{team}-user", [f"{team}-group"])
    where = only_on(on)
    return pod(f"{team}-{name}", cpu, app=app or f"{team}-{name}", namespace=team, annotations=who, **where, **options)


def gang(team, on):
    name = f"{team}-gang"
    return pod_group(name, 2, namespace=team), *group_pods(name, 2, "root.plain", cpu=2, namespace=team, **only_on(on))


def stage(site):
    """Each node has one way in which the engine's words about red's pod name blue's."""
    limits = [
        {"limit": "one", "users": ["blue-user", "blue-idler"], "maxresources": {"vcore": 99}},
        {"limit": "all", "groups": ["blue-group"], "maxresources": {"vcore": 99}},
    ]
    planned = [queue(name, properties={"moorage.backfill": "arrival"}) for name in ("planned", "timed")]
    rules = [{"name": "provided", "filter": {"type": "deny", "users": ["blue-banned"]}}]
    queues = impatient(owed("owed", 8), queue("plain", limits=limits, adminacl="blue-boss"), *planned, rules=rules)
    nodes = ("reserved", "gangs", "planned", "timed", "taken", "lost", "roomy")
    site.create(
        config_map("yunikorn-configs", {"queues.yaml": queues, "moorage.preferences.enabled": "blue-typo"}),
        *map(namespace, ("red", "blue")),
        *(node(name, 99 if name == "roomy" else 4) for name in nodes),
    )
    steady = {"priority": 9}
    site.create(
        work("blue", "sitter", "plain", "reserved", 2, **steady),
        work("blue", "squatter", "plain", "gangs", 2, **steady),
        work("blue", "old", "planned", "planned", 2, activeDeadlineSeconds=1000, **steady),
        work("blue", "timed", "timed", "timed", 4, activeDeadlineSeconds=1000, **steady),
        work("blue", "victim", "plain", "taken", 4, labels=LINGER),
        work("red", "victim", "plain", "lost", 4, labels=LINGER),
        work("blue", "namesake", "plain", "roomy", app="etl"),
        work("blue", "done", "plain", "roomy"),
        work("blue", "foreign", "plain", "roomy", schedulerName="another", nodeName="roomy"),
        work("blue", "rejected", "nowhere", "roomy"),
    )
    site.delete(POD, "blue/blue-done")
    site.create(
        work("blue", "large", "plain", "reserved", 4),
        *gang("blue", "gangs"),
        work("blue", "first", "planned", "planned", 4),
        work("red", "first", "timed", "timed", 4),
        work("red", "claimant", "owed", "taken", 4),
        work("blue", "claimant", "owed", "lost", 4),
        work("red", "namesake", "plain", "roomy", app="etl"),
    )
    site.world.run(5)
    site.create(
        work("red", "small", "plain", "reserved"),
        *gang("red", "gangs"),
        work("red", "bystander", "plain", "gangs"),
        work("red", "second", "planned", "planned"),
    )
    site.world.run(60)
