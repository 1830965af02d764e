"""Random objects, drawn from few enough values that they often collide."""

from tests import manifests
from tests.manifests import HOSTNAME, ZONE
from tests.simulation import queue_documents

NODE_NAMES = [f"n{number}" for number in range(5)]
ZONES = ["a", "b"]
ROLES = ["web", "cache", "db"]
NAMESPACES = ["default", "default", "other"]
GPU, DRIVER = "example.com/gpu", "csi.example.com"
TAINT = {"key": "dedicated", "value": "ml", "effect": "NoSchedule"}


def node(chance, name):
    labels = {"rank": str(chance.randint(1, 3))} | ({ZONE: chance.choice(ZONES)} if chance.random() < 0.9 else {})
    return manifests.node(
        name,
        cpu=chance.choice([2, 4, 8]),
        pods=chance.choice([4, 110]),
        resources={GPU: chance.choice([0, 0, 2])},
        labels=labels,
        taints=[TAINT] if chance.random() < 0.2 else [],
        unschedulable=chance.random() < 0.1,
    )


def pod(chance, name):
    namespace = chance.choice(NAMESPACES)
    spec = {"priority": chance.choice([0, 0, 0, 5]), "tolerations": [TAINT] if chance.random() < 0.4 else []}
    requests = {"cpu": chance.choice([1, 1, 2, 3]), GPU: 1 if chance.random() < 0.1 else None}
    ports = [_port(chance)] if chance.random() < 0.12 else []
    for likelihood, feature in _FEATURES:
        if chance.random() < likelihood:
            spec |= feature(chance)
    claims = chance.sample(CLAIM_NAMES, chance.choice([1, 1, 2])) if chance.random() < 0.35 else ()
    manifest = manifests.pod(
        name,
        app=chance.choice(["app0", "app1", "app2", "app3", None]),
        namespace="default" if claims else namespace,
        annotations=queue_documents.submitter(chance),
        labels={"role": chance.choice(ROLES)},
        claims=claims,
        containers=[manifests.container(requests=requests, ports=ports)],
        **spec,
    )
    return manifests.replica(manifest) if chance.random() < 0.2 else manifest


def _port(chance):
    return {"hostPort": 80, "protocol": chance.choice(["TCP", "UDP"]), "hostIP": chance.choice(["", "10.0.0.1"])}


def _node_affinity(chance):
    expression = chance.choice(
        [
            {"key": ZONE, "operator": chance.choice(["In", "NotIn"]), "values": [chance.choice(ZONES)]},
            {"key": ZONE, "operator": chance.choice(["Exists", "DoesNotExist"])},
            {"key": "rank", "operator": chance.choice(["Gt", "Lt"]), "values": ["2"]},
        ]
    )
    by_name = {
        "key": "metadata.name",
        "operator": chance.choice(["In", "NotIn"]),
        "values": [chance.choice(NODE_NAMES)],
    }
    terms = chance.sample([{"matchExpressions": [expression]}, {"matchFields": [by_name]}, {}], chance.randint(1, 2))
    return {"affinity": {"nodeAffinity": {manifests.REQUIRED: {"nodeSelectorTerms": terms}}}}


def _pod_selector(chance):
    role = chance.choice(ROLES)
    by_expression = {"key": "role", "operator": chance.choice(["In", "NotIn"]), "values": chance.sample(ROLES, 2)}
    return chance.choice([{"matchLabels": {"role": role}}] * 6 + [{"matchExpressions": [by_expression]}, {}, None])


def _pod_term(chance):
    scope = chance.choice([{}, {}, {"namespaces": ["other"]}, {"namespaceSelector": {"matchLabels": {"tier": "a"}}}])
    return {"topologyKey": chance.choice([HOSTNAME, ZONE]), "labelSelector": _pod_selector(chance), **scope}


def _pod_affinity(chance):
    kind = chance.choice(["podAffinity", "podAntiAffinity", "podAntiAffinity"])
    terms = [_pod_term(chance) for _ in range(chance.choice([1, 1, 2]))]
    wishes = [{"weight": chance.randint(1, 2), "podAffinityTerm": term} for term in terms]
    return {"affinity": {kind: {manifests.REQUIRED: terms} if chance.random() < 0.8 else {manifests.PREFERRED: wishes}}}


def _spread(chance):
    constraints = [
        {
            "topologyKey": key,
            "maxSkew": chance.choice([1, 1, 2]),
            "minDomains": chance.choice([1, 1, 3]),
            "labelSelector": _pod_selector(chance),
            "whenUnsatisfiable": chance.choice(["DoNotSchedule"] * 4 + ["ScheduleAnyway"]),
            "nodeAffinityPolicy": chance.choice(["Honor", "Ignore"]),
            "nodeTaintsPolicy": chance.choice(["Honor", "Ignore"]),
        }
        for key in chance.sample([HOSTNAME, ZONE], chance.choice([1, 1, 2]))
    ]
    return {"topologySpreadConstraints": constraints}


def namespace(chance, name):
    return manifests.namespace(
        name, labels={"tier": chance.choice("ab")}, annotations=queue_documents.namespace_annotations(chance)
    )


_FEATURES = [
    (0.2, _pod_affinity),
    (0.15, _spread),
    (0.12, lambda chance: {"nodeSelector": {ZONE: chance.choice(ZONES)}}),
    (0.12, _node_affinity),
    (0.05, lambda chance: {"schedulingGates": [{"name": "gate"}]}),
    (0.05, lambda chance: {"volumes": [{"gcePersistentDisk": {"pdName": "d", "readOnly": chance.random() < 0.5}}]}),
]

CLAIM_NAMES = [f"c{number}" for number in range(7)]


def storage_classes(chance):
    allowed = [{"matchLabelExpressions": [{"key": ZONE, "values": chance.sample(ZONES, chance.randint(1, 2))}]}]
    topologies = allowed if chance.random() < 0.3 else []
    return [
        manifests.storage_class("local"),
        manifests.storage_class("dynamic", provisioner=DRIVER, allowedTopologies=topologies),
        manifests.csi_driver(
            DRIVER, reports_capacity=(draw := chance.random()) < 0.3, preventPodSchedulingIfMissing=draw > 0.9
        ),
    ]


def claim(chance, name):
    modes = ["ReadWriteOncePod"] if chance.random() < 0.15 else ["ReadWriteOnce"]
    storage_class = chance.choice(["local", "dynamic"])
    return manifests.claim(name, chance.choice(["1Gi", "2Gi"]), storage_class=storage_class, accessModes=modes)


def volume(chance, name):
    reach = chance.choice([(HOSTNAME, chance.choice(NODE_NAMES)), (ZONE, chance.choice(ZONES)), None])
    return manifests.volume(
        name,
        chance.choice(["1Gi", "2Gi", "3Gi"]),
        storage_class=chance.choice(["local", "local", "dynamic"]),
        accessModes=["ReadWriteOnce", "ReadWriteOncePod"],
        csi={"driver": DRIVER, "volumeHandle": name},
        nodeAffinity={"required": reach and manifests.node_selector(*reach)},
    )


def capacity(chance, name):
    return manifests.storage_capacity(name, "dynamic", chance.choice(["1Gi", "9Gi"]), {ZONE: chance.choice(ZONES)})


def csi_node(chance, name):
    return manifests.csi_node(name, {DRIVER: chance.randint(1, 3)})
