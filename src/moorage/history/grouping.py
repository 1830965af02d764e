"""Which pods are one job, and what is kept of a pod and of a node so that they can be replayed."""

from functools import lru_cache
from hashlib import sha256
from typing import Any, NamedTuple

from msgspec import json

from moorage.history.notes import PodNote
from moorage.model.constraints import NodeRules
from moorage.model.node import Node
from moorage.model.pod import Pod
from moorage.model.resources import format_amount
from moorage.model.selectors import NodeTerm
from moorage.queues.identity import names_application

SPEC_BYTES_MAX = 4096

# Taints for a passing state of a node. A node that was removed mostly had one when it was last seen.
_PASSING = "node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "karpenter.sh/disrupt"
_PASSING_ENDS = "ByClusterAutoscaler", "OfClusterAutoscaler"


class Membership(NamedTuple):
    key: str | None  # None for a pod that is a job by itself.
    name: str
    is_gang: bool = False


def membership(note: PodNote) -> Membership:
    """A generated application holds all that a user sends to a queue, so there a pod's controller tells its job."""
    pod, owner, marks = note.pod, note.owner, note.pod.annotations
    payer = owner.user, owner.queue
    has_task_groups = bool(pod.is_placeholder or marks.task_groups or marks.task_group_name)
    if (group := pod.group) is not None and not (pod.is_placeholder or marks.task_groups):
        names = group.name, group.entry, group.replica
        key = _key("group", pod.namespace, group.dialect, *names, *payer)
        return Membership(key, "/".join(filter(None, names)), is_gang=True)
    if has_task_groups or names_application(pod):
        return Membership(_key("application", pod.namespace, owner.application), owner.application, has_task_groups)
    if pod.controller is not None and not pod.is_replica:
        return Membership(_key("controller", pod.namespace, pod.controller.uid, *payer), pod.controller.name)
    return Membership(None, pod.name)


@lru_cache(maxsize=1024)
def _key(*parts: str) -> str:
    return sha256(json.encode(parts)).hexdigest()[:32]


def spec_of(pod: Pod) -> dict[str, Any]:
    """Many shapes share the result, so it must not be changed."""
    return _spec(pod.node_rules, pod.priority, may_preempt=pod.may_preempt)


@lru_cache(maxsize=256)
def _spec(rules: NodeRules, priority: int, *, may_preempt: bool) -> dict[str, Any]:
    terms = rules.affinity.node_selector_terms if rules.affinity else (NodeTerm(),) * bool(rules.selector)
    required = {
        "nodeSelectorTerms": [NodeTerm(rules.selector + term.match_expressions, term.match_fields) for term in terms]
    }
    placing = {
        "affinity": terms and {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}},
        "tolerations": [each for each in rules.tolerations if not _is_passing(each.key)],
    }
    spec = {"priority": priority, "preemptionPolicy": "" if may_preempt else "Never"}
    if len(text := json.encode(placing)) <= SPEC_BYTES_MAX:
        spec |= json.decode(text)
    return {name: value for name, value in spec.items() if value}


def manifest_of(node: Node) -> dict[str, Any]:
    allocatable = {name: format_amount(name, amount) for name, amount in node.allocatable.named().items()}
    return {
        "kind": "Node",
        "metadata": {"name": node.name, "labels": node.labels},
        "spec": {"taints": [taint for taint in node.taints if not _is_passing(taint.key)]},
        "status": {"allocatable": allocatable},
    }


def _is_passing(taint_key: str) -> bool:
    return taint_key.startswith(_PASSING) or taint_key.endswith(_PASSING_ENDS)
