"""Naming the submitter in a pod template, from which a trusted controller passes it on to the pods."""

from typing import NamedTuple

import msgspec
from msgspec import Raw

from moorage.admission.policy import Policy
from moorage.admission.review import ALLOWED, Request, Verdict
from moorage.admission.submitter import ImpostorError, identity_of, stamp
from moorage.admission.template import Template
from moorage.queues.identity import USER_INFO


class Workload(NamedTuple):
    group: str
    plural: str
    template_path: str = "/spec/template"


# Every kind from which a built-in controller makes pods. One left out would be a way to run as anybody.
WORKLOADS = {
    "ReplicationController": Workload("", "replicationcontrollers"),
    "Deployment": Workload("apps", "deployments"),
    "ReplicaSet": Workload("apps", "replicasets"),
    "StatefulSet": Workload("apps", "statefulsets"),
    "DaemonSet": Workload("apps", "daemonsets"),
    "Job": Workload("batch", "jobs"),
    "CronJob": Workload("batch", "cronjobs", "/spec/jobTemplate/spec/template"),
}


def admit_workload(policy: Policy, request: Request) -> Verdict:
    kind = request.kind.kind
    # A Deployment would disown a ReplicaSet whose template differs from its own, and make another without end.
    if policy.settings.bypasses_auth or (kind == "ReplicaSet" and policy.is_controller(request.user_info)):
        return ALLOWED
    path = WORKLOADS[kind].template_path
    new, old = _find(request.object, path), _find(request.old_object, path)
    if new is None or new == old:  # Any change to the template would start a rollout.
        return ALLOWED
    template, before = Template.read(new), Template.read(old).user_info if old else ""
    identity, warnings = {USER_INFO: before}, []
    if not before or template.user_info not in ("", before):
        try:
            identity = identity_of(policy, request, template)
        except ImpostorError as error:
            if request.operation == "CREATE":
                raise
            # Undone and not refused, since a rollback brings back whoever submitted that revision.
            identity = {USER_INFO: before or stamp(request.user_info)}
            warnings.append(f"The pods will run as {identity[USER_INFO]}: {error}")
    return Verdict(patch=template.patch({}, identity, path), warnings=warnings)


def _find(document: Raw, path: str) -> Raw | None:
    for key in path.split("/")[1:]:
        fields = msgspec.json.decode(document, type=dict[str, Raw] | None)
        if not fields or key not in fields:
            return None
        document = fields[key]
    return document
