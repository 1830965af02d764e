"""The ValidatingAdmissionPolicy that keeps `user.info` honest while no replica answers.

The API server applies it after the webhook's changes. So it allows all that the webhook lets through, and denies what
the webhook would have denied or rewritten.
"""

import json
from collections.abc import Iterable

from moorage.admission.policy import OWN_LABEL, Policy
from moorage.admission.submitter import UNCHANGEABLE
from moorage.admission.webhooks import NEW_PODS, POD_CHANGES, USER_INFO_CHANGES, Json
from moorage.admission.workloads import RESTARTED_AT, WORKLOADS
from moorage.config.settings import Patterns
from moorage.model.pod import PLACEHOLDER
from moorage.queues.identity import USER_INFO

POLICY, BINDING = "ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"
NAME = "moorage-user-info"  # Of both.
BINDING_SPEC = {"policyName": NAME, "validationActions": ["Deny"]}

_USER = "request.userInfo.username"
_GROUPS = "request.userInfo.?groups.orValue([])"
_FORGED = (
    f"only a trusted user may put another user's {USER_INFO} on a pod or a changed pod template. "
    "Remove the annotation, or try again when Moorage's admission webhook is running."
)


def policy_spec(policy: Policy) -> Json:
    """Defaults are spelled out, so that a sound one reads back as equal."""
    variables = {
        "kind": "request.kind.kind",
        "template": _template_in("dyn(object)"),
        "before": _template_in("dyn(oldObject)"),
        "annotations": "variables.template.?metadata.?annotations.orValue({})",
        "annotationsBefore": "variables.before.?metadata.?annotations.orValue({})",
        "claim": f"variables.annotations[?{_literal(USER_INFO)}].orValue('')",
        "isKept": f"request.operation == 'UPDATE' && "
        f"variables.claim == variables.annotationsBefore[?{_literal(USER_INFO)}].orValue('')",
        "namesScheduler": f"variables.template.spec.?schedulerName.orValue('') in {_list(policy.scheduler_names)}",
    }
    is_unchanged = (
        f"variables.kind == 'Binding' ? !({_literal(USER_INFO)} in variables.annotations) : "
        "variables.kind != 'Pod' || request.operation == 'CREATE' || variables.isKept || !variables.namesScheduler"
    )
    may_forge = f"!(request.kind.kind in ['Pod', 'Binding']) || {USER_INFO_CHANGES}"
    validations = {is_unchanged: UNCHANGEABLE}
    if not policy.settings.bypasses_auth:
        validations[_any(_honest_claims(policy))] = _FORGED
    return {
        "failurePolicy": "Fail",
        "matchConstraints": {
            "resourceRules": [*NEW_PODS, *POD_CHANGES],
            "matchPolicy": "Equivalent",
            "namespaceSelector": {},
            "objectSelector": {},
        },
        "matchConditions": [{"name": "may-forge", "expression": may_forge}],
        "variables": [{"name": name, "expression": expression} for name, expression in variables.items()],
        "validations": [
            {"expression": expression, "message": message, "reason": "Forbidden"}
            for expression, message in validations.items()
        ],
    }


def _honest_claims(policy: Policy) -> list[str]:
    """The cheapest come first."""
    settings, (label, value) = policy.settings, map(_literal, OWN_LABEL)
    is_controller = _matches(settings.system_users, _USER)
    return [
        "variables.claim == ''",
        # A pod's scheduler never changes, and one that is not ours has no use for the annotation.
        "variables.kind == 'Pod' && (request.operation == 'UPDATE' || !variables.namesScheduler)",
        f"variables.claim == {_own_stamp()}",
        is_controller if settings.trusts_controllers else f"variables.kind == 'ReplicaSet' && {is_controller}",
        _matches(settings.external_users, _USER),
        f"{_GROUPS}.exists(group, {_matches(settings.external_groups, 'group')})",
        (
            f"variables.kind == 'Pod' && {_literal(PLACEHOLDER)} in variables.annotations && "
            f"{_USER} in {_list(sorted(policy.scheduler_users))}"
        ),
        f"variables.isKept && {_does_the_same_work()}",
        # Nothing may stand in the way of repairing the webhook itself.
        (
            f"request.namespace == {_literal(policy.namespace)} && !variables.namesScheduler && "
            f"variables.template.?metadata.?labels[?{label}].orValue('') == {value}"
        ),
    ]


def _template_in(subject: str) -> str:
    """A pod or a Binding is its own template."""
    choices = (
        f"variables.kind == '{kind}' ? {subject}{each.template_path.replace('/', '.')} : "
        for kind, each in WORKLOADS.items()
    )
    return "".join(choices) + subject


def _own_stamp() -> str:
    """What `submitter.stamp` writes. CEL cannot parse JSON, so the text is built and compared."""
    groups = f"{_GROUPS}.map(group, {_as_json('group')}).join(',')"
    return f"""'{{"user":' + {_as_json(_USER)} + ',"groups":[' + {groups} + ']}}'"""


def _as_json(text: str) -> str:
    escapes = (f".replace({_literal(each)}, {_literal(json.dumps(each)[1:-1])})" for each in '\\"\t\n\r')
    return f"""'"' + {text}{"".join(escapes)} + '"'"""


def _does_the_same_work() -> str:
    new, old = "variables.annotations", "variables.annotationsBefore"
    labels = "?metadata.?labels.orValue({})"
    return (
        "variables.template.spec == variables.before.spec && "
        f"variables.template.{labels} == variables.before.{labels} && "
        f"[{new}, {old}].all(each, each.all(key, key == {_literal(RESTARTED_AT)} || {new}[?key] == {old}[?key]))"
    )


def _matches(patterns: Patterns, text: str) -> str:
    return _any([f"{text}.matches({_literal(pattern)})" for pattern in patterns])


def _any(conditions: list[str]) -> str:
    return f"({' || '.join(conditions) or 'false'})"


def _list(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(_literal, texts))}]"


def _literal(text: str) -> str:
    """A string in JSON is one in CEL, unless it escapes a character as a surrogate pair."""
    return json.dumps(text, ensure_ascii=False)
