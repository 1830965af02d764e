"""The chart on a real API server: installed, run with its own arguments and accounts, upgraded and removed."""

import signal
import subprocess

import pytest
import yaml

from moorage.admission import guard
from moorage.engine.usage.record import unpack_day
from moorage.engine.view import Past
from moorage.model.kinds import CONFIG_MAP, POD_GROUPS
from moorage.model.pod import YUNIKORN
from moorage.model.pod_groups import Dialect
from moorage.sandbox.client import ApiError
from moorage.sandbox.definitions import define_pod_groups
from moorage.simulator.inputs.inventory import RECORD_NAMES
from tests.cluster.releases import DEVICES, POLICIES
from tests.cluster.waiting import eventually, stays
from tests.deploy.helm import CHART, CHECKOUT, IMAGE, HelmError
from tests.deploy.predecessor import write_chart
from tests.deploy.release import ADMISSION, SCHEDULER, Release, denials
from tests.device_manifests import device_claim, device_class, gpus, user_of
from tests.gang_manifests import gang_job, group_pods, pod_group
from tests.manifests import claim, local_volume, manifest, namespace, node, pod, storage_class
from tests.queue_files import document, identity, queue

COSCHEDULING = POD_GROUPS[Dialect.COSCHEDULING]
OWED = queue("owed", guaranteed={"vcore": 1}, properties={"preemption.delay": "1ms"})
QUEUES = document(queue("default"), queue("spare"), OWED)
WEBHOOKS = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration", guard.POLICY, guard.BINDING)
LOCAL_KINDS = "Deployment Service ServiceAccount Role RoleBinding ConfigMap Secret Lease PodDisruptionBudget"
GLOBAL_KINDS = "ClusterRole ClusterRoleBinding FlowSchema"
FIRST_RELEASE = "c5e93f0"

pytestmark = pytest.mark.filterwarnings("ignore::urllib3.exceptions.InsecureRequestWarning")  # The webhook's probe.


@pytest.fixture
def release(cluster):
    with Release(cluster.plane, cluster.workspace) as release:
        yield release


def served(kinds):
    return [kind for kind in kinds if POLICIES.is_served or kind not in (guard.POLICY, guard.BINDING)]


def inventory(api):
    kinds = (*LOCAL_KINDS.split(), *GLOBAL_KINDS.split(), *served(WEBHOOKS))
    found = {(kind, each["metadata"]["name"]) for kind in kinds for each in api.items(kind, "yunikorn")}
    return {(kind, name) for kind, name in found if not name.startswith("sh.helm.release.")}


def queues_on_record(api):
    stored = {each["metadata"]["name"]: CONFIG_MAP.convert(each) for each in api.items("ConfigMap", "yunikorn")}
    days = (past.checkpoint.rows, *map(unpack_day, past.archived_days.values())) if (past := Past.read(stored)) else ()
    return {account.queue for rows in days for account in rows}


def rehearse(api, made):
    """What admission makes of a pod."""
    return api.request("POST", api.path("Pod", namespace=made["metadata"]["namespace"]), made, dryRun="All")


def mixed_work(suffix):
    """A volume, a device and both kinds of gang. The pods name no scheduler, so the webhook has to route them."""
    here = {"nodeSelector": {"kubernetes.io/hostname": "roomy"}}
    disk, gpu, tasks, group = (f"{name}-{suffix}" for name in ("disk", "gpu", "tasks", "group"))
    others = [local_volume(disk, "roomy"), claim(disk), pod_group(group, 2)]
    pods = [
        pod(disk, claims=[disk], **here),
        *gang_job(tasks, 2, **here),
        *group_pods(group, 2, **here),
    ]
    if DEVICES.is_served:
        others.append(device_claim(gpu))
        pods.append(user_of(gpu, name=gpu, **here))
    for each in pods:
        del each["spec"]["schedulerName"]
    return others + pods, {each["metadata"]["name"]: "roomy" for each in pods}


def test_the_chart_runs_everything_through_a_failover_unrefused_and_leaves_only_the_usage(cluster, release):
    api = cluster.api
    define_pod_groups(api, [COSCHEDULING])
    cluster.create(node("roomy", cpu=32), node("tight", cpu=1), storage_class())
    if DEVICES.is_served:
        cluster.create(gpus("roomy", 2), device_class())
    before, denied = inventory(api), denials(cluster.plane)
    release.deploy({"yunikornDefaults": {"queues.yaml": QUEUES}})
    release.start(ADMISSION, SCHEDULER)
    eventually(lambda: rehearse(api, pod("probe", schedulerName=None))["spec"]["schedulerName"] == "yunikorn")

    work, expected = mixed_work("a")
    tight = {"nodeSelector": {"kubernetes.io/hostname": "tight"}}
    cluster.create(*work, pod("victim", app="borrower", annotations=identity("root.spare"), **tight))
    eventually(lambda: cluster.placements() == expected | {"victim": "tight"})
    assert f"{YUNIKORN}user.info" in cluster.pod("victim")["metadata"]["annotations"]
    eventually(lambda: api.get(COSCHEDULING.title, "group-a").get("status", {}).get("phase") == "Running")
    with pytest.raises(ApiError, match="denied the request"):
        cluster.configure({"queues.yaml": "partitions: ["})

    assert not POLICIES.is_served or api.get(guard.POLICY, guard.NAME)

    first = release.leader()
    work, more = mixed_work("b")
    cluster.create(*work, pod("preemptor", app="owner", annotations=identity("root.owed"), **tight))
    assert first.process.stop(signal.SIGTERM) == 0
    eventually(lambda: cluster.placements() == expected | more | {"preemptor": "tight"})
    eventually(lambda: cluster.events("preemptor", "Scheduled"))
    assert release.leader() != first
    stays(lambda: "preemptor" in cluster.placements(), 1)  # Usage is in whole seconds.
    cluster.delete_pod("preemptor")  # A pod's end is written at once.
    eventually(lambda: "root.owed" in queues_on_record(api))
    assert denials(cluster.plane) == denied

    release.stop()
    release.helm("uninstall")
    assert {(kind, name) for kind, name in inventory(api) if name not in RECORD_NAMES} == before
    assert "root.owed" in queues_on_record(api)


def test_its_pods_are_fit_for_a_restricted_namespace_and_left_to_the_default_scheduler(cluster, release):
    api = cluster.api
    cluster.create(namespace("strict", labels={"pod-security.kubernetes.io/enforce": "restricted"}))
    release.deploy({"admissionController": {"hostNetwork": False}})
    release.start(ADMISSION)
    eventually(lambda: rehearse(api, pod("probe", schedulerName=None))["spec"]["schedulerName"] == "yunikorn")
    for name in (SCHEDULER, ADMISSION):
        template = release.deployment(name)["template"]
        for place, scheduler in (("strict", "yunikorn"), ("yunikorn", "default-scheduler")):
            made = manifest("v1", "Pod", name, namespace=place, **template["metadata"], spec=template["spec"])
            assert rehearse(api, made)["spec"]["schedulerName"] == scheduler

    release.stop()
    release.deploy({"embedAdmissionController": False})
    left = {each["metadata"]["name"] for kind in served(WEBHOOKS) for each in api.items(kind)}
    # That policy is the scheduler's, and not the webhook's.
    assert left == ({"moorage-ticket-yunikorn"} if POLICIES.is_served else set())


def test_the_webhook_has_a_second_replica_wherever_there_is_a_port_for_it(cluster, release):
    def replicas(**values):
        given = IMAGE | {"admissionController": {"replicaCount": None} | values}
        shown = "--show-only=templates/admission/deployment.yaml"
        text = release.helm("template", CHART, "--dry-run=server", shown, values=given)
        return next(each["spec"]["replicas"] for each in yaml.safe_load_all(text) if each["kind"] == "Deployment")

    def requiring(operator, *values):
        term = {"matchExpressions": [{"key": "rack", "operator": operator, "values": values}]}
        return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}

    cluster.create(node("a", labels={"rack": "1"}), node("b", labels={"rack": "2"}))
    cluster.api.patch("Node", "b", {"spec": {"taints": [{"key": "gpu", "effect": "NoSchedule"}]}})
    anywhere = [{"key": "gpu", "operator": "Exists"}]
    assert (replicas(), replicas(hostNetwork=False), replicas(tolerations=anywhere)) == (1, 2, 2)
    assert replicas(tolerations=anywhere, nodeSelector={"rack": "2"}) == 1
    assert [replicas(tolerations=anywhere, affinity=requiring(each, "0")) for each in ("NotIn", "Gt")] == [2, 2]
    assert replicas(tolerations=anywhere, affinity=requiring("In", "1")) == 1


def test_a_yunikorn_release_is_shadowed_replaced_and_restored(cluster, release, tmp_path):
    api = cluster.api
    release.helm("install", write_chart(tmp_path))
    authorities = {"cacert1.pem": "a2VwdA=="}
    api.patch("Secret", "admission-controller-secrets", {"data": authorities}, "yunikorn")
    original, objects, denied = release.deployment(SCHEDULER), inventory(api), denials(cluster.plane)

    cluster.create(node("n"), pod("waiting"))
    with Release(cluster.plane, cluster.workspace, "shadow") as shadow:
        shadow.deploy({"shadow": {"enabled": True, "compareWith": ""}})
        shadow.start("moorage-shadow")
        stays(lambda: denials(cluster.plane) == denied and not cluster.placements())
    shadow.helm("uninstall")

    with pytest.raises(HelmError, match="under another release name"):
        release.deploy({"shadow": {"enabled": True}})
    with pytest.raises(HelmError, match="in place of --reuse-values"):
        release.helm("upgrade", CHART, "--reuse-values", values=IMAGE)
    notes = release.deploy({"image": {"tag": "old"}, "web": {"goGC": 1}, "admissionController": {"goGC": 1}})
    assert "image, web, admissionController.goGC" in notes
    replaced = release.deployment(SCHEDULER)
    assert len(replaced["template"]["spec"]["containers"]) == 1
    assert replaced["strategy"]["rollingUpdate"] == {"maxSurge": 0, "maxUnavailable": "100%"}
    assert "ignored" not in release.deploy()
    assert release.deployment(SCHEDULER)["strategy"]["rollingUpdate"] == {"maxSurge": 1, "maxUnavailable": 0}

    release.helm("rollback", "1")
    assert (release.deployment(SCHEDULER), inventory(api)) == (original, objects)
    assert api.get("Secret", "admission-controller-secrets", "yunikorn")["data"] == authorities


@pytest.fixture
def first_release(tmp_path):
    """A folder with its chart and its source."""
    archive = subprocess.run(
        ["git", "archive", FIRST_RELEASE, "src", "deploy"], cwd=CHECKOUT, capture_output=True, check=False
    )
    if archive.returncode:
        pytest.skip(f"this checkout does not have the commit {FIRST_RELEASE}")
    subprocess.run(["tar", "-x"], cwd=tmp_path, input=archive.stdout, check=True)
    return tmp_path


def test_the_first_release_is_upgraded_and_restored_under_running_work(cluster, release, first_release):
    api, expected = cluster.api, {}

    def roll_to(source):
        """New replicas are ready before the old ones stop, as in a rolling update."""
        old, release.source = list(release.replicas), source
        release.start(ADMISSION, SCHEDULER)
        for replica in old:
            replica.process.stop(signal.SIGTERM)

    def run_work(suffix):
        eventually(lambda: rehearse(api, pod("probe", schedulerName=None))["spec"]["schedulerName"] == "yunikorn")
        work, placed = mixed_work(suffix)
        cluster.create(*work)
        expected.update(placed)
        eventually(lambda: cluster.placements() == expected)

    def charge(path):
        cluster.create(pod("brief", app=path, annotations=identity(path)))
        eventually(lambda: "brief" in cluster.placements())
        stays(lambda: "brief" in cluster.placements(), 1)  # Usage is in whole seconds.
        cluster.delete_pod("brief")
        eventually(lambda: path in queues_on_record(api))

    def upgrade():
        release.helm("upgrade", CHART, "--reset-then-reuse-values")
        roll_to(CHECKOUT / "src")

    define_pod_groups(api, [COSCHEDULING])
    cluster.create(node("roomy", cpu=32), storage_class())
    if DEVICES.is_served:
        cluster.create(gpus("roomy", 3), device_class())
    values = {"replicaCount": 1, "yunikornDefaults": {"queues.yaml": QUEUES}}
    release.helm("install", first_release / "deploy/helm", values=IMAGE | values)
    roll_to(first_release / "src")
    run_work("before")
    original, objects = release.deployment(SCHEDULER), inventory(api)

    upgrade()
    run_work("upgraded")
    charge("root.spare")
    assert api.get("ConfigMap", "yunikorn-defaults", "yunikorn")["data"]["queues.yaml"] == QUEUES
    assert not POLICIES.is_served or api.get(guard.POLICY, guard.NAME)

    release.helm("rollback", "1")
    roll_to(first_release / "src")
    run_work("restored")
    assert release.deployment(SCHEDULER) == original
    assert {name for _, name in inventory(api) - objects} <= {guard.NAME, *RECORD_NAMES}
    assert not POLICIES.is_served or api.get(guard.BINDING, guard.NAME) is None

    upgrade()
    charge("root.owed")
    assert "root.spare" in queues_on_record(api)
