"""Random queue documents over a few names, so that a reload turns one into another."""

import json

from tests.device_manifests import DEVICES
from tests.queue_files import document, identity, queue

USERS, GROUPS = ["ada", "bo"], ["dev", "ops"]
REQUESTED = ["root.a", "root.a", "root.b.x", "root.b.y", "root.b", "root.made.here", ""]
LEAVES = ["root.a", "root.b.x", "root.b.y"]


def submitter(chance, queues=REQUESTED):
    return identity(chance.choice(queues), chance.choice(USERS), chance.sample(GROUPS, chance.randint(0, 2)))


def queue_document(chance):
    if chance.random() < 0.1:
        return "partitions: [broken"
    leaves = [_queue(chance, name) for name in chance.sample(["x", "y"], chance.randint(0, 2))]
    parent = queue(
        "b", *leaves, maximum={"vcore": 8} if chance.random() < 0.5 else None, properties=_properties(chance)
    )
    rules = [{"name": "provided", "create": chance.random() < 0.5}]
    if chance.random() < 0.85:
        rules.append({"name": "tag", "value": "namespace", "create": True})
    return document(
        *chance.sample([_queue(chance, "a"), parent], chance.choice([1, 2, 2, 2])),
        rules=rules,
        root={"submitacl": "*", "properties": _properties(chance)},
        nodesortpolicy={"type": chance.choice(["fair", "binpacking"])},
        usergroupresolver={"type": chance.choice(["", "os"])},
    )


def contested_document(chance):
    """Guarantees that are worth having on a small cluster, few limits, and short delays."""
    leaves = [_contender(chance, name, [None, 2, 3, 3], [None] * 5 + [3, 5]) for name in "xy"]
    parent = _contender(chance, "b", [None, 6, 8], [None, None, 8], *leaves)
    first = _contender(chance, "a", [None, 2, 4, 6, 6], [None, None, None, 6])
    if "resources" not in first and chance.random() < 0.7:
        first["resources"] = {"guaranteed": {"vcore": chance.choice([1, 4]), "example.com/gpu": 1}}
    return document(
        first,
        parent,
        rules=[{"name": "provided", "create": True}, {"name": "tag", "value": "namespace", "create": True}],
        preemption={"enabled": chance.random() < 0.95, "quotapreemptionenabled": chance.random() < 0.5},
    )


def _contender(chance, name, guarantees, maxima, *children):
    guaranteed, maximum = chance.choice(guarantees), chance.choice(maxima)
    rare = {
        "preemption.policy": chance.choice(["fence", "disabled"]),
        "priority.policy": "fence",
        "priority.offset": chance.choice(["3", "-3"]),
    }
    properties = {key: value for key, value in rare.items() if chance.random() < 0.15}
    properties |= {"preemption.delay": chance.choice(["1s", "1s", "5s"])}
    properties |= {"quota.preemption.delay": chance.choice(["2s", "10s"])} if maximum else {}
    return queue(
        name,
        *children,
        guaranteed=guaranteed and {"vcore": guaranteed},
        maximum=maximum and {"vcore": maximum},
        properties=properties,
    )


def namespace_annotations(chance):
    quota = {"quota": json.dumps({"cpu": chance.choice([*"23456", "lots"])}), "maxApps": "1"}
    return {f"yunikorn.apache.org/namespace.{key}": quota[key] for key in quota if chance.random() < 0.25}


def _queue(chance, name):
    limits = [
        {"users": [chance.choice([*USERS, "*"])], "maxresources": {"vcore": 2}},
        {"groups": [chance.choice(GROUPS)], "maxapplications": 1},
    ]
    return queue(
        name,
        maximum=chance.choice([None, {"vcore": 3}, {"vcore": 6, "pods": 3}, {DEVICES: 2}, {DEVICES: 0}]),
        guaranteed=chance.choice([None, {"vcore": 2}]),
        maxapplications=chance.choice([0, 0, 1, 2]),
        limits=[limit for limit in limits if chance.random() < 0.3],
        properties=_properties(chance),
    )


def _properties(chance):
    options = {
        "application.sort.policy": "fair",
        "application.sort.priority": "disabled",
        "priority.policy": "fence",
        "priority.offset": "3",
    }
    return {key: value for key, value in options.items() if chance.random() < 0.25}
