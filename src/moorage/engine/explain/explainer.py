"""Going through all that stands between a pod and a node."""

from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from moorage.config.orders import HoldOrder
from moorage.engine.controllers.gangs.objections import refusal_of, warnings_of
from moorage.engine.core.estimate import Estimate, unknown
from moorage.engine.core.gang import Gang
from moorage.engine.core.hold import Hold
from moorage.engine.core.job import job_of
from moorage.engine.core.pod_info import APPLYING, ASSUMED, BACKOFF, FORMING, REJECTED, PodInfo
from moorage.engine.core.viewer import ADMINISTRATOR, Viewer
from moorage.engine.engine import Engine
from moorage.engine.explain.answer import Explanation, State
from moorage.engine.explain.foresight import as_submitted, foresee
from moorage.engine.explain.kept_for import kept_for, why_hopeless
from moorage.engine.explain.kept_from import KeptFrom
from moorage.engine.explain.kept_words import nomination_in_words
from moorage.engine.explain.past_usage import past_usage
from moorage.engine.explain.prospects import gang_prospect, preemption_prospect, swap_prospect
from moorage.engine.explain.start import estimate_of, in_line
from moorage.engine.explain.supposed_gang import Prospect, gang_key, prospect_of
from moorage.engine.pending.quota_line import quota_line
from moorage.engine.writers.binding.attempt import Attempt
from moorage.fit.explanation import Verdict, judge
from moorage.fit.rule import ALL
from moorage.model.pod import Pod
from moorage.model.pod_groups import PodGroup
from moorage.model.refusal import Reason, Refusal
from moorage.model.words import in_words
from moorage.queues.application import Application

FORECASTS_MAX = 10  # For the unlike pods of one question that have not been submitted.


class _Standing(NamedTuple):
    state: State
    summary: str
    holds_back: bool


class Explainer:
    """For one question. Pods of one shape share a verdict, so it should not outlive that."""

    def __init__(
        self, engine: Engine, now_s: float = 0, viewer: Viewer = ADMINISTRATOR, company: Sequence[Pod] = ()
    ) -> None:
        """The engine's own time stands still while nothing happens, so a live caller gives the real one.

        `company` are the pods that would be submitted together.
        """
        self._company, self._prospects = company, dict[Hashable, Prospect]()
        self._engine, self._viewer, self._now_s = engine, viewer, max(now_s, engine.clock.now_s)
        self._barriers: dict[Hashable, list[_Standing]] = {}
        self._kept_rooms: dict[Hashable, str] = {}
        self._past_usages: dict[Hashable, str] = {}
        self._estimates: dict[Hashable, Estimate] = {}
        self._hopeless: dict[Hashable, str] = {}
        self._verdicts: dict[Hashable, Verdict] = {}
        self._gangs: dict[tuple[Gang, bool], str] = {}
        self._held: dict[str, Refusal | None] | None = None  # By UID.
        self._preemptions: dict[Hashable, str] = {}

    def explain(self, pod: Pod, notes: Sequence[str] = ()) -> Explanation:
        """Of the engine's own copy of the pod. One that it does not know is judged as if it were submitted now."""
        info = self._engine.pods.get(pod.uid)
        pod = info.pod if info else self._engine.gangs.objects.with_topology(pod)
        gang = self._gang(info) if info else self._prospect(pod).obstacle
        if settled := self._past_the_filters(pod, info):
            why = tuple(filter(None, (settled.summary, gang))) if settled.holds_back else ()
            node = info.node if info else pod.node
            return Explanation(
                pod.namespace,
                pod.name,
                settled.state,
                not why,
                settled.summary,
                why,
                node,
                gang=gang,
                preemption=self._preemption(info) if info and info.is_preemptor else "",
            )

        alone, verdict, standings = self._hindrances(pod, info)
        reasons = tuple(dict.fromkeys(each.summary for each in standings if each.holds_back))
        return Explanation(
            pod.namespace,
            pod.name,
            standings[0].state,
            can_start=not reasons,
            summary=standings[0].summary,
            reasons=reasons,
            nodes=verdict.nodes,
            feasible_nodes=verdict.feasible,
            obstacles=verdict.obstacles,
            nearest_miss=verdict.nearest_miss,
            advice=() if gang else verdict.advice,  # A node for one member would not start the gang.
            notes=(*notes, *self._notes_on_gang(pod)) if info is None else tuple(notes),
            gang=gang,
            kept_room=self._kept_room(info, lacks_nodes=bool(gang) or not alone.feasible) if info and reasons else "",
            preemption=self._preemption(info) if info and reasons else "",
            past_usage=self._past_usage(info) if info and info.application and reasons else "",
            orders=_orders_for(info.application) if info and info.application else (),
            estimate=self._estimate(pod, info, standings[0].state),
        )

    def summary(self, pod: Pod) -> str:
        """That of `explain`, without the cost of all the rest."""
        return self.reasons(pod)[0]

    def reasons(self, pod: Pod) -> list[str]:
        """Likewise. The first is the summary, even for a pod that nothing holds back."""
        info = self._engine.pods.get(pod.uid)
        pod = info.pod if info else pod
        if settled := self._past_the_filters(pod, info):
            return [settled.summary]
        first, *others = self._hindrances(pod, info)[2]
        return list(dict.fromkeys((first.summary, *(each.summary for each in others))))

    def prepare(self) -> Iterator[None]:
        """Go down the line for the limits in steps. Otherwise the first answer about a limit does that all at once."""
        engine, self._held = self._engine, {}
        for info, refusal in quota_line(engine.pods, engine.pending, engine.cluster):
            self._held[info.pod.uid] = refusal
            yield

    def _hindrances(self, pod: Pod, info: PodInfo | None) -> tuple[Verdict, Verdict, list[_Standing]]:
        """With the verdicts on the pod if no room were kept, and as things are."""
        kept = self._kept_from(pod, info)
        alone, verdict = self._verdict(pod, None), self._verdict(pod, kept)
        return alone, verdict, self._standings(pod, info, alone, verdict, self._kept_standings(pod, info, kept, alone))

    def _past_usage(self, info: PodInfo) -> str:
        if (key := (info.leaf, info.payer.user, info.payer.priorities.highest)) not in self._past_usages:
            self._past_usages[key] = past_usage(self._engine, self._viewer, info, self._now_s)
        return self._past_usages[key]

    def _estimate(self, pod: Pod, info: PodInfo | None, state: State) -> Estimate | None:
        engine = self._engine
        if info is not None:
            return estimate_of(engine, self._viewer, info, self._now_s)
        if state in (State.GATED, State.REJECTED) or whose_pod(engine, pod) or not self._now_s:
            return None
        if gang_key(engine, pod):
            return unknown("its gang has not been submitted")
        if state is State.FITS:
            return Estimate(int(self._now_s), "It is expected to start at once.")
        supposed = as_submitted(engine, pod, self._now_s)
        key = (
            engine.cluster.signature_of(pod),
            supposed.application and (supposed.leaf.path, supposed.payer.user),
            pod.priority,
            pod.time_limit,
        )
        if key not in self._estimates and supposed.application and len(self._estimates) < FORECASTS_MAX:
            estimate = engine.forecast.if_submitted(supposed, self._now_s)
            is_at_once = estimate.start_time is not None and estimate.start_time <= self._now_s
            self._estimates[key] = unknown("it waits for something other than room") if is_at_once else estimate
        return self._estimates.get(key)

    def _standings(
        self, pod: Pod, info: PodInfo | None, alone: Verdict, verdict: Verdict, kept: list[_Standing]
    ) -> list[_Standing]:
        """Everything between the pod and a node, in the order in which it has to get past them.

        `alone` is the verdict if no room were kept.
        """
        swap, gang = (
            swap_prospect(self._engine, info) if info else None,
            self._gang(info) if info else self._prospect(pod).obstacle,
        )
        is_at_gate = info is not None and info.phase is FORMING
        fits = verdict.feasible or (alone.feasible and kept)  # If only kept room is in the way, `kept` says it better.
        if swap is not None:
            nodes = _Standing(State.IN_LINE if swap[1] else State.UNSCHEDULABLE, swap[0], holds_back=not swap[1])
        elif fits or is_at_gate:  # Its own placeholders may be what fills the nodes.
            nodes = None
        else:
            nodes = _Standing(State.UNSCHEDULABLE, verdict.summary, holds_back=True)
        hindrances = (
            _gates(pod),
            self._other_scheduler(pod, verdict) if info else None,
            self._ordered_hold(info) if info else None,
            _admission(info) if info else self._refused_for_group(pod),
            self._limit(info) if info else self._foreseen(pod),
            nodes,
            _Standing(State.FORMING, gang, holds_back=True) if gang else None,
            *(kept if swap is None else ()),
            _retrying(info.refusal) if info and info.phase is BACKOFF else None,
        )
        if found := [each for each in hindrances if each]:
            return found
        if info is None:
            return [_Standing(State.FITS, verdict.summary, holds_back=False)]
        return [_Standing(State.IN_LINE, f"{verdict.summary} It is in line for its turn.", holds_back=False)]

    def _group(self, pod: Pod) -> PodGroup | None:
        return self._engine.gangs.objects.find(pod.namespace, pod.group)[1] if pod.group else None

    def _refused_for_group(self, pod: Pod) -> _Standing | None:
        refusal = refusal_of(group, pod) if (group := self._group(pod)) else None
        return _Standing(State.FORMING, refusal.message, holds_back=True) if refusal else None

    def _notes_on_gang(self, pod: Pod) -> list[str]:
        group = self._group(pod)
        return [*(warnings_of(group, pod) if group else ()), *filter(None, [self._prospect(pod).note])]

    def _prospect(self, pod: Pod) -> Prospect:
        """For a pod that has not been submitted."""
        engine = self._engine
        if pod.node or pod.finished or (key := gang_key(engine, pod)) is None:
            return Prospect()
        if key not in self._prospects:
            members = [
                each for each in self._company if not (each.node or each.finished) and gang_key(engine, each) == key
            ]
            self._prospects[key] = prospect_of(engine, members or [pod], self._now_s)
        return self._prospects[key]

    def _gang(self, info: PodInfo | None) -> str:
        if info is None or info.gang is None or not info.is_pending:
            return ""
        if (key := (info.gang, self._limit(info) is None)) not in self._gangs:
            self._gangs[key] = gang_prospect(self._engine, self._viewer, info.gang, names_limit=key[1])
        at_gate = info.gang.why_not_in_line(info) if info.phase is FORMING else None
        return self._gangs[key] or (at_gate.message if at_gate else "")

    def _kept_from(self, pod: Pod, info: PodInfo | None) -> KeptFrom | None:
        engine = self._engine
        if not (engine.finder.has_reservations or engine.kept) or whose_pod(engine, pod):
            return None
        asker = in_line(info) if info else as_submitted(engine, pod, self._now_s)
        return KeptFrom(engine, self._viewer, asker, self._now_s) if asker else None

    def _kept_standings(self, pod: Pod, info: PodInfo | None, kept: KeptFrom | None, alone: Verdict) -> list[_Standing]:
        if kept is None:
            return []
        gang = info.gang if info and info.gang and info.gang.is_contending and not info.gang.is_committed else None
        if (key := gang or pod.uid) not in self._barriers:
            in_quota, on_nodes = kept.in_quota(), kept.on_nodes()
            if not (in_quota or on_nodes) and (miss := alone.nearest_miss):
                on_nodes = kept.on(miss.node)
            found = (State.UNSCHEDULABLE, on_nodes), (State.OVER_LIMIT, in_quota)
            self._barriers[key] = [_Standing(state, why, holds_back=True) for state, why in found if why]
        return self._barriers[key]

    def _kept_room(self, info: PodInfo, *, lacks_nodes: bool) -> str:
        if (asker := in_line(info)) is None:
            return ""
        job = job_of(asker)
        if job.identity not in self._kept_rooms:
            self._kept_rooms[job.identity] = kept_for(self._engine, self._viewer, asker, self._now_s)
        if self._kept_rooms[job.identity] or not lacks_nodes:
            return self._kept_rooms[job.identity]
        if (key := job.gang or (self._engine.cluster.signature_of(asker.pod), asker.application)) not in self._hopeless:
            self._hopeless[key] = why_hopeless(self._engine, job)
        return self._hopeless[key]

    def _preemption(self, info: PodInfo) -> str:
        key = info.gang if info.gang and info.gang.is_contending and not info.node else info
        if key not in self._preemptions:
            self._preemptions[key] = preemption_prospect(self._engine, self._viewer, info)
        return self._preemptions[key]

    def _over_limit(self, info: PodInfo) -> Refusal | None:
        for _ in self.prepare() if self._held is None else ():
            pass
        return (self._held or {}).get(info.pod.uid)

    def _hold(self, info: PodInfo) -> Hold | None:
        holds = self._engine.ledger.holds
        return holds.on(job_of(asker)) if (asker := in_line(info)) else holds.ordered_on(info)

    def _ordered_hold(self, info: PodInfo) -> _Standing | None:
        hold = self._hold(info)
        return _Standing(State.HELD, hold.refusal.message, holds_back=True) if hold and hold.is_ordered else None

    def _limit(self, info: PodInfo) -> _Standing | None:
        refusal = self._over_limit(info) if info.application and info.application.limits else None
        if (hold := self._hold(info)) and not hold.is_ordered:
            refusal = hold.refusal
        return _Standing(State.OVER_LIMIT, refusal.message, holds_back=True) if refusal else None

    def _foreseen(self, pod: Pod) -> _Standing | None:
        if whose_pod(self._engine, pod) or (refusal := foresee(self._engine, pod)) is None:
            return None
        state = State.REJECTED if refusal.reason is Reason.REJECTED else State.OVER_LIMIT
        return _Standing(state, refusal.message, holds_back=True)

    def _verdict(self, pod: Pod, kept: KeptFrom | None) -> Verdict:
        # A shape tells labels apart only by the selectors that the engine follows, which may not include this pod's.
        cluster, extra = self._engine.cluster, kept.filters() if kept else []
        closed = tuple((each.obstacle, each.passes(ALL).tobytes()) for each in extra)
        key = cluster.signature_of(pod), pod.constraints.peers and frozenset(pod.labels.items()), closed
        if key not in self._verdicts:
            self._verdicts[key] = judge(cluster, pod, extra)
        return self._verdicts[key]

    def _past_the_filters(self, pod: Pod, info: PodInfo | None) -> _Standing | None:
        if pod.finished:
            return _Standing(State.ENDED, "It has ended.", holds_back=True)
        if pod.node:
            is_victim = pod.was_preempted or info in self._engine.evictions.victims
            summary = (
                "It has been preempted, and is leaving {}."
                if is_victim
                else "It is bound to {}. The rest is up to the kubelet."
            )
            return _Standing(State.BOUND, summary.format(pod.node), holds_back=False)
        if pod.deleting:
            return _Standing(State.ENDED, "It is being deleted.", holds_back=True)
        if info is not None and info.phase is ASSUMED:
            return _progress(self._engine.binder.attempts[pod.uid])
        if info is not None and info.is_nominated:
            kept = _Standing(State.NOMINATED, nomination_in_words(self._viewer, info), holds_back=True)
            return _retrying(info.refusal) if info.phase is BACKOFF else kept
        return None

    def _other_scheduler(self, pod: Pod, verdict: Verdict) -> _Standing | None:
        if (summary := whose_pod(self._engine, pod)) is None:
            return None
        return _Standing(State.OTHER_SCHEDULER, summary, holds_back=not verdict.feasible)


def whose_pod(engine: Engine, pod: Pod) -> str | None:
    """None if it is ours."""
    names = engine.configuration.scheduler_names
    if pod.scheduler in names:
        return None
    return f"It asks for the scheduler {pod.scheduler}, and this one takes only {in_words(sorted(names))}."


def _orders_for(application: Application) -> tuple[str, ...]:
    return tuple(
        f"Its application is {each.in_words}." for each in application.orders if not isinstance(each, HoldOrder)
    )


def _gates(pod: Pod) -> _Standing | None:
    if not pod.gates:
        return None
    return _Standing(State.GATED, f"It is gated by {in_words(pod.gates)} (spec.schedulingGates).", holds_back=True)


def _admission(info: PodInfo) -> _Standing | None:
    if info.phase is FORMING and info.gang is not None:
        refusal = info.gang.why_not_in_line(info)
        why = refusal.message if refusal else "It waits until the other placeholders of its gang exist."
        return _Standing(State.FORMING, why, holds_back=True)
    if info.phase not in (APPLYING, REJECTED):
        return None
    why = info.refusal.message if info.refusal else "Its application is about to be given a queue."
    return _Standing(State.REJECTED if info.phase is REJECTED else State.APPLYING, why, holds_back=True)


def _progress(attempt: Attempt) -> _Standing:
    if attempt.failure is not None:  # It keeps the node until no write of this attempt can still land.
        return _retrying(attempt.failure.refusal)
    if attempt.claiming is None:
        return _Standing(State.BINDING, f"It is being bound to {attempt.node}.", holds_back=False)
    claims = in_words([grant.claim_key.partition("/")[2] for grant in attempt.info.grants])
    summary = f"It holds {attempt.node}, and waits there until claim {claims} is ready."
    return _Standing(State.BINDING, summary, holds_back=False)


def _retrying(failure: Refusal | None) -> _Standing:
    why = failure.message if failure else "Its last attempt failed."
    return _Standing(State.RETRYING, f"{why} It will be tried again shortly.", holds_back=True)
