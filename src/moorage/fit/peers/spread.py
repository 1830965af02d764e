"""Topology spread: with this pod, the node's domain is at most `maxSkew` ahead of the emptiest."""

from collections.abc import Sequence
from functools import partial

from moorage.fit.changes import NODES
from moorage.fit.node_match import selected_by, untolerated, with_labels
from moorage.fit.peers.domains import Domains, has_label
from moorage.fit.peers.selections import Selections
from moorage.fit.remedy import RELAX, Change
from moorage.fit.rule import Filter, Rule
from moorage.fit.table import Mask, NodeTable
from moorage.model.constraints import NodeRules
from moorage.model.node import BARRING_EFFECTS
from moorage.model.peers import Spread
from moorage.model.pod import Pod

_SOFTEN = Change("make the topology spread ScheduleAnyway", RELAX)


class TopologySpread(Rule):
    def __init__(self, table: NodeTable, selections: Selections) -> None:
        self._table, self._selections = table, selections

    def filters(self, pod: Pod) -> Sequence[Filter]:
        spreads = pod.constraints.peers.spread if pod.constraints.peers else ()
        if not spreads:
            return ()
        keys = tuple(spread.term.topology_key for spread in spreads)
        labelled = self._table.derived((TopologySpread, keys), self._labelled, keys)
        return labelled + [self._within_skew(pod, spread, keys) for spread in spreads]

    def domains(self, pod: Pod, spread: Spread, keys: tuple[str, ...]) -> Domains:
        """A node takes part only if it has all the topology `keys`, and passes the policies of `spread`."""
        table = self._table
        who = keys, pod.node_rules, spread.honours_node_affinity, spread.honours_taints
        members = self._selections.of(spread.term.pods)
        return members.among(spread.term.topology_key, who, lambda: table.derived(who, self._taking_part, *who))

    def _labelled(self, keys: tuple[str, ...]) -> list[Filter]:
        masks = {key: has_label(self._table, key) for key in keys}
        return [
            Filter.fixed(f"without the label {key}", mask, (), _SOFTEN) for key, mask in masks.items() if not mask.all()
        ]

    def _within_skew(self, pod: Pod, spread: Spread, keys: tuple[str, ...]) -> Filter:
        members, domains = self._selections.of(spread.term.pods), self.domains(pod, spread, keys)
        most = domains.lowest(spread.min_domains) + spread.max_skew - self._selections.selects(spread.term.pods, pod)
        obstacle = f"whose {spread.term.topology_key} would be skewed by more than {spread.max_skew}"
        return Filter(obstacle, partial(domains.has_at_most, most), (members.topic, NODES), None, _SOFTEN)

    def _taking_part(self, keys: tuple[str, ...], rules: NodeRules, by_affinity: bool, by_taints: bool) -> Mask:  # noqa: FBT001
        table, mask = self._table, self._table.everywhere()
        for key in keys:
            mask &= has_label(table, key)
        if by_affinity:
            mask &= with_labels(table, rules.selector)
            if rules.affinity is not None:
                mask &= selected_by(table, rules.affinity)
        if by_taints:
            mask &= untolerated(table, rules, BARRING_EFFECTS) == 0
        return mask
