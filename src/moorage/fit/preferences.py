"""Soft preferences. They order the nodes that fit, and never remove one."""

from collections.abc import Sequence

import numpy as np

from moorage.fit.node_match import selected_by, untolerated
from moorage.fit.peers.selections import Selections
from moorage.fit.peers.spread import TopologySpread
from moorage.fit.rule import ALL
from moorage.fit.table import Integers, Mask, NodeTable, Scores
from moorage.model.constraints import NodeRules
from moorage.model.peers import INDIFFERENT, Preferences
from moorage.model.pod import Pod
from moorage.model.selectors import NodeSelector

# kube-scheduler's weights.
_TAINTS, _NODE_AFFINITY, _POD_AFFINITY, _SPREAD, DEVICES_WEIGHT = 3, 2, 2, 2, 2

Score = tuple[int, Integers]  # A weight, and a number for each node. Higher is better, on no particular scale.


class Scorer:
    def __init__(self, table: NodeTable, selections: Selections, spread: TopologySpread) -> None:
        self.enabled = True
        self._table, self._selections, self._spread = table, selections, spread

    def of(self, pod: Pod, of_claims: Sequence[Score] = ()) -> list[Score]:
        """Empty for a pod that is indifferent, which is then placed without a scan."""
        if not self.enabled:
            return []
        if of_claims:
            return [*self.of(pod), *of_claims]
        by_taints = self._table.derived(("soft taints", pod.node_rules), self._by_taints, pod.node_rules)
        wishes = pod.constraints.peers.preferences if pod.constraints.peers else INDIFFERENT
        if wishes is INDIFFERENT and not (
            self._selections.tracked and any(c.wishers for c in self._selections.containing(pod))
        ):
            return by_taints
        weighted = (
            (_NODE_AFFINITY, self._by_nodes(wishes)),
            (_POD_AFFINITY, self._by_pods(pod, wishes)),
            (_SPREAD, self._by_spread(pod, wishes)),
        )
        return by_taints + [(weight, np.sum(columns, axis=0)) for weight, columns in weighted if columns]

    def _by_taints(self, rules: NodeRules) -> list[Score]:
        counts = untolerated(self._table, rules, ("PreferNoSchedule",))
        return [(_TAINTS, -counts)] if counts.any() else []

    def _by_nodes(self, wishes: Preferences) -> list[Integers]:
        table = self._table
        return [
            weight * table.derived(term, selected_by, table, NodeSelector((term,))) for weight, term in wishes.nodes
        ]

    def _by_pods(self, pod: Pod, wishes: Preferences) -> list[Integers]:
        """The pod's own preferred affinities, and those of other pods that select it."""
        selections = self._selections
        own = [weight * selections.of(term.pods).by(term.topology_key).around(ALL) for weight, term in wishes.pods]
        return own + [
            each.by(key).around(ALL)
            for selection in selections.containing(pod)
            for key, each in selection.wishers.items()
        ]

    def _by_spread(self, pod: Pod, wishes: Preferences) -> list[Integers]:
        """A node that is in no domain is worse than one in the fullest."""
        keys = tuple(spread.term.topology_key for spread in wishes.spread)
        spreads = (self._spread.domains(pod, spread, keys) for spread in wishes.spread)
        crowding = [(domains.taking_part, domains.around(ALL)) for domains in spreads]
        return [-np.where(taking_part, counts, counts.max() + 1) for taking_part, counts in crowding]


def points(weighted: list[Score], feasible: Mask) -> Scores:
    """Each score, scaled to 0-100 over the nodes that fit. Whole numbers, so the node sort policy only breaks ties."""
    total = np.zeros(len(feasible))
    for weight, column in weighted:
        lowest, highest = column[feasible].min(), column[feasible].max()
        if highest > lowest:
            total += weight * np.ceil(100.0 * (column - lowest) / (highest - lowest))
    return total
