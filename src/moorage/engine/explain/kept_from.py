"""The room that is kept from one pod, and what would let the pod borrow it."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import islice

from moorage.engine.actions.backfill.jobs import jobs_in_line
from moorage.engine.actions.backfill.planner import DEPTH_MAX
from moorage.engine.core.job import Job, plannable_job_of
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.core.viewer import Viewer
from moorage.engine.engine import Engine
from moorage.engine.explain.kept_words import kept_for_another
from moorage.engine.pending.reasons import BehindPlan, waits_for
from moorage.engine.placement.job_search import place_job
from moorage.engine.placement.kept_room import KeptRoom
from moorage.engine.placement.plan import Plan, Terms
from moorage.engine.placement.plans import KEPT, Plans
from moorage.engine.placement.precedence import has_priority
from moorage.engine.placement.reservation import Access
from moorage.fit.choice import Choice, NoChoice
from moorage.fit.demand import could_serve, demand_of
from moorage.fit.rule import Filter
from moorage.fit.search import first_failed

_ONCE = "Once there is room, it"


class KeptFrom:
    """Good until the engine next runs."""

    def __init__(self, engine: Engine, viewer: Viewer, info: PodInfo, now_s: float) -> None:
        """The pod is in line, or else has not been submitted, in which case its queue may be unknown."""
        self._engine, self._viewer, self._info, self._now_s = engine, viewer, info, now_s
        self._job = plannable_job_of(info) or Job(info, None)

    @cached_property
    def plans(self) -> tuple[Plan, ...]:
        """Those that bind the pod, soonest first."""
        kinds = (kind for kind in self._engine.finder.kinds_binding(self._info) if isinstance(kind, Plans))
        binding = (plan for kind in kinds for plan in kind.owners.values() if self._binds(kind, plan))
        return tuple(sorted(binding, key=lambda plan: plan.start_s))

    def filters(self) -> list[Filter]:
        """They also close the nodes where any room that came free would be kept, so no advice points there."""
        return [*self._other_filters(), *([self._left_by(self.plans, self._info)] if self.plans else ())]

    def in_quota(self) -> str:
        """Empty unless a job ahead is saving up quota that the pod's job needs."""
        engine, info = self._engine, self._info
        if info.application is None or info.over_limit() or not (kept := engine.plans.quota_kept_from(info)):
            return ""
        return self._barred_by(kept[0], "It" if self._fits(()) else _ONCE) if kept[0] in self.plans else ""

    def on_nodes(self) -> str:
        """Empty unless kept room is what holds the pod's job back."""
        engine, info, plans = self._engine, self._info, self.plans
        if not (plans or self._other_filters()):
            return ""
        own = engine.plans.of_leaf(info.leaf) if info.batch and waits_for(info.batch, BehindPlan) else None
        if not self._fits(()):
            return self._barred_by(own, _ONCE) if own else ""
        if not self._fits(plans):
            # A limit that ends by one plan's start clears all the later plans. So the first that shuts it out decides.
            return self._barred_by(next(each for at, each in enumerate(plans, 1) if not self._fits(plans[:at])), "It")
        if (others := self._other_filters()) and not self._fits(plans, others):
            return self._barred_by_others(others)
        tried = islice(jobs_in_line(engine.pending.line, info.leaf, engine.pods), DEPTH_MAX) if own else ()
        if own and all(each.identity is not self._job.identity for each in tried):
            return f"{self._kept(own)} Only the first {DEPTH_MAX:,} jobs in its queue may go around."
        return ""

    def on(self, node: str) -> str:
        """For a node that has too little room: who else would get any that came free, or has it booked."""
        cluster, kept = self._engine.cluster, self._engine.kept
        if not could_serve(cluster, demand_of(self._info.pod))[cluster.table.hosts[node].row]:
            return ""
        if plan := next((each for each in self.plans if node in each.needs), None):
            return self._barred_by(plan, _ONCE)
        rooms = kept.of_nominees() if node in self._engine.ledger.nominated_on else ()
        room = next((each for each in rooms if node in each.nodes and not each.job.includes(self._info)), None)
        return self._in_words(room) if room else ""

    def _binds(self, kind: Plans, plan: Plan) -> bool:
        info, owner = self._info, plan.job.first
        if info.batch is None and kind is self._engine.plans:  # No queue counts its priority yet.
            if info.application is None:
                return plan.job.is_waiting and info.pod.priority <= owner.pod.priority
            if plan.job.is_waiting and has_priority(info, owner):
                return False
        return kind.binds(plan, info)

    def _other_filters(self) -> list[Filter]:
        """Of the kinds of reservation that are not plans."""
        kinds = (kind for kind in self._engine.finder.kinds_binding(self._info) if not isinstance(kind, Plans))
        return [each for kind in kinds for each in kind.filters(self._info)]

    def _left_by(self, plans: Sequence[Plan], info: PodInfo) -> Filter:
        engine = self._engine
        engine.cluster.table.refresh()
        horizon = engine.ledger.predicted.horizon_of(info)
        return Filter.fixed(
            KEPT, engine.plans.left_open((each for each in plans if not each.lends_until(horizon)), info)
        )

    def _fits(self, plans: Sequence[Plan], others: Sequence[Filter] = ()) -> bool:
        finder, job = self._engine.finder, self._job

        def find(info: PodInfo, within: Sequence[Filter]) -> Choice | NoChoice:
            return finder.find_node(
                info, Access.UNRESTRICTED, [self._left_by(plans, info), *others, *within], diagnoses=False
            )

        return not place_job(finder, job, find).short if job.gang else isinstance(find(job.first, ()), Choice)

    def _barred_by_others(self, filters: Sequence[Filter]) -> str:
        cluster = self._engine.cluster
        usable = cluster.eligibility.mask(self._info.pod.node_rules)

        def is_in_the_way(room: KeptRoom) -> bool:
            rows = (usable & cluster.eligibility.mask(room.job.first.pod.node_rules)).nonzero()[0].tolist()
            return any(first_failed(cluster.table, filters, row) for row in rows)

        rooms = sorted(self._engine.kept.of_min_resources(), key=lambda room: not room.anywhere)
        room = next(filter(is_in_the_way, rooms), None)
        if room is None:
            return (
                self._barred_by_reservations()
                or f"It fits only nodes {' or '.join(each.obstacle for each in filters)}."
            )
        return f"{self._in_words(room)} No time limit lets it borrow that."

    def _barred_by_reservations(self) -> str:
        """Empty unless the job would fit but for them. A limit that ends by one's start clears all the later ones."""
        advance = self._engine.finder.advance
        barring = [each for each in advance.owners if each in advance.barring_job(self._job)]
        for count, each in enumerate(barring, 1):
            if not self._fits(self.plans, [Filter.fixed(KEPT, advance.outside(barring[:count]))]):
                longest_s = each.from_s - math.ceil(self._now_s)
                has_placeholders = self._job.gang and self._job.gang.has_placeholders
                way = f" It could start there with a time limit of at most {longest_s:,} s."
                return f"It needs nodes that are {each.in_words}.{way * (longest_s > 0 and not has_placeholders)}"
        return ""

    def _barred_by(self, plan: Plan, opening: str) -> str:
        return f"{self._kept(plan)} {self._way_around(plan, opening)}"

    def _kept(self, plan: Plan) -> str:
        return self._in_words(self._engine.kept.of_plan(plan))

    def _in_words(self, room: KeptRoom) -> str:
        return kept_for_another(self._viewer, room, self._now_s)

    def _way_around(self, plan: Plan, opening: str) -> str:
        engine, job, longest_s = self._engine, self._job, plan.start_s - int(self._now_s)
        if plan.terms is Terms.IGNORED:
            return "No time limit would let it go around, because that job's queue ignores time limits."
        if longest_s <= 0:
            because = ", because that job could start at any moment" * plan.is_bet
            return f"No time limit is short enough to go around{because}."
        horizons = engine.ledger.horizons_of(job)
        limit_s = max(each.limit_s for each in horizons) - int(engine.clock.now_s)
        if limit_s <= longest_s:
            return "Its own time limit is short enough to go around, once there is room."
        if plan.is_predicted and all(map(plan.lends_until, horizons)):
            return "It is expected to end soon enough to go around, once there is room."
        if job.gang and job.gang.has_placeholders and limit_s == math.inf:
            return "It cannot go around, because placeholders have no time limit."
        own = "it has none" if limit_s == math.inf else f"its own gives it {limit_s:,.0f} s"
        return f"{opening} could go around with a time limit of at most {longest_s:,} s, but {own}."
