"""A partition: its root, and the settings that lie outside its queues."""

from collections.abc import Callable, Iterator
from functools import partial

from moorage.config.queues.amounts import VCORE, check_resource_name, in_engine_names
from moorage.config.queues.destinations import Destinations
from moorage.config.queues.document import NodeSortPolicy, Partition, Queue, UserGroupResolver
from moorage.config.queues.findings import Findings, quoted
from moorage.config.queues.rules import RuleReader
from moorage.config.queues.schema import ROOT, NodeSort, QueueConfig, ResolverType, RuleName, RuleSpec
from moorage.config.queues.tree import read_tree
from moorage.model.resources import MEMORY

_DEFAULT_RULES = (RuleSpec(RuleName.PROVIDED),)
_DEFAULT_WEIGHTS = {VCORE: 1.0, MEMORY: 1.0}


def read_partition(partition: Partition, rules: RuleReader, findings: Findings) -> Callable[..., QueueConfig]:
    """The result lacks only the fields about the whole document. The partition is left with one root at its top."""
    root = _root(partition, findings)
    partition.queues = [root]
    _fold_limits(partition, root, findings)
    return partial(
        QueueConfig,
        root=read_tree(root, findings),
        rules=tuple(_rules(partition, rules, Destinations(root, findings))) or _DEFAULT_RULES,
        node_sort=_node_sort(partition.nodesortpolicy, findings),
        node_weights=_node_weights(partition.nodesortpolicy, findings),
        packs_gpus=partition.nodesortpolicy.type.lower() != NodeSort.FAIR,
        preemption_enabled=partition.preemption.enabled is not False,
        quota_preemption_enabled=partition.preemption.quotapreemptionenabled is True,
        resolver=_resolver(partition.usergroupresolver, findings),
    )


def _root(partition: Partition, findings: Findings) -> Queue:
    if not partition.has("queues") and not partition.source.is_faulty:
        findings.error(partition.line(), "The partition has no queues.", "Add queues, with one named root.")
    root = next((queue for queue in partition.queues if queue.name.lower() == ROOT), None)
    if root is not None and len(partition.queues) == 1:
        _check_root(root, findings.about(ROOT))
        root.parent = True
        return root
    if root is not None:
        problem = "This queue has siblings, so it is not the root but root.root."
        findings.warning(root.line("name"), problem, "Indent the others under its queues.")
    inserted = Queue(name=ROOT, parent=True, queues=partition.queues)
    inserted.source.line = partition.line("queues")
    inserted.source.is_faulty = partition.source.is_faulty or not partition.has("queues")
    return inserted


def _check_root(root: Queue, findings: Findings) -> None:
    if root.name != ROOT:
        findings.error(root.line("name"), f"The root cannot be spelled {root.name}.", "Write root.")
    for key in filter(root.resources.has, ("guaranteed", "max")):
        problem = f"The root is the whole cluster, so it cannot have {key}."
        findings.error(root.resources.line(key), problem, "Move that to a queue below the root.")


def _fold_limits(partition: Partition, root: Queue, findings: Findings) -> None:
    if partition.limits and not root.limits:
        root.limits = partition.limits
        root.source.lines["limits"] = partition.line("limits")
    elif partition.limits and partition.limits != root.limits:
        problem = f"The partition's limits differ from the root's on line {root.line('limits')}, if only in spelling."
        findings.error(partition.line("limits"), problem, "They are the same thing, so keep one list.")


def _rules(partition: Partition, rules: RuleReader, destinations: Destinations) -> Iterator[RuleSpec]:
    for rule in partition.placementrules:
        if (spec := rules.rule(rule)) is not None:
            destinations.check(rule, spec)
            yield spec


def _node_sort(policy: NodeSortPolicy, findings: Findings) -> NodeSort:
    line, name = policy.line("type"), policy.type.lower() or NodeSort.FAIR
    if name not in tuple(NodeSort):
        findings.error(line, f"{quoted(policy.type)} is not a node sort policy.", findings.choices(name, NodeSort))
        return NodeSort.FAIR
    if policy.type not in ("", name):
        findings.not_portable(line, f"YuniKorn does not know the spelling {quoted(policy.type)}.", f"Write {name}.")
    return NodeSort(name)


def _node_weights(policy: NodeSortPolicy, findings: Findings) -> dict[str, float]:
    for name in policy.resourceweights:
        check_resource_name(name, policy.line("resourceweights", name), findings)
    weights = in_engine_names(policy.resourceweights or _DEFAULT_WEIGHTS)
    return {name: weight for name, weight in weights.items() if weight}


def _resolver(resolver: UserGroupResolver, findings: Findings) -> ResolverType:
    if resolver.type in tuple(ResolverType):
        return ResolverType(resolver.type)
    problem = f"{quoted(resolver.type)} is not a group resolver, so a user's only group is named after the user."
    findings.warning(resolver.line("type"), problem, findings.choices(resolver.type, filter(None, ResolverType)))
    return ResolverType.NONE
