"""The cluster that the soak starts from: its nodes, classes and queues."""

from moorage.config.settings import ORDERS_NAME
from moorage.model.kinds import POD_GROUPS
from moorage.sandbox.cluster import SCHEDULER_NAMESPACE
from moorage.sandbox.definitions import define_pod_groups
from moorage.sandbox.nodes import GPU
from tests.device_manifests import API, claim_spec, device_class, device_slice, share, shareable, wanted
from tests.gang_manifests import priority_class
from tests.manifests import ZONE, config_map, manifest, node, pod, storage_class
from tests.queue_files import document, queue
from tests.topology_manifests import RACK

CONTROLLERS = ("garbage-collector", "persistentvolume-binder", "resourceclaim")
ZONES = ("east", "west")
LASTING_NODES = tuple(f"{zone}-lasting-{number}" for zone in ZONES for number in range(4))  # Never deleted.
DEVICE_NODES = LASTING_NODES[::4]  # Beside their device plugin's GPUs, they have two that claims can share.
PASSING_NODES = 4
CLAIM_TEMPLATES = {"whole": wanted(), "share": share("6Gi")}
NODE_CPUS = 8
PRIORITIES = {"low": -10, "usual": 0, "high": 10}
CONFIG_MAP = "yunikorn-configs"
SETTINGS = {
    "event.ringBufferCapacity": "1000",
    "service.volumeBindTimeout": "5s",
    "moorage.topology.levels": f"{ZONE},{RACK}",
}


def set_up(plane, chance):
    """Returns the DaemonSet that owns the daemons' pods. No controller acts on it."""
    plane.api.create(SCHEDULER_NAMESPACE)
    define_pod_groups(plane.api, POD_GROUPS.values())
    plane.api.create_all(
        [
            *map(zoned_node, LASTING_NODES),
            *(priority_class(name, value) for name, value in PRIORITIES.items()),
            storage_class("local"),
            storage_class("dynamic", provisioner="csi.example.com"),
            device_class(),
            *(device_slice(name, shareable("gpu0"), shareable("gpu1")) for name in DEVICE_NODES),
            *(_claim_template(name, request) for name, request in CLAIM_TEMPLATES.items()),
            config_map(ORDERS_NAME, {}),
            config_map(CONFIG_MAP, SETTINGS | {"queues.yaml": queue_file(chance)}),
        ]
    )
    plane.start_controllers(CONTROLLERS, volume_resync_s=5)
    labels = {"daemon": "agent"}
    spec = {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod("")["spec"]}}
    return plane.api.create(manifest("apps/v1", "DaemonSet", "agent", spec=spec))


def _claim_template(name, request):
    return manifest(API, "ResourceClaimTemplate", name, namespace="default", spec={"spec": claim_spec(request)})


def zone_of(node_name):
    return node_name.partition("-")[0]


def zoned_node(name):
    return node(name, NODE_CPUS, resources={GPU: 2}, labels={ZONE: zone_of(name), RACK: f"rack-{int(name[-1]) % 2}"})


def queue_file(chance):
    """Each draw has other limits, all of which leave room for the largest job that is sent there."""
    each_user = {"limit": "each", "users": ["*"], "maxresources": {"vcore": chance.randint(2, 4)}}
    backfill = {"moorage.backfill": chance.choice(("arrival", "shortest", "learned"))}
    fair_share = {"moorage.fairshare.halflife": "2s"}  # So short that a user's past is forgotten within a minute.
    budget = {"moorage.budget": f"cpu={chance.choice((0, 1000))}h", "moorage.budget.spent": "last"}
    yielding = {"moorage.preemption.priority": "true", "moorage.defragmentation": "true", "preemption.delay": "2s"}
    return document(
        queue("users", parent=True, childtemplate={"resources": {"max": {"vcore": 2}}}, properties=fair_share),
        queue(
            "shared",
            guaranteed={"vcore": 12},
            maxapplications=chance.randint(40, 80),
            limits=[each_user],
            properties=fair_share,
        ),
        queue("owed", guaranteed={"vcore": chance.randint(16, 24)}, properties={"preemption.delay": "500ms"}),
        queue("spare", maximum={"vcore": chance.randint(20, 80)}, properties={"quota.preemption.delay": "2s"}),
        queue("gangs", guaranteed={"vcore": 12}, properties={"preemption.delay": "5s"}),
        queue("timed", maximum={GPU: chance.randint(8, 11)}, properties=backfill),
        queue("devices", properties=yielding),
        queue("budgeted", properties=budget),
        *([queue("seasonal")] if chance.random() < 0.5 else []),
        rules=[{"name": "provided", "create": True}],
        preemption={"quotapreemptionenabled": True},
        nodesortpolicy={"type": chance.choice(("fair", "binpacking"))},
    )
