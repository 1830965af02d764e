"""Choosing the leaders among the waiting gangs, and making the others give up what they hold."""

from collections.abc import Iterator

from moorage.engine.backfill.planner import Planner
from moorage.engine.chore import Chore
from moorage.engine.context import Context
from moorage.engine.gangs.arranging import Chooser, arrange
from moorage.engine.gangs.assembling import NOT_WHOLE, REST_PER_MEMBER_S
from moorage.engine.gangs.gang import Gang
from moorage.engine.gangs.registry import Gangs
from moorage.engine.gangs.rivalry import Want, seniority
from moorage.engine.holds import Holds
from moorage.engine.record import HELD, RESTING, Record
from moorage.fit.choice import Choice
from moorage.fit.headcount import demand_of
from moorage.fit.trial import trying
from moorage.model.refusal import Reason, Refusal
from moorage.queues.promises import Promises

_HOLDING = Refusal(
    Reason.UNSCHEDULABLE, NOT_WHOLE, advice="Room is kept for this pod until there is some for the rest."
)


class Election:
    def __init__(self, context: Context, gangs: Gangs, holds: Holds, choose: Chooser, planner: Planner) -> None:
        self.review = Chore(context.clock, self.hold, weight=12)
        self._context, self._cluster = context, context.ledger.cluster
        self._gangs, self._holds, self._choose, self._planner = gangs, holds, choose, planner

    def hold(self) -> Iterator[None]:
        gangs, capacity, elected = self._gangs, self._cluster.table.capacity, list[Want]()
        standing = list(filter(_stands, gangs.contenders))
        for gang in list(filter(self._is_left_to_backfill, standing)) if self._planner.fronts else ():
            standing.remove(gang)
            gangs.set_leads(gang, leads=False)
            gang.rival = ""
            self._give_up(gang, None)
        ranked = sorted(standing, key=lambda gang: seniority(gang, capacity))
        for gang in filter(_stands, ranked):
            want = Want(self._cluster, gang)
            senior = gang.yields_to if gang.yields_to and gang.yields_to.leads else None
            senior = senior or next((each.gang for each in elected if each.is_threatened_by(want)), None)
            gangs.set_leads(gang, leads=senior is None and want.is_attainable)
            gang.rival = senior.title if senior else ""
            if gang.leads:
                elected.append(want)
            elif not gang.at[RESTING]:  # A member that has just failed to bind will be back in a moment.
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
        for record in part:
            (self._context.removals.discard if gang.has_placeholders else self._holds.drop)(record)
        to = senior.title if senior else "nobody"
        self._context.outbox.info("core.scheduler.reservation", "a gang gave up its part", gang=gang.title, to=to)

    def _clear_the_way(self, gang: Gang, juniors: list[Gang]) -> None:
        """Competition is judged from totals. This catches a part that is in the way for any other reason."""
        holders = {junior: part for junior in juniors if (part := junior.revocable)}
        examples = {demand_of(record.pod): record for record in gang.lacking()}.values() if holders else ()
        for record in examples:
            if self._place_without(record, []) is None:
                everything = [each for part in holders.values() for each in part]
                if (node := self._place_without(record, everything)) is not None:
                    there = [junior for junior, part in holders.items() if any(each.node == node for each in part)]
                    for junior in there or holders:
                        self._gangs.set_leads(junior, leads=False)
                        self._give_up(junior, gang)
                    return

    def _place_without(self, record: Record, others: list[Record]) -> str | None:
        assert record.gang is not None
        promises = Promises()
        with trying(self._cluster) as trial:
            for other in others:
                trial.remove(other.pod, other.node, other.grants)
                promises.give_back(other.payer, other.refund)
            verdict = self._choose(record)
        is_over = promises.over_limit(record.payer, record.gang.uncovered(record))
        return verdict.node if isinstance(verdict, Choice) and not is_over else None

    def _tell_the_held(self, gang: Gang) -> None:
        """Autoscalers cannot see what is held, so they are shown the whole gang."""
        over = gang.admit(Promises(), gang.lacking()) if gang.at[HELD] else None
        refusal = over.refusal(None, "Its gang") if over else _HOLDING
        for record in gang.at[HELD]:
            if not (record.refusal and record.refusal.gist == refusal.gist):
                self._context.conditions.tell([record.pod.uid], refusal)

    def _rearrange(self, gang: Gang) -> None:
        """A part is taken as room comes, so a small member may sit on the only node that would do for a large one."""
        held, now_s = gang.revocable, self._context.clock.now_s
        if gang.has_placeholders or not held:
            return
        kinds = {self._cluster.shape_of(record.pod) for record in (*held, *gang.lacking())}
        if len(kinds) == 1 and not held[0].pod.constraints.peers:
            return
        if gang.rests_until_s > now_s:
            self.review.plan(gang.rests_until_s - now_s)
            return
        arrangement = arrange(self._cluster, gang, self._choose, moving=held)
        gang.rests_until_s = now_s + REST_PER_MEMBER_S * len(arrangement.choices)
        if not arrangement.short and not gang.admit(
            Promises(), (each for each in arrangement.choices if not each.node)
        ):
            for record in held:
                self._holds.drop(record)
            for record, choice in arrangement.choices.items():
                self._holds.seat(record, choice)


def _stands(gang: Gang) -> bool:
    return bool(gang.members) and gang.is_contending
