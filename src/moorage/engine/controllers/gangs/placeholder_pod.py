"""The pod that holds the room of one member of a task group."""

import re
from base64 import b32encode
from hashlib import sha256

from moorage.config.settings import Settings
from moorage.model.meta import Labels
from moorage.model.pod import APP_ID, PLACEHOLDER, POD_GROUP_LABEL, VOLCANO_GROUP, YUNIKORN, Pod
from moorage.model.task_groups import TaskGroup
from moorage.queues.identity import QUEUE, USER_INFO, requested_queue

_POLICY = f"{YUNIKORN}schedulingPolicyParameters"
# A placeholder is charged to whom its declarer is charged, and is in no other gang, whatever its group says.
_RESERVED = frozenset((APP_ID, QUEUE, USER_INFO, f"{YUNIKORN}username", _POLICY, POD_GROUP_LABEL, VOLCANO_GROUP))

_LABEL_VALUE = re.compile(r"([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?")
_NOT_IN_NAMES = re.compile(r"[^a-z0-9]")


def placeholder_name(application_id: str, originator_uid: str, group_name: str, slot: int) -> str:
    """The same on every try and after a restart, so that a creation with an unknown fate cannot be doubled."""
    digest = sha256(f"{originator_uid}/{group_name}/{slot}".encode(errors="replace")).digest()
    return f"tg-{_in_name(application_id, 28)}-{_in_name(group_name, 20)}-{b32encode(digest)[:10].decode().lower()}"


def placeholder_manifest(
    name: str, application_id: str, owner: Pod, declarer: Pod, group: TaskGroup, settings: Settings
) -> dict[str, object]:
    """`declarer` is any pod with the task groups. The placeholder inherits enough from it to be one itself."""
    labels, annotations = _marks(application_id, declarer, group)
    reference = {"apiVersion": "v1", "kind": "Pod", "name": owner.name, "uid": owner.uid}
    metadata = {
        "name": name,
        "namespace": owner.namespace,  # An owner in another namespace would count as gone.
        "labels": labels,
        "annotations": annotations,
        "ownerReferences": [reference | {"controller": False, "blockOwnerDeletion": True}],
    }
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": _spec(declarer, group, settings)}


def _in_name(text: str, length: int) -> str:
    return _NOT_IN_NAMES.sub("-", text[:length].lower())[:length]


def _marks(application_id: str, declarer: Pod, group: TaskGroup) -> tuple[Labels, Labels]:
    """The labels and the annotations."""
    queue, declared = requested_queue(declarer), declarer.annotations
    # The older labels stay where they agree, since the group's own affinity may select by them.
    agreed = {"applicationId": application_id, "spark-app-selector": application_id, "queue": queue}
    labels = {key: text for key, text in group.labels.items() if key not in _RESERVED and agreed.get(key, text) == text}
    annotations = {key: text for key, text in group.annotations.items() if key not in _RESERVED}
    for key, text in ((APP_ID, application_id), (QUEUE, queue)):
        (labels if _LABEL_VALUE.fullmatch(text) else annotations)[key] = text
    ours = {
        PLACEHOLDER: "true",
        f"{YUNIKORN}task-group-name": group.name,
        f"{YUNIKORN}task-groups": declared.task_groups,
        _POLICY: declared.scheduling_policy,
        USER_INFO: declared.user_info,
        f"{YUNIKORN}allow-preemption": declared.allow_preemption,
    }
    return labels, annotations | {key: text for key, text in ours.items() if text}


def _spec(declarer: Pod, group: TaskGroup, settings: Settings) -> dict[str, object]:
    """It meets the restricted Pod Security Standard."""
    ids = {"runAsUser": settings.placeholder_user, "fsGroup": settings.placeholder_fs_group}
    container = {
        "name": "pause",
        "image": settings.placeholder_image,
        "imagePullPolicy": "IfNotPresent",
        "resources": {"requests": group.min_resource, "limits": group.min_resource},
        "securityContext": {
            "privileged": False,
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
            # Here and not on the pod: containerd refuses a sandbox that has a group but no user.
            **({"runAsGroup": settings.placeholder_group} if settings.placeholder_group else {}),
        },
    }
    return {
        "schedulerName": declarer.scheduler,
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 0,
        "automountServiceAccountToken": False,
        "imagePullSecrets": [{"name": secret} for secret in declarer.pull_secrets.split(",") if secret],
        "securityContext": {
            "runAsNonRoot": True,
            "seccompProfile": {"type": "RuntimeDefault"},
            **{key: number for key, number in ids.items() if number},
        },
        "containers": [container],
        **_rank(declarer),
        **group.placement,
    }


def _rank(declarer: Pod) -> dict[str, object]:
    """Admission fills in the priority and the preemption policy from the class, and refuses a pod that differs.

    So a declarer has either of them without a class only where that admission is off.
    """
    if declarer.priority_class:
        return {"priorityClassName": declarer.priority_class}
    rank = {"priority": declarer.priority, "preemptionPolicy": "" if declarer.may_preempt else "Never"}
    return {key: value for key, value in rank.items() if value}
