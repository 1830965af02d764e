"""What a pod demands, or would like, of where other pods are."""

from moorage.model.meta import Labels, Value
from moorage.model.selectors import NodeTerm, Selector, matches


class Clause(Value, frozen=True):
    """Pods with certain labels, in the listed namespaces or in those that a selector picks."""

    labels: Selector
    namespaces: tuple[str, ...]
    namespace_selector: Selector | None = None

    def covers(self, namespace: str, namespace_labels: Labels) -> bool:
        selector = self.namespace_selector
        return namespace in self.namespaces or (selector is not None and matches(selector, namespace_labels))


class PodSelector(Value, frozen=True):
    """The pods that meet all the clauses."""

    clauses: tuple[Clause, ...]
    without_terminating: bool = False

    def takes_in(self, namespace: str, labels: Labels, *, in_doubt: bool) -> bool:
        """Without the namespace's labels. `in_doubt` is the answer where those would decide."""
        return all(
            (namespace in each.namespaces or (in_doubt and each.namespace_selector is not None))
            and matches(each.labels, labels)
            for each in self.clauses
        )

    def __str__(self) -> str:
        labels = ",".join(dict.fromkeys(str(each) for clause in self.clauses for each in clause.labels))
        return f"pod matching {labels}" if labels else "pod"


class PodTerm(Value, frozen=True):
    pods: PodSelector
    topology_key: str  # Nodes with one value of this label form a domain.


class Spread(Value, frozen=True):
    term: PodTerm
    max_skew: int
    min_domains: int
    honours_node_affinity: bool
    honours_taints: bool


class Preferences(Value, frozen=True):
    nodes: tuple[tuple[int, NodeTerm], ...] = ()  # Each with its weight.
    pods: tuple[tuple[int, PodTerm], ...] = ()  # The weight is negative for anti-affinity.
    spread: tuple[Spread, ...] = ()


INDIFFERENT = Preferences()  # Shared by identity, like `UNCONSTRAINED`.


class PeerRules(Value, frozen=True):
    affinity: tuple[PodTerm, ...] = ()
    anti_affinity: tuple[PodTerm, ...] = ()
    repels: tuple[PodTerm, ...] = ()  # The same terms as they act on others, once the pod is on a node.
    spread: tuple[Spread, ...] = ()
    preferences: Preferences = INDIFFERENT
    selectors: tuple[PodSelector, ...] = ()  # All that the above name, once each.

    @property
    def term_count(self) -> int:
        """A term about pods can cost a walk over many of them, so it counts as twenty about nodes."""
        about_nodes = sum(len(term.match_expressions) + len(term.match_fields) for _, term in self.preferences.nodes)
        about_pods = self.affinity, self.anti_affinity, self.spread, self.preferences.pods, self.preferences.spread
        return about_nodes + 20 * sum(map(len, about_pods))
