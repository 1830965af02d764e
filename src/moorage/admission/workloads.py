"""Naming the submitter in a pod template, from which a trusted controller passes it on to the pods."""

from typing import NamedTuple

import msgspec
from msgspec import Raw

from moorage.admission.policy import TRUST, Policy
from moorage.admission.review import ALLOWED, Request, Verdict
from moorage.admission.submitter import ImpostorError, identity_of, names, stamp
from moorage.admission.template import Template
from moorage.model.meta import Labels
from moorage.queues.identity import USER_INFO

RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"  # All that `kubectl rollout restart` changes.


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
    template = Template.read(new)
    identity, warnings = (
        _after_change(policy, request, new, old) if old else (identity_of(policy, request, template), [])
    )
    if (patch := template.patch({}, identity, path)) and kind == "ReplicaSet":
        policy.require("system_users")  # The requester may be the Deployment's controller after all.
    return Verdict(patch=patch, warnings=warnings)


def _after_change(policy: Policy, request: Request, new: Raw, old: Raw) -> tuple[Labels, list[str]]:
    """The annotation, and warnings. Whoever decides what the pods run is their submitter."""
    template, before, warnings = Template.read(new), Template.read(old).user_info, []
    if not before or template.user_info not in ("", before):
        try:
            return identity_of(policy, request, template), []
        except ImpostorError as error:  # Undone and not refused, since a rollback brings back that revision's user.
            warnings.append(str(error))
    if before and (policy.may_name_others(request.user_info) or _work_in(new) == _work_in(old)):
        identity = before
    else:
        identity = stamp(request.user_info)
        if before and not names(before, request.user_info):
            policy.require(*TRUST)
            warnings.append("Whoever changes a pod template becomes its submitter.")
    return {USER_INFO: identity}, [f"The pods will run as {identity}: {each}" for each in warnings[:1]]


def _work_in(template: Raw) -> object:
    """All of it that has a say in what runs."""
    fields = msgspec.json.decode(template, type=dict[str, object])
    read = Template.read(template)
    annotations = {key: text for key, text in read.annotations.items() if key not in (USER_INFO, RESTARTED_AT)}
    return fields.get("spec"), read.labels, annotations


def _find(document: Raw, path: str) -> Raw | None:
    for key in path.split("/")[1:]:
        fields = msgspec.json.decode(document, type=dict[str, Raw] | None)
        if not fields or key not in fields:
            return None
        document = fields[key]
    return document
