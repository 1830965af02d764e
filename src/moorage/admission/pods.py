"""Sending a new pod to the scheduler, and keeping its submitter from changing."""

from moorage.admission.policy import Policy
from moorage.admission.review import ALLOWED, DeniedError, Request, Verdict
from moorage.admission.submitter import UNCHANGEABLE, identity_of
from moorage.admission.template import Template, add
from moorage.model.meta import Labels
from moorage.model.pod import APP_ID, PLACEHOLDER, YUNIKORN, named_ids
from moorage.queues.identity import QUEUE, USER_INFO, generated_id

_ALLOW_PREEMPTION = f"{YUNIKORN}allow-preemption"
_OLDER_LABELS = {APP_ID: "applicationId", QUEUE: "queue"}


def admit_pod(policy: Policy, request: Request) -> Verdict:
    pod = Template.read(request.object)
    if request.operation == "CREATE":
        return _created(policy, request, pod)
    if pod.user_info != Template.read(request.old_object).user_info and policy.reaches_scheduler(
        request.namespace, pod
    ):
        raise DeniedError(UNCHANGEABLE)
    return ALLOWED


def admit_binding(request: Request) -> Verdict:
    """The API server copies a Binding's annotations to its pod, even an empty one."""
    if USER_INFO in Template.read(request.object).annotations:
        raise DeniedError(UNCHANGEABLE)
    return ALLOWED


def _created(policy: Policy, request: Request, pod: Template) -> Verdict:
    if request.user_info.username in policy.scheduler_users and PLACEHOLDER in pod.annotations:
        return ALLOWED  # It stands for its originator, even in naming no user.
    identity = identity_of(policy, request, pod)
    if not policy.routes(request.namespace, pod):
        return Verdict(patch=pod.patch({}, identity))
    labels, annotations = _marks(policy, request.namespace, pod) if policy.labels(request.namespace) else ({}, {})
    patch = pod.patch(labels, annotations | identity)
    if pod.spec.scheduler_name not in policy.scheduler_names:
        patch.append(add("/spec/schedulerName", policy.scheduler_names[0]))
    return Verdict(patch=patch)


def _marks(policy: Policy, namespace: str, pod: Template) -> tuple[Labels, Labels]:
    """The labels and the annotations to set."""
    labels = {key: pod.labels[key] for key in _OLDER_LABELS if pod.labels.get(key)}
    annotations: Labels = {}
    if not named_ids(pod.labels, pod.annotations.get(APP_ID)):
        generated = generated_id(namespace, unique=policy.settings.unique_application_ids)
        (annotations if generated.endswith("-") else labels)[APP_ID] = generated  # No label may be cut off at a dash.
    if pod.annotations.get(_ALLOW_PREEMPTION) not in ("true", "false"):
        annotations[_ALLOW_PREEMPTION] = str(policy.allows_preemption(pod.spec.priority_class_name)).lower()
    return labels | {_OLDER_LABELS[key]: text for key, text in labels.items()}, annotations
