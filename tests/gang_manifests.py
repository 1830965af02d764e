"""Builders of gangs in each dialect, and of the objects that steer preemption."""

import json

from moorage.simulator.api_server import merged
from tests.manifests import manifest, pod
from tests.queue_files import identity

TASK_GROUPS = "yunikorn.apache.org/task-groups"
TASK_GROUP_NAME = "yunikorn.apache.org/task-group-name"
POLICY = "yunikorn.apache.org/schedulingPolicyParameters"
ALLOW_PREEMPTION = "yunikorn.apache.org/allow-preemption"
POD_GROUP_LABEL = "scheduling.x-k8s.io/pod-group"
VOLCANO_GROUP = "scheduling.k8s.io/group-name"
VOLCANO_ROLE = "volcano.sh/task-spec"
PARTITION = "volcano.sh/partition-id"


def task_group(name, count, cpu=1, memory="128Mi", requests=None, **fields):
    """One entry of the `task-groups` annotation. `None` for `cpu` or `memory` leaves that request out."""
    amounts = {"cpu": cpu, "memory": memory, **(requests or {})}
    size = {resource: str(amount) for resource, amount in amounts.items() if amount is not None}
    return {"name": name, "minMember": count, "minResource": size, **fields}


def gang_annotations(member_of, *groups, policy=""):
    """The annotations of a pod in the task group `member_of` that declares `groups`. Empty ones are left out."""
    values = {TASK_GROUP_NAME: member_of, TASK_GROUPS: groups and json.dumps(groups), POLICY: policy}
    return {key: value for key, value in values.items() if value}


def gang_job(name, count, queue_name="", *, policy="", **pod_options):
    """The pods of the application `name`, whose one task group, `workers`, has their size and node selector."""
    size = {key: pod_options[key] for key in ("cpu", "memory", "requests", "nodeSelector") if key in pod_options}
    annotations = identity(queue_name) | gang_annotations(
        "workers", task_group("workers", count, **size), policy=policy
    )
    return _pods(name, count, {"app": name, "annotations": annotations}, pod_options)


def pod_group(name, min_member, *, volcano=False, namespace="default", **spec):
    api_version = "scheduling.volcano.sh/v1beta1" if volcano else "scheduling.x-k8s.io/v1alpha1"
    return manifest(api_version, "PodGroup", name, namespace=namespace, spec={"minMember": min_member, **spec})


def group_pods(name, count, queue_name="", *, volcano=False, role="", **pod_options):
    """Members of the PodGroup `name`, in an application of that name: `<name>-0` or `<name>-<role>-0`, and so on."""
    annotations = identity(queue_name) | ({VOLCANO_ROLE: role} if role else {})
    defaults = {
        "app": name,
        "labels": {} if volcano else {POD_GROUP_LABEL: name},
        "annotations": annotations | ({VOLCANO_GROUP: name} if volcano else {}),
    }
    return _pods(f"{name}-{role}" if role else name, count, defaults, pod_options)


def native_group(name, min_count, version="v1beta1", *, goes_whole=False, **spec):
    """Kubernetes' own PodGroup. Without a `min_count` it has the basic policy."""
    if goes_whole:
        spec["disruptionMode"] = "PodGroup" if version == "v1alpha2" else {"all": {}}
    spec = {"schedulingPolicy": _native_policy(min_count), **spec}
    return manifest(f"scheduling.k8s.io/{version}", "PodGroup", name, namespace="default", spec=spec)


def native_workload(name, **min_counts):
    """As Kubernetes 1.35 has it."""
    groups = [{"name": entry, "policy": _native_policy(count)} for entry, count in min_counts.items()]
    return manifest("scheduling.k8s.io/v1alpha1", "Workload", name, namespace="default", spec={"podGroups": groups})


def native_pods(name, count, queue_name="", *, entry="", replica="", **pod_options):
    """Members of a `native_group`, or with `entry` of a `native_workload`. A replica's key is in their names."""
    ref = {"name": name, "podGroup": entry, "podGroupReplicaKey": replica}
    link = {"workloadRef": ref} if entry else {"schedulingGroup": {"podGroupName": name}}
    defaults = {"app": name, "annotations": identity(queue_name), **link}
    return _pods(f"{name}-{replica}" if replica else name, count, defaults, pod_options)


def subgroup_policy(task, size, minimum=0, **fields):
    """As Volcano's job controller makes it from a task's `partitionPolicy`."""
    rules = {"labelSelector": {"matchLabels": {VOLCANO_ROLE: task}}, "matchLabelKeys": [PARTITION]}
    return {"name": task, "subGroupSize": size, "minSubGroups": minimum, **rules, **fields}


def subgroup_pods(name, index, count, queue_name="", *, task="worker", **pod_options):
    """`<name>-<task><index>-0`, and so on."""
    labels = {VOLCANO_ROLE: task, PARTITION: str(index)}
    defaults = {"app": name, "labels": labels, "annotations": identity(queue_name) | {VOLCANO_GROUP: name}}
    return _pods(f"{name}-{task}{index}", count, defaults, pod_options)


def owned(member, name="train", uid="first", **marks):
    """The pod as a Job would own it. `labels` and `annotations` add to its own."""
    owner = {"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": uid, "controller": True}
    return merged(member, {"metadata": {"ownerReferences": [owner], **marks}})


def disruption_budget(name, labels, allowed):
    """A budget as its controller leaves it: `allowed` more of the pods with `labels` may go."""
    spec = {"selector": {"matchLabels": labels}, "maxUnavailable": allowed}
    status = {"disruptionsAllowed": allowed}
    return manifest("policy/v1", "PodDisruptionBudget", name, namespace="default", spec=spec, status=status)


def priority_class(name, value, annotations=None):
    return manifest("scheduling.k8s.io/v1", "PriorityClass", name, annotations=annotations, value=value)


def _native_policy(min_count):
    return {"gang": {"minCount": min_count}} if min_count else {"basic": {}}


def _pods(prefix, count, defaults, options):
    """The caller's labels and annotations add to the defaults. Its other options replace them."""
    marks = {key: defaults.get(key, {}) | (options.get(key) or {}) for key in ("labels", "annotations")}
    return [pod(f"{prefix}-{number}", **(defaults | options | marks)) for number in range(count)]
