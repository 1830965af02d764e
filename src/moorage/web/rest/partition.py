"""The cluster, its one partition, and the placement rules."""

import platform
from collections import Counter
from functools import cache

from moorage import version
from moorage.config.queues.schema import DEFAULT_PARTITION, ROOT, FilterSpec, QueueConfig, RuleName, RuleSpec
from moorage.engine.view import View
from moorage.queues.application import State
from moorage.queues.tree import RECOVERY
from moorage.web.pacing.steps import Steps, parts
from moorage.web.public_ids import is_active
from moorage.web.rest.fields import Document, percentages, unless_empty
from moorage.web.sums import all_nodes
from moorage.web.units import nanoseconds, wire_amounts, wire_name

_RECOVERY_RULE: Document = {"name": "recovery", "parameters": {"queue": f"{ROOT}.{RECOVERY}"}}


def cluster(view: View, started_s: float) -> Document:
    return {
        "startTime": nanoseconds(started_s),
        "partition": DEFAULT_PARTITION,
        "clusterName": "kubernetes",
        "rmBuildInformation": [_build() | {"rmId": view.settings.cluster_id}],
    }


@cache
def _build() -> dict[str, str]:
    return {
        "name": "moorage",
        "buildVersion": version(),
        "buildDate": "",  # A wheel does not record one.
        "pythonVersion": platform.python_version(),
        "arch": platform.machine(),
    }


def partition(view: View, started_s: float) -> Steps[Document]:
    states = Counter[str]({State.REJECTED: len(view.rejections)})
    for kept in (view.active_applications, view.completed_applications):
        for part in parts(kept):
            states.update(each.state for each in part if is_active(each))
            yield
    capacity, used, config = view.capacity.named(), view.root_queue.in_use, view.queue_config
    always = {
        "clusterId": view.settings.cluster_id,
        "name": DEFAULT_PARTITION,
        "capacity": unless_empty(
            capacity=wire_amounts(capacity), usedCapacity=wire_amounts(used), utilization=percentages(used, capacity)
        ),
        "nodeSortingPolicy": _node_policy(config) if config else {},
        "preemptionEnabled": config is not None and config.preemption_enabled,
        "quotaPreemptionEnabled": config is not None and config.quota_preemption_enabled,
    }
    return always | unless_empty(
        totalNodes=len(all_nodes(view)),
        totalContainers=used.get("pods"),
        applications={str(state): count for state, count in states.items() if count} | {"total": states.total()},
        state="Active",
        lastStateTransitionTime=nanoseconds(started_s),
    )


def _node_policy(config: QueueConfig) -> Document:
    weights = {wire_name(name): weight for name, weight in config.node_weights.items()}
    return unless_empty(type=config.node_sort, resourceWeights=weights)


def placement_rules(view: View) -> list[Document]:
    config = view.queue_config
    return [*map(_rule, config.rules), _RECOVERY_RULE] if config else []


def _rule(rule: RuleSpec) -> Document:
    parameters = {"create": str(rule.create).lower()}
    if rule.name is RuleName.FIXED:
        parameters |= {"queue": rule.value, "qualified": str(rule.is_full_path).lower()}
    elif rule.name is RuleName.TAG:
        parameters["tagName"] = rule.value
    return unless_empty(
        name=rule.name,
        parameters=parameters,
        filter=_filter(rule.filter),
        parentRule=rule.parent and _rule(rule.parent),
    )


def _filter(spec: FilterSpec) -> Document | None:
    users, groups = spec.users, spec.groups
    if users is None and groups is None:
        return None
    return unless_empty(
        type="deny" if spec.deny else "allow",
        userList=users and sorted(users.names),
        groupList=groups and sorted(groups.names),
        userExp=users and users.expression,
        groupExp=groups and groups.expression,
    )
