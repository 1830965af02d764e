"""For each selector that some pod uses, where the matching pods are. It is updated as pods come and go."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import TypeVar

from moorage.fit.changes import Changes
from moorage.fit.peers.anchors import Anchors
from moorage.fit.peers.domains import Domains, Presence
from moorage.fit.peers.parts import parts_of
from moorage.fit.peers.residents import Residents
from moorage.fit.rule import Rule
from moorage.fit.table import Mask, NodeTable
from moorage.model.kinds import NAMESPACE
from moorage.model.meta import Labels
from moorage.model.namespace import Namespace
from moorage.model.peers import PeerRules, PodSelector, PodTerm
from moorage.model.pod import Pod
from moorage.model.selectors import matches

_COMPANION_WEIGHT = 1  # What a pod's required affinity counts for in the preferences of those it selects.

_Key = TypeVar("_Key", str, PodTerm)


class Selection:
    """The pods that one `PodSelector` selects. A change to them or to rules about them publishes the set as a topic."""

    def __init__(self, pods: PodSelector, table: NodeTable) -> None:
        self.pods = pods
        self.members = Presence(table)
        self.repellers: dict[str, Presence] = {}  # By topology key: the pods with required anti-affinity to them.
        self.exemptions: dict[PodTerm, Presence] = {}  # Those among a wider set's repellers that except these pods.
        self.wishers: dict[str, Presence] = {}  # The summed weights of other pods' preferences for or against them.
        self.users = self.waiting_users = 0

    def rest(self) -> None:
        for presence in (self.members, *self.repellers.values(), *self.exemptions.values(), *self.wishers.values()):
            presence.rest()


class Members:
    """The pods that a term selects, as the selections of its parts."""

    def __init__(self, pods: PodSelector, whole: Selection, exceptions: list[Selection]) -> None:
        self.name, self.topic = str(pods), whole.pods
        self.whole, self.exceptions = whole, exceptions
        self.users = 0

    def by(self, key: str) -> Domains:
        domains = self.whole.members.by(key)
        return domains.without(each.members.by(key) for each in self.exceptions) if self.exceptions else domains

    def among(self, key: str, name: Hashable, nodes: Callable[[], Mask]) -> Domains:
        domains = self.whole.members.among(key, name, nodes)
        parts = (each.members.among(key, name, nodes) for each in self.exceptions)
        return domains.without(parts) if self.exceptions else domains


class Selections(Rule):
    """A selection is kept while a waiting or resident pod uses it."""

    def __init__(self, table: NodeTable, changes: Changes) -> None:
        self.tracked: dict[PodSelector, Selection] = {}
        self._table, self._changes = table, changes
        self._members: dict[PodSelector, Members] = {}  # For the sets as the pods' terms name them.
        self._anchors = Anchors[Selection]()
        self._residents: dict[str, Residents] = {}  # By namespace.
        self._namespace_labels: dict[str, Labels] = {}
        self._latest: tuple[Pod, list[Selection]] | None = None  # One decision asks about its pod several times.

    def of(self, pods: PodSelector) -> Members:
        """For a pod that is only being explained, they are counted on the spot and not kept."""
        return self._members.get(pods) or self._assemble(
            pods, lambda part: self.tracked.get(part) or self._gather(part)
        )

    def containing(self, pod: Pod) -> Sequence[Selection]:
        if not self.tracked:
            return ()
        if self._latest is None or self._latest[0] is not pod:
            self._latest = pod, [each for each in self._anchors.near(pod) if self.selects(each.pods, pod)]
        return self._latest[1]

    def selects(self, pods: PodSelector, pod: Pod) -> bool:
        namespace_labels = self._namespace_labels.get(pod.namespace, {})
        for clause in pods.clauses:
            if not (clause.covers(pod.namespace, namespace_labels) and matches(clause.labels, pod.labels)):
                return False
        return not (pod.deleting and pods.without_terminating)

    def count_waiting(self, rules: PeerRules, sign: int) -> None:
        for pods in rules.selectors:
            members = self._use(pods, sign)
            for selection in (members.whole, *members.exceptions):
                selection.waiting_users += sign
                if not selection.waiting_users:
                    selection.rest()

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
        repelling = Counter(
            (part, PodTerm(parts.whole, term.topology_key), node)
            for pod, node in residents
            for term in (pod.constraints.peers.repels if pod.constraints.peers else ())
            for parts in [parts_of(term.pods)]
            for part in (parts.whole, *parts.exceptions)
        )
        if repelling != {
            (pods, term, node): count
            for pods, each in self.tracked.items()
            for term, presence in ({PodTerm(pods, k): v for k, v in each.repellers.items()} | each.exemptions).items()
            for node, count in presence.by_node.items()
        }:
            yield "the anti-affinity terms in force differ from those of the pods"

    def _count_member(self, pod: Pod, node: str, sign: int) -> None:
        for selection in self.containing(pod):
            selection.members.add(node, sign)
            self._changes.publish(selection.pods)

    def _count_carrier(self, rules: PeerRules, node: str, sign: int) -> None:
        members = {pods: self._use(pods, sign) for pods in rules.selectors}
        for term in rules.repels:
            whole, key = members[term.pods].whole, term.topology_key
            self._add(whole.repellers, key, node, sign)
            for exception in members[term.pods].exceptions:
                self._add(exception.exemptions, PodTerm(whole.pods, key), node, sign)
            self._changes.publish(whole.pods)
        for term in rules.affinity:
            self._wish(members[term.pods], term.topology_key, node, sign * _COMPANION_WEIGHT)
        for weight, term in rules.preferences.pods:
            self._wish(members[term.pods], term.topology_key, node, sign * weight)

    def _wish(self, members: Members, key: str, node: str, weight: int) -> None:
        """A pod's score sums the wishes about all its selections, so an exception takes the weight off again."""
        self._add(members.whole.wishers, key, node, weight)
        for exception in members.exceptions:
            self._add(exception.wishers, key, node, -weight)

    def _add(self, by_key: dict[_Key, Presence], key: _Key, node: str, count: int) -> None:
        presence = by_key[key] = by_key.get(key) or Presence(self._table)
        presence.add(node, count)
        if not presence.by_node:
            del by_key[key]

    def _use(self, pods: PodSelector, sign: int) -> Members:
        members = self._members.get(pods)
        if members is None:
            members = self._members[pods] = self._assemble(pods, lambda part: self._track(part, 1))
        members.users += sign
        if not members.users:
            del self._members[pods]
            for selection in (members.whole, *members.exceptions):
                self._track(selection.pods, -1)
        return members

    def _assemble(self, pods: PodSelector, selection_of: Callable[[PodSelector], Selection]) -> Members:
        whole, exceptions = parts_of(pods)
        return Members(pods, selection_of(whole), list(map(selection_of, exceptions)))

    def _track(self, pods: PodSelector, sign: int) -> Selection:
        selection = self.tracked.get(pods)
        if selection is None:
            selection = self.tracked[pods] = self._gather(pods)
            self._anchors.add(selection, pods)
            self._latest = None
        selection.users += sign
        if not selection.users:
            del self.tracked[pods]
            self._anchors.remove(selection)
            self._latest = None
        return selection

    def _gather(self, pods: PodSelector) -> Selection:
        selection, first = Selection(pods, self._table), pods.clauses[0]
        lists = [each for clause in pods.clauses for each in clause.labels if each.operator == "In"]
        for namespace in self._residents if first.namespace_selector is not None else dict.fromkeys(first.namespaces):
            if namespace in self._residents and first.covers(namespace, self._namespace_labels.get(namespace, {})):
                for pod, node in self._residents[namespace].shortlist(lists):
                    if self.selects(pods, pod):
                        selection.members.add(node, 1)
        return selection
