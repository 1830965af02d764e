"""Random gangs on clusters that are small enough for brute force, and nearly too small for the gang."""

from tests.gang_manifests import group_pods, pod_group
from tests.manifests import HOSTNAME, REQUIRED, ZONE, container, node, pod

RACK = "example.com/rack"
GPU = "example.com/gpu"


def small_case(chance, names, nodes_max=4, members_max=5):
    """The nodes with the pods that run on them, and a PodGroup called `job` with its pods.

    `names` only decides what nodes and members are called.
    """
    node_names = [f"n{number}" for number in names.sample(range(10), nodes_max)][: chance.randint(2, nodes_max)]
    setting = [each for name in node_names for each in _node(chance, name)]
    count, common = chance.randint(2, members_max), _rules(chance)
    kinds = [_kind(chance, role) | (common if chance.random() < 0.7 else _rules(chance)) for role in "abc"]
    members = []
    for number in names.sample(range(10), members_max)[:count]:
        members += group_pods("job", 1, volcano=True, **chance.choice(kinds))
        members[-1]["metadata"]["name"] = f"job-{number}"
    spec = {"minTaskMember": {members[0]["metadata"]["labels"]["role"]: 1}} if chance.random() < 0.2 else {}
    return setting, [pod_group("job", max(count - (chance.random() < 0.2), 2), volcano=True, **spec), *members]


def _node(chance, name):
    labels = {key: chance.choice("xy") for key in (ZONE, RACK) if chance.random() < 0.95}
    yield node(name, cpu=chance.choice([4, 6, 6, 7, 9]), resources={GPU: chance.choice([0, 2])}, labels=labels)
    if chance.random() < 0.3:
        labels = chance.choice([{}, {}, {"role": "a"}, {"job": "job"}])
        yield pod(f"old-{name}", cpu=chance.randint(1, 3), labels=labels, nodeName=name, schedulerName="other")


def _kind(chance, role):
    requests = {"cpu": chance.randint(1, 5), **({GPU: 1} if chance.random() < 0.2 else {})}
    ports = [{"hostPort": 80}] if chance.random() < 0.15 else []
    kind = {"role": role, "labels": {"job": "job", "role": role}}
    kind["containers"] = [container(requests=requests, ports=ports)]
    return kind | ({"nodeSelector": {ZONE: chance.choice("xy")}} if chance.random() < 0.15 else {})


def _rules(chance):
    def terms():
        return [
            {
                "topologyKey": key,
                "labelSelector": {"matchLabels": chance.choice([{"job": "job"}] * 2 + [{"role": "a"}])},
            }
            for key in chance.sample([ZONE, RACK, HOSTNAME], chance.choice([1, 1, 1, 2]))
        ]

    kinds = [kind for kind, share in (("podAffinity", 0.35), ("podAntiAffinity", 0.2)) if chance.random() < share]
    spread = terms() if chance.random() < 0.25 else []
    return {
        "affinity": {kind: {REQUIRED: terms()} for kind in kinds},
        "topologySpreadConstraints": [each | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"} for each in spread],
    }
