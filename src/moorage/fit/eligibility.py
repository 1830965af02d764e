"""Cordons, taints, node selectors and node affinity: the rules that depend on the node alone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from moorage.fit.node_match import selected_by, with_labels
from moorage.fit.rule import Check, Rule
from moorage.fit.table import Mask, NodeTable
from moorage.model.constraints import NodeRules
from moorage.model.node import Taint
from moorage.model.pod import Pod

_CORDON = Taint("node.kubernetes.io/unschedulable", "NoSchedule")
_BARRING_EFFECTS = ("NoSchedule", "NoExecute")


class Eligibility(Rule):
    def __init__(self, table: NodeTable) -> None:
        self._table = table

    def checks(self, pod: Pod) -> Sequence[Check]:
        return self._table.derived(pod.node_rules, self._checks, pod.node_rules)

    def _checks(self, rules: NodeRules) -> list[Check]:
        masks = (*self._cordons(rules), *self._labels(rules), *self._taints(rules))
        return [Check.fixed(obstacle, mask) for obstacle, mask in masks if not mask.all()]

    def _cordons(self, rules: NodeRules) -> Iterator[tuple[str, Mask]]:
        table = self._table
        if not rules.tolerates(_CORDON):
            yield (
                "under cordon",
                table.derived("open", lambda: np.array([not n.cordoned for n in table.nodes], np.bool_)),
            )

    def _labels(self, rules: NodeRules) -> Iterator[tuple[str, Mask]]:
        for requirement in rules.selector:
            yield f"without the label {requirement}", with_labels(self._table, (requirement,))
        if rules.affinity is not None:
            yield "outside the pod's node affinity", selected_by(self._table, rules.affinity)

    def _taints(self, rules: NodeRules) -> Iterator[tuple[str, Mask]]:
        """One mask for each key, since autoscalers give every node that they drain a value of its own."""
        taint_sets = self._table.coded("taints", lambda node: node.taints)
        barred = defaultdict[str, list[tuple[Taint, int]]](list)
        for taints, code in taint_sets.codes.items():
            for taint in taints:
                if taint.effect in _BARRING_EFFECTS and not rules.tolerates(taint):
                    barred[taint.key].append((taint, code))
        for key, uses in sorted(barred.items()):
            verdicts = np.ones(len(taint_sets.codes), np.bool_)
            verdicts[[code for _, code in uses]] = False
            names = {str(taint) for taint, _ in uses}
            yield f"with the untolerated taint {names.pop() if len(names) == 1 else key}", verdicts[taint_sets.column]
