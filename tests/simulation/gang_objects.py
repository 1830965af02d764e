"""Random gangs. Each is a list of waves of manifests, since operators create a job's objects over time."""

from moorage.model.origin import JOBSET_ATTEMPT
from moorage.simulator.api_server import merged
from tests import gang_manifests, manifests
from tests.gang_manifests import (
    TASK_GROUPS,
    gang_annotations,
    group_pods,
    native_pods,
    subgroup_pods,
    subgroup_policy,
    task_group,
)
from tests.manifests import HOSTNAME, ZONE
from tests.simulation import objects, queue_documents
from tests.topology_manifests import kueue


def task_group_job(chance, name):
    """A driver, and then its workers."""
    groups = [task_group("driver", 1)] * (chance.random() < 0.5)
    groups += [_task_group(chance, name, f"workers{number}") for number in range(chance.choice([1, 1, 2]))]
    style, timeout_s = chance.choice(["Hard", "Soft"]), chance.choice([None, None, 5, 10, 40])
    policy = f"gangSchedulingStyle={style}" + (f" placeholderTimeoutInSeconds={timeout_s}" if timeout_s else "")
    declaration = gang_annotations("", *groups, policy=policy)
    if chance.random() < 0.06:
        declaration[TASK_GROUPS] = '[{"name": "workers0"'
    members = [group for group in groups for _ in range(max(0, group["minMember"] + chance.choice([0, 0, 0, -1, 1])))]
    if not members or chance.random() < 0.15:
        members.append(task_group(chance.choice(["undeclared", ""]), 1))
    submitter, priority, all_declare = _submitter(chance), _priority(chance), chance.random() < 0.6
    pods = []
    for number, group in enumerate(members):
        annotations = submitter | gang_annotations(group["name"]) | (declaration if all_declare or not number else {})
        annotations |= group.get("annotations", {})
        pods.append(_real_pod(chance, f"{name}-{number}", group, app=name, annotations=annotations, priority=priority))
    return [pods[:1], pods[1:]] if chance.random() < 0.5 else [pods]


def _task_group(chance, job, name):
    fields = {"tolerations": [objects.TAINT]} if chance.random() < 0.4 else {}
    if chance.random() < 0.12:
        fields["nodeSelector"] = {ZONE: chance.choice(objects.ZONES)}
    if chance.random() < 0.12:
        fields |= {"labels": {"job": job}, **_apart(job)}
    elif chance.random() < 0.12:
        fields |= {"labels": {"job": job}, **_together(job)}
    elif chance.random() < 0.15:
        fields["annotations"] = _topology(chance)
    requests = {objects.GPU: 1} if chance.random() < 0.1 else {}
    return task_group(
        name, chance.choice([0, 1, 2, 2, 3, 4]), chance.choice([1, 1, 1, 2, 3]), requests=requests, **fields
    )


def _real_pod(chance, name, group, **options):
    """Mostly as its group says. Sometimes larger, smaller, or with a need that no placeholder has."""
    requests = dict(group["minResource"])
    requests["cpu"] = chance.choice([requests["cpu"]] * 8 + ["500m", 4])
    options |= {key: group[key] for key in ("tolerations", "nodeSelector", "labels", "affinity") if key in group}
    if chance.random() < 0.08:
        options["nodeSelector"] = {ZONE: chance.choice(objects.ZONES)}
    if chance.random() < 0.08:
        options["claims"] = [chance.choice(objects.CLAIM_NAMES)]
    return manifests.pod(name, requests=requests, **options)


def pod_group_job(chance, name):
    """The PodGroup comes before its pods, after them, or never."""
    volcano = chance.random() < 0.5
    common = {"volcano": volcano, "annotations": _submitter(chance), "priority": _priority(chance)}
    common["annotations"] |= _topology(chance) if chance.random() < 0.3 else {}
    common["app"] = chance.choice([name] * 5 + ["shared", None])
    roles = {"chief": 1, "worker": chance.randint(1, 3)} if chance.random() < 0.35 else {"": chance.randint(1, 4)}
    pods = [
        pod
        for role, count in roles.items()
        for pod in group_pods(name, count, role=role, **common, **_member_options(chance, name))
    ]
    if chance.random() < 0.12:
        pods[-1]["metadata"]["labels"] = pods[-1]["metadata"].get("labels", {}) | {"applicationId": f"{name}-other"}
    if chance.random() < 0.15:
        pods[-1]["spec"]["containers"] = objects.pod(chance, "")["spec"]["containers"]
    for pod in pods:
        if chance.random() < 0.08:
            pod["spec"]["volumes"] = manifests.pod("", claims=[chance.choice(objects.CLAIM_NAMES)])["spec"]["volumes"]
    spec = {"minTaskMember": {"chief": 1}} if volcano and "chief" in roles else {}
    if chance.random() < 0.25:
        spec["minResources"] = {"cpu": str(chance.randint(1, 6))}
    min_member = max(1, len(pods) + chance.choice([0, 0, 0, 0, -1, -2, 1]))
    group = [gang_manifests.pod_group(name, min_member, volcano=volcano, **spec)]
    return chance.choice([[group + pods]] * 4 + [[group, pods], [pods, group], [group + pods[1:], pods[:1]], [pods]])


def tight_job(chance, name):
    """A few unlike members that often fit in one way only."""
    spread = _term(name, ZONE) | {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    rules = [{}, _together(name), _together(name, "rank"), _apart(name), {"topologySpreadConstraints": [spread]}]
    common = {"annotations": _submitter(chance), "labels": {"job": name}, **chance.choice(rules)}
    common["annotations"] |= kueue(required=chance.choice([ZONE, "rank"])) if chance.random() < 0.25 else {}
    sizes = chance.choices([1, 2, 3, 4, 5], k=chance.randint(2, 4))
    pods = [group_pods(name, len(sizes), cpu=cpu, **common)[number] for number, cpu in enumerate(sizes)]
    return [[gang_manifests.pod_group(name, len(pods)), *pods]]


def pool_job(chance, name):
    """A driver whose `minResources` keeps room in one zone, and then some of its executors."""
    common = {"annotations": _submitter(chance), "nodeSelector": {ZONE: chance.choice(objects.ZONES)}}
    driver, *executors = group_pods(name, chance.randint(1, 4), **common)
    return [[gang_manifests.pod_group(name, 1, minResources={"cpu": "4"}), driver], executors]


def native_job(chance, name):
    """In any version of Kubernetes' own API. A few are basic, or ask for a topology."""
    version, count = chance.choice(["v1alpha1", "v1alpha2", "v1beta1"]), chance.randint(1, 4)
    minimum = max(0, count + chance.choice([0, 0, 0, -1, -4, 1]))
    common = {"annotations": _submitter(chance), **_member_options(chance, name)}
    if version == "v1alpha1":
        group = gang_manifests.native_workload(name, workers=minimum)
        pods = [pod for key in "ab" for pod in native_pods(name, count, entry="workers", replica=key, **common)]
    else:
        spec = {"schedulingConstraints": {"topology": [{"key": ZONE}]}} if chance.random() < 0.1 else {}
        group = gang_manifests.native_group(
            name, minimum, version, goes_whole=minimum and chance.random() < 0.5, **spec
        )
        pods = native_pods(name, count, **common)
    return chance.choice([[[group, *pods]], [pods, [group]], [[group, *pods[1:]], pods[:1]]])


def subgroup_job(chance, name):
    """Often with more subgroups than it needs, and sometimes with a chief."""
    size, count, chiefs = chance.randint(1, 3), chance.randint(1, 3), int(chance.random() < 0.4)
    needed, common = chance.randint(0, count), {"annotations": _submitter(chance), "priority": _priority(chance)}
    pods = group_pods(name, chiefs, volcano=True, role="chief", **common)
    pods += [
        pod
        for index in range(count)
        for pod in subgroup_pods(name, index, size, cpu=chance.choice([1, 1, 2]), **common)
    ]
    spec = {
        "subGroupPolicy": [subgroup_policy("worker", size, needed)],
        "minTaskMember": {"chief": chiefs, "worker": size * needed},
    }
    for asker in (spec, spec["subGroupPolicy"][0]):
        asker.update({"networkTopology": {"highestTierName": ZONE}} if chance.random() < 0.2 else {})
    group = gang_manifests.pod_group(name, chiefs + size * needed, volcano=True, **spec)
    chance.shuffle(pods)
    return chance.choice([[[group, *pods]], [pods, [group]], [[group, *pods[2:]], pods[:2]]])


def next_attempt(waves, attempt):
    """As a JobSet makes its pods again, under new names."""

    def renewed(manifest):
        name = f"{manifest['metadata']['name'].partition('.')[0]}.{attempt}"
        changes = {"metadata": {"name": name, "labels": {JOBSET_ATTEMPT: str(attempt)}}}
        return merged(manifest, changes) if manifest["kind"] == "Pod" else manifest

    return [list(map(renewed, wave)) for wave in waves]


def _member_options(chance, job):
    options = {"cpu": chance.choice([1, 1, 2, 3]), "labels": {"job": job, "role": chance.choice(objects.ROLES)}}
    if chance.random() < 0.4:
        options["tolerations"] = [objects.TAINT]
    needs = [
        _apart(job),
        _together(job),
        {"containers": [manifests.container(requests={"cpu": 1}, ports=[{"hostPort": 80}])]},
        {"nodeSelector": {ZONE: chance.choice(objects.ZONES)}},
        {"requests": {objects.GPU: 1}},
        {"preemptionPolicy": "Never"},
    ]
    return options | (chance.choice(needs) if chance.random() < 0.35 else {})


def _topology(chance):
    level = chance.choice([ZONE, ZONE, "rank"])
    sliced = kueue(slice_required=level, slice_size=2)
    return chance.choice([kueue(required=level)] * 3 + [kueue(preferred=level), kueue(unconstrained="true"), sliced])


def _apart(job):
    return {"affinity": {"podAntiAffinity": {manifests.REQUIRED: [_term(job, HOSTNAME)]}}}


def _together(job, key=ZONE):
    return {"affinity": {"podAffinity": {manifests.REQUIRED: [_term(job, key)]}}}


def _term(job, key):
    return {"topologyKey": key, "labelSelector": {"matchLabels": {"job": job}}}


def _priority(chance):
    return chance.choice([0, 0, 0, 5])


def _submitter(chance):
    return queue_documents.submitter(chance, [*queue_documents.LEAVES * 2, "root.made.here", ""])
