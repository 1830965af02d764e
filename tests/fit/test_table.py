"""No column of the node table comes to disagree with the nodes, however they change and however seldom it is read."""

from collections import Counter
from random import Random

import pytest

from moorage.fit import layout
from moorage.fit.node_counts import NodeCounts
from moorage.fit.node_policy import FAIR, NodePolicy
from moorage.fit.peers import domains
from moorage.fit.rule import ALL
from moorage.fit.table import Host, NodeTable
from moorage.model.kinds import NODE
from moorage.model.resources import CPU, MEMORY, PODS, resources
from tests import manifests
from tests.manifests import HOSTNAME, ZONE

NAMES = [f"n{number}" for number in range(12)]
GPU = "example.com/gpu"
REQUESTS = resources({CPU: 1000, PODS: 1}), resources({MEMORY: 2**30, GPU: 1, PODS: 1})


def random_node(chance, name):
    labels = {key: chance.choice("abc") for key in (ZONE, "rare") if chance.random() < (0.8 if key == ZONE else 0.1)}
    taints = [{"key": key, "effect": "NoSchedule"} for key in "xy" if chance.random() < 0.2]
    extra = {GPU: chance.randint(1, 2)} if chance.random() < 0.15 else {}
    return NODE.convert(manifests.node(name, chance.randint(1, 4), labels=labels, resources=extra, taints=taints))


class Scene:
    """A table, beside plain records of what it has been told."""

    def __init__(self, seed):
        self.chance, self.table = Random(seed), NodeTable()
        self.counts, self.presence = NodeCounts(self.table), domains.Presence(self.table)
        self.by_name, self.pods, self.policy = {}, [], FAIR

    @property
    def nodes(self):
        return [self.by_name[name] for name in sorted(self.by_name)]

    def change(self):
        chance, name = self.chance, self.chance.choice(NAMES)
        match chance.choices(["node", "removal", "arrival", "departure", "policy"], [10, 6, 8, 6, 1])[0]:
            case "node":
                self.by_name[name] = random_node(chance, name)
                self.table.set_node(name, self.by_name[name])
            case "removal":
                self.by_name.pop(name, None)
                self.table.set_node(name, None)
            case "arrival":
                self.pods.append((name, chance.choice(REQUESTS)))
                self._count(*self.pods[-1], 1)
            case "departure" if self.pods:
                self._count(*self.pods.pop(chance.randrange(len(self.pods))), -1)
            case "policy":
                self.policy = NodePolicy(chance.random() < 0.5, {CPU: 1, GPU: chance.randint(1, 3)})
                self.table.set_policy(self.policy)

    def host(self, node):
        host = Host(node.name, gauge=self.policy.gauge(node.allocatable))
        host.allocatable.add(node.allocatable)
        for name, request in self.pods:
            if name == node.name:
                host.used.add(request)
        return host

    def _count(self, name, request, sign):
        self.table.book(name, request, sign)
        self.counts.add(name, sign)
        self.presence.add(name, sign)


def check_rows(scene):
    table, names = scene.table, sorted(scene.by_name)
    assert table.nodes == scene.nodes
    assert [table.row_of(name) for name in NAMES] == [names.index(name) if name in names else None for name in NAMES]
    assert table.scores.tolist() == [scene.host(node).score() for node in scene.nodes]


def check_resources(scene):
    resource = scene.chance.choice([CPU, MEMORY, PODS, GPU])
    assert scene.table.free(resource).tolist() == [scene.host(node).free(resource) for node in scene.nodes]
    assert scene.table.allocatable(resource).tolist() == [node.allocatable[resource] for node in scene.nodes]


def check_codes(scene):
    key = scene.chance.choice([HOSTNAME, ZONE, "rare"])
    for coded, values in (
        (scene.table.label(key), [node.labels.get(key) for node in scene.nodes]),
        (scene.table.coded("taints", lambda node: node.taints), [node.taints for node in scene.nodes]),
    ):
        assert list(coded.codes.items()) == [(value, code) for code, value in enumerate(dict.fromkeys(values))]
        assert coded.column.tolist() == [coded.codes[value] for value in values]


def check_counts(scene):
    counts = Counter(name for name, _ in scene.pods)
    assert scene.counts.column.tolist() == [counts[node.name] for node in scene.nodes]


def check_domains(scene):
    zones = {node.name: node.labels.get(ZONE) for node in scene.nodes}
    counts = Counter(zone for name, _ in scene.pods if (zone := zones.get(name)))
    by_zone = scene.presence.by(ZONE)
    assert (by_zone.around(ALL).tolist(), by_zone.total) == ([counts[each] for each in zones.values()], counts.total())


@pytest.mark.parametrize("seed", range(30))
def test_every_column_equals_one_made_from_scratch(seed, monkeypatch):
    monkeypatch.setattr(domains, "_QUICK_TO_RECOUNT", 4)
    scene = Scene(seed)
    chance = scene.chance
    # Some columns are read every time, and some fall further behind than the layout remembers.
    checks = check_rows, check_resources, check_codes, check_counts, check_domains
    odds = {check: chance.choice([1, 0.2, 0.5 / layout.MOVES_MAX]) for check in checks}
    for step in reversed(range(400)):
        for _ in range(chance.choice([1, 1, 1, 2, 20])):
            scene.change()
        scene.table.refresh()
        for check in checks:
            if not step or chance.random() < odds[check]:
                check(scene)


def test_a_change_to_one_node_reads_no_other():
    table, chance, read = NodeTable(), Random(0), []
    for name in NAMES:
        table.set_node(name, random_node(chance, name))

    def nodes_read():
        read.clear()
        table.refresh()
        table.coded("names", lambda node: read.append(node.name))
        return read

    assert nodes_read() == sorted(NAMES)
    table.set_node("n1", None)
    table.set_node("n5", random_node(chance, "n5"))
    table.set_node("a", random_node(chance, "a"))
    assert nodes_read() == ["a", "n5"]
