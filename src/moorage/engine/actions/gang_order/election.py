"""Choosing the leaders among the waiting gangs, and making the others give up what they hold."""

from collections.abc import Collection, Iterator

from moorage.engine.actions.gang_order.contender import Contender, seniority
from moorage.engine.controllers.gangs.registry import Candidacy, Gangs
from moorage.engine.controllers.handle import Handle
from moorage.engine.controllers.nominations import Nominations
from moorage.engine.core.action import Action
from moorage.engine.core.gang import NOT_WHOLE, Gang
from moorage.engine.core.job import Job
from moorage.engine.core.pod_info import BACKOFF, WAITING_FOR_GANG, PodInfo
from moorage.engine.pending.pending import Pending
from moorage.engine.placement.finder import NodeFinder
from moorage.engine.placement.job_search import place_job
from moorage.engine.placement.plans import Plans
from moorage.fit.choice import Choice
from moorage.fit.demand import demand_of
from moorage.fit.rule import Topic
from moorage.model.refusal import Reason, Refusal

DELAY_MAX_S = 5  # However long the line is.

_HOLDING = Refusal(
    Reason.UNSCHEDULABLE, NOT_WHOLE, advice="Room is kept for this pod until there is some for the rest."
)


class Election(Action):
    weight = 12

    def __init__(
        self, handle: Handle, pending: Pending, gangs: Gangs, nominations: Nominations, finder: NodeFinder, plans: Plans
    ) -> None:
        super().__init__(handle.clock)
        self._handle, self._cluster, self._pending = handle, handle.ledger.cluster, pending
        self._gangs, self._nominations, self._finder, self._plans = gangs, nominations, finder, plans

    def delay_s(self, topics: Collection[Topic]) -> float | None:
        return min(self._pending.soon_s, DELAY_MAX_S) if self._gangs.contenders else None

    def run(self) -> Iterator[None]:
        gangs, elected = self._gangs, list[Contender]()
        standing = list(filter(_stands, gangs.contenders))
        for gang in list(filter(self._is_left_to_backfill, standing)) if self._plans.owners else ():
            standing.remove(gang)
            gangs.set_leads(gang, leads=False)
            self._candidacy(gang).rival = None
            self._give_up(gang, None)
        ranked = sorted(standing, key=lambda gang: seniority(gang, self._pending.order))
        for gang in filter(_stands, ranked):
            contender, candidacy = Contender(self._cluster, _job(gang)), self._candidacy(gang)
            senior = candidacy.yields_to if candidacy.yields_to and candidacy.yields_to.leads else None
            senior = senior or next((each.gang for each in elected if each.is_threatened_by(contender)), None)
            gangs.set_leads(gang, leads=senior is None and contender.is_attainable)
            candidacy.rival = senior
            if gang.leads:
                elected.append(contender)
            elif not gang.at[BACKOFF]:  # A member that has just failed to bind will be back in a moment.
                self._give_up(gang, senior)
            yield
        for place, gang in enumerate(ranked):
            if gang.leads and _stands(gang):
                self._clear_the_way(gang, list(filter(_stands, ranked[place + 1 :])))
                self._tell_the_placed(gang)
                yield
            if gang.leads and _stands(gang):
                self._rearrange(gang)

    def _candidacy(self, gang: Gang) -> Candidacy:
        return self._gangs.contenders.get(gang) or Candidacy()

    def _is_left_to_backfill(self, gang: Gang) -> bool:
        """Where there is a plan, a part would only stand idle."""
        return not gang.is_committed and self._plans.of(_job(gang).first.leaf) is not None

    def _give_up(self, gang: Gang, senior: Gang | None) -> None:
        if not (part := gang.revocable):
            return
        self._candidacy(gang).yields_to = senior
        for info in part:
            (self._handle.evictions.discard if gang.has_placeholders else self._nominations.drop)(info)
        to = senior.title if senior else "nobody"
        self._handle.outbox.info("core.scheduler.reservation", "a gang gave up its part", gang=gang.title, to=to)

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
        with self._handle.ledger.what_if() as statement:
            for other in others:
                statement.remove(other)
            verdict = self._finder.find_node(info)
            is_over = statement.over_quota(info, info.uncovered)
        return verdict.node if isinstance(verdict, Choice) and not is_over else None

    def _tell_the_placed(self, gang: Gang) -> None:
        """Autoscalers cannot see the room that a part holds, so they are shown the whole gang as unschedulable."""
        over = gang.over_quota(gang.lacking()) if gang.at[WAITING_FOR_GANG] else None
        refusal = over.refusal(None, "Its gang") if over else _HOLDING
        for info in gang.at[WAITING_FOR_GANG]:
            if not (info.refusal and info.refusal.gist == refusal.gist):
                self._handle.conditions.tell([info.pod.uid], refusal)

    def _rearrange(self, gang: Gang) -> None:
        """A part is taken as room comes, so a small member may sit on the only node that would do for a large one."""
        part, now_s = gang.revocable, self._clock.now_s
        if gang.has_placeholders or not part:
            return
        kinds = {self._cluster.signature_of(info.pod) for info in (*part, *gang.lacking())}
        if len(kinds) == 1 and not part[0].pod.constraints.peers:
            return
        if gang.backoff_until_s > now_s:
            self.schedule(gang.backoff_until_s - now_s)
            return
        placement = place_job(self._finder, _job(gang), moving=part)
        gang.backoff_until_s = now_s + placement.backoff_s
        if not placement.short and not gang.over_quota(each for each in placement.choices if not each.node):
            for info in part:
                self._nominations.drop(info)
            for info, choice in placement.choices.items():
                self._nominations.place(info, choice)


def _stands(gang: Gang) -> bool:
    return bool(gang.members) and gang.is_contending


def _job(gang: Gang) -> Job:
    return Job(next(iter(gang.members.values())), gang)
