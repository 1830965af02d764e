"""Cordons, taints, node selectors, node affinity and declared features: the rules that depend on the node alone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import reduce

import numpy as np

from moorage.fit.node_match import selected_by, taint_sets_of, with_labels
from moorage.fit.remedy import HOPELESS, RELAX, REPAIR, TOLERATE, Change, Fix, Remedy
from moorage.fit.rule import ALL, Filter, Rule
from moorage.fit.table import Mask, NodeTable, Scores
from moorage.model.constraints import NodeRules
from moorage.model.node import BARRING_EFFECTS, Taint
from moorage.model.peers import Spread
from moorage.model.pod import Pod
from moorage.model.resources import gpus_in, is_gpu

_CORDON = Taint("node.kubernetes.io/unschedulable", "NoSchedule")
# Tolerating one of these would put the pod on a node that is unhealthy, being removed, or not meant for workloads.
_SYMPTOMS = ("node.kubernetes.io/", "node.cloudprovider.kubernetes.io/", "node.cilium.io/")
_KEEP_OFF = ("ToBeDeletedByClusterAutoscaler", "karpenter.sh/", "node-role.kubernetes.io/control-plane")


class Eligibility(Rule):
    def __init__(self, table: NodeTable) -> None:
        self._table = table

    def filters(self, pod: Pod) -> Sequence[Filter]:
        return self._table.derived(pod.node_rules, self._filters, pod.node_rules)

    def mask(self, rules: NodeRules) -> Mask:
        self._table.refresh()
        return self._table.derived((Eligibility, rules), self._mask, rules)

    def _mask(self, rules: NodeRules) -> Mask:
        passes = (filter_.passes(ALL) for filter_ in self._table.derived(rules, self._filters, rules))
        return reduce(np.logical_and, passes, self._table.everywhere())

    def _filters(self, rules: NodeRules) -> list[Filter]:
        filters = (*self._cordons(rules), *self._labels(rules), *self._taints(rules), *self._features(rules))
        return [filter_ for filter_ in filters if not filter_.passes(ALL).all()]

    def _cordons(self, rules: NodeRules) -> Iterator[Filter]:
        if not rules.tolerates(_CORDON):
            cordons = self._table.coded("cordons", lambda node: node.cordoned)
            is_open = cordons.column != cordons.codes.get(True, -1)
            yield Filter.fixed("under cordon", is_open, remedy=_UNCORDON)

    def _labels(self, rules: NodeRules) -> Iterator[Filter]:
        for requirement in rules.selector:
            drop = Change(f"drop {requirement} from the node selector", RELAX, has_side_effects=_spreads_by_labels)
            yield Filter.fixed(
                f"without the label {requirement}", with_labels(self._table, (requirement,)), remedy=drop
            )
        if rules.affinity is not None:
            drop = Change("drop the required node affinity", RELAX, has_side_effects=_spreads_by_labels)
            yield Filter.fixed("outside the pod's node affinity", selected_by(self._table, rules.affinity), remedy=drop)

    def _features(self, rules: NodeRules) -> Iterator[Filter]:
        for feature in rules.features:
            declared = self._table.coded("features", lambda node: node.features)
            verdicts = np.array([feature in each for each in declared.codes], np.bool_)
            yield Filter.fixed(f"without the declared feature {feature}", verdicts[declared.column])

    def _taints(self, rules: NodeRules) -> Iterator[Filter]:
        """One mask for each key, since autoscalers give every node that they drain a value of its own."""
        taint_sets = taint_sets_of(self._table)
        barred = defaultdict[str, list[tuple[Taint, int]]](list)
        for taints, code in taint_sets.codes.items():
            for taint in taints:
                if _bars(taint, rules):
                    barred[taint.key].append((taint, code))
        for key, uses in sorted(barred.items()):
            verdicts = np.ones(len(taint_sets.codes), np.bool_)
            verdicts[[code for _, code in uses]] = False
            names = {str(taint) for taint, _ in uses}
            obstacle = f"with the untolerated taint {names.pop() if len(names) == 1 else key}"
            yield Filter.fixed(obstacle, verdicts[taint_sets.column], remedy=self._remedy_for_taint(key))

    def _remedy_for_taint(self, key: str) -> Remedy | None:
        if key == _CORDON.key:  # A controller keeps this taint in step with the cordon.
            return _UNCORDON
        if key.startswith(_SYMPTOMS):
            return Change(f"clear its taint {key}", REPAIR, is_to_the_node=True, has_side_effects=_spreads_by_taints)
        return None if key.startswith(_KEEP_OFF) else _Tolerate(self._table, key)


class _Tolerate(Remedy, frozen=True):
    """Only the value that the node has, since the key's other values may set nodes aside for someone else."""

    table: NodeTable
    key: str

    def effort(self, pod: Pod) -> Scores:
        return np.where(self._is_meant_for_others(pod), HOPELESS, TOLERATE)

    def fix(self, pod: Pod, row: int) -> Fix | None:
        def barring(taints: tuple[Taint, ...]) -> set[str]:
            return {str(taint) for taint in taints if taint.key == self.key and _bars(taint, pod.node_rules)}

        if _spreads_by_taints(pod) or self._is_meant_for_others(pod)[row]:
            return None
        names, taint_sets = barring(self.table.nodes[row].taints), taint_sets_of(self.table)
        verdicts = np.array([barring(taints) <= names for taints in taint_sets.codes], np.bool_)
        return Fix(f"tolerate {' and '.join(sorted(names))}", helps=verdicts[taint_sets.column])

    def _is_meant_for_others(self, pod: Pod) -> Mask:
        """A taint on a GPU node is there to keep out the pods that want no GPU, unless they ask for such nodes."""
        nodes, rules = ~self.table.everywhere(), pod.node_rules
        if gpus_in(pod.request.named()) or pod.constraints.device_claims or rules.selector or rules.affinity:
            return nodes
        for name in filter(is_gpu, self.table.capacity.others):
            nodes |= self.table.allocatable(name) > 0
        return nodes | is_gpu(self.key)


def _bars(taint: Taint, rules: NodeRules) -> bool:
    return taint.effect in BARRING_EFFECTS and not rules.tolerates(taint)


def _spreads(pod: Pod) -> tuple[Spread, ...]:
    """Spread constraints may count only the eligible nodes, so making more nodes eligible can change the skew."""
    return pod.constraints.peers.spread if pod.constraints.peers else ()


def _spreads_by_labels(pod: Pod) -> bool:
    return any(spread.honours_node_affinity for spread in _spreads(pod))


def _spreads_by_taints(pod: Pod) -> bool:
    return any(spread.honours_taints for spread in _spreads(pod))


_UNCORDON = Change("uncordon it", REPAIR, is_to_the_node=True, has_side_effects=_spreads_by_taints)
