"""Builders of workloads with times, and of objects as a server returns them."""

from moorage.manifests.redaction import redacted
from moorage.manifests.snapshot import encode_snapshot
from moorage.model.kinds import kind_of
from moorage.model.meta import timestamp
from tests.manifests import manifest, pod

NOW_S = 1_800_000_000


def timed(run=None, after=None):
    times = {"moorage/run-time": run, "moorage/submit-after": after}
    return {key: text for key, text in times.items() if text is not None}


def workload(kind, name, template=None, *, annotations=None, labels=None, **spec):
    template = template or pod(name)
    spec["template"] = {"metadata": template["metadata"], "spec": template["spec"]}
    api_version = "batch/v1" if kind == "Job" else "apps/v1"
    return manifest(api_version, kind, name, annotations=annotations, labels=labels, spec=spec)


def served(made, age_s=0, **metadata):
    given = {"uid": f"uid-{made['metadata']['name']}", "resourceVersion": "7"}
    return made | {"metadata": made["metadata"] | given | {"creationTimestamp": timestamp(NOW_S - age_s)} | metadata}


def running(made, node, for_s, **metadata):
    condition = {"type": "PodScheduled", "status": "True", "lastTransitionTime": timestamp(NOW_S - for_s)}
    status = {"phase": "Running", "conditions": [condition]}
    return served(made, for_s, **metadata) | {"spec": made["spec"] | {"nodeName": node}, "status": status}


def snapshot_of(*objects, names=("yunikorn",)):
    objects = (each if "uid" in each["metadata"] else served(each) for each in objects)
    items = [redacted(kind_of(each["apiVersion"], each["kind"]), each) for each in objects]
    return encode_snapshot(items, NOW_S, names, {})
