"""For each selector that some pod uses, where the matching pods are. It is updated as pods come and go."""

from collections import Counter
from collections.abc import Iterator, Sequence

from moorage.fit.changes import Changes
from moorage.fit.peers.domains import Presence
from moorage.fit.peers.residents import Residents
from moorage.fit.rule import Rule
from moorage.fit.table import NodeTable
from moorage.model.counts import Groups
from moorage.model.kinds import NAMESPACE
from moorage.model.meta import Labels
from moorage.model.namespace import Namespace
from moorage.model.peers import PeerRules, PodSet, PodTerm
from moorage.model.pod import Pod
from moorage.model.selectors import matches

_UNANCHORED = ("", "")
_COMPANION_WEIGHT = 1  # What a pod's required affinity counts for in the preferences of those it selects.


class Selection:
    """The pods that one `PodSet` selects. A change to them or to rules about them publishes the set as a topic."""

    def __init__(self, pods: PodSet, table: NodeTable) -> None:
        self.pods, self.name = pods, str(pods)
        self.lists = [each for clause in pods.clauses for each in clause.labels if each.operator == "In"]
        self.members = Presence(table)
        self.repellers: dict[str, Presence] = {}  # By topology key: the pods with required anti-affinity to them.
        self.wishers: dict[str, Presence] = {}  # The summed weights of other pods' preferences for or against them.
        self.users = self.waiting_users = 0
        self.anchors: list[tuple[str, str]] = []


class Selections(Rule):
    """A selection is kept while a waiting or resident pod uses it.

    It is indexed by a label that all its members have, so each pod is tested against only a few selections.
    """

    def __init__(self, table: NodeTable, changes: Changes) -> None:
        self.tracked: dict[PodSet, Selection] = {}
        self._table, self._changes = table, changes
        self._by_anchor = Groups[tuple[str, str], Selection]()
        self._residents: dict[str, Residents] = {}  # By namespace.
        self._namespace_labels: dict[str, Labels] = {}
        self._latest: tuple[Pod, list[Selection]] | None = None  # One decision asks about its pod several times.

    def of(self, pods: PodSet) -> Selection:
        """For a pod that is only being explained, the selection is counted on the spot and not kept."""
        return self.tracked.get(pods) or self._gather(pods)

    def containing(self, pod: Pod) -> Sequence[Selection]:
        if not self.tracked:
            return ()
        if self._latest is None or self._latest[0] is not pod:
            filed, anchors = self._by_anchor.get, (*pod.labels.items(), _UNANCHORED)
            self._latest = (
                pod,
                [each for anchor in anchors for each in filed(anchor, ()) if self.selects(each.pods, pod)],
            )
        return self._latest[1]

    def selects(self, pods: PodSet, pod: Pod) -> bool:
        namespace_labels = self._namespace_labels.get(pod.namespace, {})
        for clause in pods.clauses:
            if not (clause.covers(pod.namespace, namespace_labels) and matches(clause.labels, pod.labels)):
                return False
        return not (pod.deleting and pods.without_terminating)

    def count_waiting(self, rules: PeerRules, sign: int) -> None:
        for pods in rules.pod_sets:
            selection = self._use(pods, sign)
            selection.waiting_users += sign
            if not selection.waiting_users:
                for presence in (selection.members, *selection.repellers.values(), *selection.wishers.values()):
                    presence.rest()

    def count(self, pod: Pod, node: str, sign: int) -> None:
        residents = self._residents.get(pod.namespace) or self._residents.setdefault(pod.namespace, Residents())
        residents.count(pod, node, sign)
        if not residents.pods:
            del self._residents[pod.namespace]
        if self.tracked:
            self._count_member(pod, node, sign)
        if (rules := pod.constraints.peers) is not None:
            self._count_carrier(rules, node, sign)

    def renew(self, pod: Pod, node: str) -> None:
        """Keep this copy of a resident in place of an equal one, so that the old one can be freed."""
        self._residents[pod.namespace].pods[pod.uid] = pod, node

    def set_namespace(self, name: str, namespace: Namespace | None) -> None:
        labels = namespace.labels if namespace else {}
        if labels == self._namespace_labels.get(name, {}):
            return
        residents = self._residents.get(name, Residents()).pods.values()
        for pod, node in residents:
            self._count_member(pod, node, -1)
        self._namespace_labels[name], self._latest = labels, None
        if not labels:
            del self._namespace_labels[name]
        for pod, node in residents:
            self._count_member(pod, node, 1)
        self._changes.publish((NAMESPACE, name))

    def audit(self, residents: Sequence[tuple[Pod, str]]) -> Iterator[str]:
        members = Counter((selection, node) for pod, node in residents for selection in self.containing(pod))
        if members != {(c, node): count for c in self.tracked.values() for node, count in c.members.by_node.items()}:
            yield "the counts for affinity and spread differ from those of the pods"
        carried = ((pod.constraints.peers, node) for pod, node in residents)
        repelling = Counter((term, node) for rules, node in carried if rules for term in rules.repels)
        if repelling != {
            (PodTerm(selection.pods, key), node): count
            for selection in self.tracked.values()
            for key, presence in selection.repellers.items()
            for node, count in presence.by_node.items()
        }:
            yield "the anti-affinity terms in force differ from those of the pods"

    def _count_member(self, pod: Pod, node: str, sign: int) -> None:
        for selection in self.containing(pod):
            selection.members.add(node, sign)
            self._changes.publish(selection.pods)

    def _count_carrier(self, rules: PeerRules, node: str, sign: int) -> None:
        selections = {pods: self._use(pods, sign) for pods in rules.pod_sets}
        for term in rules.repels:
            self._add(selections[term.pods].repellers, term.topology_key, node, sign)
            self._changes.publish(term.pods)
        for term in rules.affinity:
            self._add(selections[term.pods].wishers, term.topology_key, node, sign * _COMPANION_WEIGHT)
        for weight, term in rules.preferences.pods:
            self._add(selections[term.pods].wishers, term.topology_key, node, sign * weight)

    def _add(self, by_key: dict[str, Presence], key: str, node: str, count: int) -> None:
        presence = by_key[key] = by_key.get(key) or Presence(self._table)
        presence.add(node, count)
        if not presence.by_node:
            del by_key[key]

    def _use(self, pods: PodSet, sign: int) -> Selection:
        selection = self.tracked.get(pods)
        if selection is None:
            selection = self.tracked[pods] = self._gather(pods)
            choices = [[(each.key, value) for value in dict.fromkeys(each.values)] for each in selection.lists]
            selection.anchors = min(choices, key=self._rivals, default=[_UNANCHORED])
            self._file(selection, 1)
        selection.users += sign
        if not selection.users:
            del self.tracked[pods]
            self._file(selection, -1)
        return selection

    def _rivals(self, anchors: list[tuple[str, str]]) -> int:
        return sum(len(self._by_anchor[anchor]) for anchor in anchors)

    def _file(self, selection: Selection, sign: int) -> None:
        self._latest = None
        for anchor in selection.anchors:
            self._by_anchor.add(anchor, selection, sign)

    def _gather(self, pods: PodSet) -> Selection:
        selection, first = Selection(pods, self._table), pods.clauses[0]
        for namespace in self._residents if first.namespace_selector is not None else dict.fromkeys(first.namespaces):
            if namespace in self._residents and first.covers(namespace, self._namespace_labels.get(namespace, {})):
                for pod, node in self._residents[namespace].shortlist(selection.lists):
                    if self.selects(pods, pod):
                        selection.members.add(node, 1)
        return selection
