"""Choosing the leaders among the waiting gangs, and making the others give up what they hold."""

from collections.abc import Iterator

from moorage.engine.actions.backfill.planner import Planner
from moorage.engine.actions.gang_order.contender import Contender, seniority
from moorage.engine.context import Context
from moorage.engine.controllers.gangs.registry import Gangs
from moorage.engine.controllers.nominations import Nominations
from moorage.engine.core.action import Action
from moorage.engine.core.gang import Gang
from moorage.engine.core.pod_info import BACKOFF, WAITING_FOR_GANG, PodInfo
from moorage.engine.cycle.gang_turn import NOT_WHOLE, REST_PER_MEMBER_S
from moorage.engine.placement.job_search import Chooser, arrange
from moorage.fit.choice import Choice
from moorage.fit.demand import demand_of
from moorage.fit.trial import trying
from moorage.model.refusal import Reason, Refusal
from moorage.queues.quota_view import QuotaView

_HOLDING = Refusal(
    Reason.UNSCHEDULABLE, NOT_WHOLE, advice="Room is kept for this pod until there is some for the rest."
)


class Election:
    def __init__(
        self, context: Context, gangs: Gangs, nominations: Nominations, choose: Chooser, planner: Planner
    ) -> None:
        self.review = Action(context.clock, self.hold, weight=12)
        self._context, self._cluster = context, context.ledger.cluster
        self._gangs, self._nominations, self._choose, self._planner = gangs, nominations, choose, planner

    def hold(self) -> Iterator[None]:
        gangs, capacity, elected = self._gangs, self._cluster.table.capacity, list[Contender]()
        standing = list(filter(_stands, gangs.contenders))
        for gang in list(filter(self._is_left_to_backfill, standing)) if self._planner.top_jobs else ():
            standing.remove(gang)
            gangs.set_leads(gang, leads=False)
            gang.rival = ""
            self._give_up(gang, None)
        ranked = sorted(standing, key=lambda gang: seniority(gang, capacity))
        for gang in filter(_stands, ranked):
            want = Contender(self._cluster, gang)
            senior = gang.yields_to if gang.yields_to and gang.yields_to.leads else None
            senior = senior or next((each.gang for each in elected if each.is_threatened_by(want)), None)
            gangs.set_leads(gang, leads=senior is None and want.is_attainable)
            gang.rival = senior.title if senior else ""
            if gang.leads:
                elected.append(want)
            elif not gang.at[BACKOFF]:  # A member that has just failed to bind will be back in a moment.
                self._give_up(gang, senior)
            yield
        for place, gang in enumerate(ranked):
            if gang.leads and _stands(gang):
                self._clear_the_way(gang, list(filter(_stands, ranked[place + 1 :])))
                self._tell_the_held(gang)
                yield
            if gang.leads and _stands(gang):
                self._rearrange(gang)

    def _is_left_to_backfill(self, gang: Gang) -> bool:
        """Where there is a plan, a part would only stand idle."""
        return not gang.is_committed and self._planner.plan_of(next(iter(gang.members.values())).leaf) is not None

    def _give_up(self, gang: Gang, senior: Gang | None) -> None:
        if not (part := gang.revocable):
            return
        gang.yields_to = senior
        for info in part:
            (self._context.evictions.discard if gang.has_placeholders else self._nominations.drop)(info)
        to = senior.title if senior else "nobody"
        self._context.outbox.info("core.scheduler.reservation", "a gang gave up its part", gang=gang.title, to=to)

    def _clear_the_way(self, gang: Gang, juniors: list[Gang]) -> None:
        """Competition is judged from totals. This catches a part that is in the way for any other reason."""
        holders = {junior: part for junior in juniors if (part := junior.revocable)}
        examples = {demand_of(info.pod): info for info in gang.lacking()}.values() if holders else ()
        for info in examples:
            if self._place_without(info, []) is None:
                everything = [each for part in holders.values() for each in part]
                if (node := self._place_without(info, everything)) is not None:
                    there = [junior for junior, part in holders.items() if any(each.node == node for each in part)]
                    for junior in there or holders:
                        self._gangs.set_leads(junior, leads=False)
                        self._give_up(junior, gang)
                    return

    def _place_without(self, info: PodInfo, others: list[PodInfo]) -> str | None:
        assert info.gang is not None
        quota_view = QuotaView()
        with trying(self._cluster) as trial:
            for other in others:
                trial.remove(other.pod, other.node, other.grants)
                quota_view.refund(other.payer, other.refund)
            verdict = self._choose(info)
        is_over = quota_view.over_limit(info.payer, info.gang.uncovered(info))
        return verdict.node if isinstance(verdict, Choice) and not is_over else None

    def _tell_the_held(self, gang: Gang) -> None:
        """Autoscalers cannot see what is held, so they are shown the whole gang."""
        over = gang.admit(QuotaView(), gang.lacking()) if gang.at[WAITING_FOR_GANG] else None
        refusal = over.refusal(None, "Its gang") if over else _HOLDING
        for info in gang.at[WAITING_FOR_GANG]:
            if not (info.refusal and info.refusal.gist == refusal.gist):
                self._context.conditions.tell([info.pod.uid], refusal)

    def _rearrange(self, gang: Gang) -> None:
        """A part is taken as room comes, so a small member may sit on the only node that would do for a large one."""
        held, now_s = gang.revocable, self._context.clock.now_s
        if gang.has_placeholders or not held:
            return
        kinds = {self._cluster.signature_of(info.pod) for info in (*held, *gang.lacking())}
        if len(kinds) == 1 and not held[0].pod.constraints.peers:
            return
        if gang.rests_until_s > now_s:
            self.review.plan(gang.rests_until_s - now_s)
            return
        placement = arrange(self._cluster, gang, self._choose, moving=held)
        gang.rests_until_s = now_s + REST_PER_MEMBER_S * len(placement.choices)
        if not placement.short and not gang.admit(QuotaView(), (each for each in placement.choices if not each.node)):
            for info in held:
                self._nominations.drop(info)
            for info, choice in placement.choices.items():
                self._nominations.seat(info, choice)


def _stands(gang: Gang) -> bool:
    return bool(gang.members) and gang.is_contending
