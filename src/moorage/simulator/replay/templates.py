"""The manifests that a job is submitted with."""

from moorage.manifests.workloads import declares_gang
from moorage.model.kinds import POD_GROUPS
from moorage.model.pod import APP_ID, POD_GROUP_LABEL
from moorage.model.pod_groups import Dialect
from moorage.simulator.api_server import Manifest
from moorage.simulator.replay.scenario import Job, Replicas

POD_GROUP = POD_GROUPS[Dialect.COSCHEDULING]


def namespace_of(replicas: Replicas) -> str:
    return str(replicas.manifest.get("metadata", {}).get("namespace") or "default")


def needs_group(job: Job) -> bool:
    """One pod is all or nothing anyway."""
    return (
        job.gang
        and sum(each.count for each in job.pods) > 1
        and not any(declares_gang(each.manifest) for each in job.pods)
    )


def pod_group(job: Job, name: str) -> Manifest:
    return {
        "apiVersion": POD_GROUP.api_version,
        "kind": POD_GROUP.name,
        "metadata": {"name": name, "namespace": namespace_of(job.pods[0])},
        "spec": {"minMember": sum(each.count for each in job.pods)},
    }


def pod_template(job: Job, replicas: Replicas, group: str, *, is_repeat: bool) -> Manifest:
    manifest = dict(replicas.manifest)
    metadata = manifest["metadata"] = manifest.get("metadata", {}) | {"namespace": namespace_of(replicas)}
    spec = manifest["spec"] = dict(manifest.get("spec", {}))
    labels = metadata["labels"] = dict(metadata.get("labels") or {})
    if job.application:
        labels[APP_ID] = job.application
    if group:
        labels[POD_GROUP_LABEL] = group
    if job.limit_s is not None:
        spec["activeDeadlineSeconds"] = job.limit_s
    if replicas.count > 1:
        metadata.pop("uid", None)
    if is_repeat:  # It may have been running when the scenario began.
        spec.pop("nodeName", None)
        metadata.pop("creationTimestamp", None)
        metadata.pop("deletionTimestamp", None)
        made_claims = manifest.pop("status", {}).get("resourceClaimStatuses")
        manifest |= {"status": {"resourceClaimStatuses": made_claims}} if made_claims else {}
    return manifest


def pod_names(job: Job, position: int) -> list[str]:
    """Of `job.pods[position]`. The numbers are padded, since pods of one second are served by name."""
    manifest, count = job.pods[position]
    given = manifest.get("metadata", {}).get("name")
    if given and count == 1:
        return [given]
    stem, width = given or (job.application or job.name) + (f"-{position}" if position else ""), len(str(count - 1))
    return [f"{stem}-{number:0{width}}" for number in range(count)]
