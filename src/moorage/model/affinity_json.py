"""From a pod's `affinity` and `topologySpreadConstraints` to their views."""

from msgspec import field

from moorage.model.meta import Metadata, Wire, shared
from moorage.model.peers import INDIFFERENT, Clause, PeerRules, PodSelector, PodTerm, Preferences, Spread
from moorage.model.selectors import LabelSelector, NodeSelector, NodeTerm, Requirement, Selector, matches, selector_for

_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
_NOTHING: Selector = (Requirement("nothing", "In", ()),)


class _PreferredNodes(Wire, frozen=True):
    weight: int = 1
    preference: NodeTerm = NodeTerm()


class _NodeAffinity(Wire, frozen=True):
    required: NodeSelector | None = field(default=None, name=_REQUIRED)
    preferred: tuple[_PreferredNodes, ...] = field(default=(), name=_PREFERRED)


class _Term(Wire, frozen=True):
    """The API server has already folded `matchLabelKeys` into the selector."""

    topology_key: str = ""
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None

    def clause(self, carrier: Metadata) -> Clause:
        labels = _NOTHING if self.label_selector is None else self.label_selector.requirements
        if self.namespace_selector is None:
            return Clause(labels, self.namespaces or (carrier.namespace,))
        return Clause(labels, self.namespaces, self.namespace_selector.requirements)

    def own_clause(self, carrier: Metadata) -> Clause:
        """As kube-scheduler reads a term while placing its carrier, and so as autoscalers do.

        It also tries the namespace selector on no labels at all, so one with only `NotIn` and `DoesNotExist` picks
        every namespace.
        """
        clause = self.clause(carrier)
        picks_all = clause.namespace_selector is not None and matches(clause.namespace_selector, {})
        return Clause(clause.labels, (), ()) if picks_all else clause

    def view(self, clause: Clause) -> PodTerm:
        return PodTerm(shared(PodSelector((clause,))), self.topology_key)


class _PreferredPods(Wire, frozen=True):
    weight: int = 1
    pod_affinity_term: _Term = _Term()


class _PodAffinity(Wire, frozen=True):
    required: tuple[_Term, ...] = field(default=(), name=_REQUIRED)
    preferred: tuple[_PreferredPods, ...] = field(default=(), name=_PREFERRED)

    def wishes(self, carrier: Metadata, sign: int) -> tuple[tuple[int, PodTerm], ...]:
        weighted = ((wish.weight, wish.pod_affinity_term) for wish in self.preferred)
        return tuple((sign * weight, term.view(term.clause(carrier))) for weight, term in weighted)


class AffinityJson(Wire, frozen=True):
    node_affinity: _NodeAffinity = _NodeAffinity()
    pod_affinity: _PodAffinity = _PodAffinity()
    pod_anti_affinity: _PodAffinity = _PodAffinity()


class SpreadJson(Wire, frozen=True):
    topology_key: str = ""
    max_skew: int = 1
    min_domains: int = 1
    when_unsatisfiable: str = "DoNotSchedule"
    label_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    node_affinity_policy: str = "Honor"
    node_taints_policy: str = "Ignore"

    def view(self, carrier: Metadata) -> Spread:
        labels: Selector = ()
        if self.label_selector is not None:  # Servers before 1.34 leave `matchLabelKeys` to the scheduler.
            own = {key: carrier.labels[key] for key in self.match_label_keys if key in carrier.labels}
            labels = tuple(dict.fromkeys(self.label_selector.requirements + selector_for(own)))
        # Unlike in affinity, an empty selector counts no pods.
        pods = PodSelector((Clause(labels or _NOTHING, (carrier.namespace,)),), without_terminating=True)
        return Spread(
            PodTerm(shared(pods), self.topology_key),
            self.max_skew,
            self.min_domains,
            honours_node_affinity=self.node_affinity_policy == "Honor",
            honours_taints=self.node_taints_policy == "Honor",
        )


def peer_rules(carrier: Metadata, affinity: AffinityJson, spreads: tuple[SpreadJson, ...]) -> PeerRules | None:
    near, apart = affinity.pod_affinity, affinity.pod_anti_affinity
    if not (
        spreads
        or near.required
        or near.preferred
        or apart.required
        or apart.preferred
        or affinity.node_affinity.preferred
    ):
        return None
    # One pod matches them all.
    companions = shared(PodSelector(tuple(term.own_clause(carrier) for term in near.required)))
    seeks = tuple(PodTerm(companions, term.topology_key) for term in near.required)
    avoids = tuple(term.view(term.own_clause(carrier)) for term in apart.required)
    repels = tuple(term.view(term.clause(carrier)) for term in apart.required)
    spread = tuple(each.view(carrier) for each in spreads if each.when_unsatisfiable == "DoNotSchedule")
    wishes = Preferences(
        nodes=tuple((wish.weight, wish.preference) for wish in affinity.node_affinity.preferred),
        pods=near.wishes(carrier, 1) + apart.wishes(carrier, -1),
        spread=tuple(each.view(carrier) for each in spreads if each.when_unsatisfiable != "DoNotSchedule"),
    )
    terms = (
        *seeks,
        *avoids,
        *repels,
        *(term for _, term in wishes.pods),
        *(each.term for each in spread + wishes.spread),
    )
    selectors = tuple(dict.fromkeys(term.pods for term in terms))
    return PeerRules(seeks, avoids, repels, spread, INDIFFERENT if wishes == INDIFFERENT else wishes, selectors)
