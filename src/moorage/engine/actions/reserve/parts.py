"""The placeholders of gangs that are not yet whole. Two gangs that held half each would wait for ever."""

from moorage.engine.controllers.gangs.registry import Gangs
from moorage.engine.controllers.handle import Handle
from moorage.engine.controllers.nominations import Nominations
from moorage.engine.core.gang import Gang
from moorage.engine.core.pod_info import BACKOFF, PodInfo
from moorage.engine.placement.finder import NodeFinder
from moorage.fit.choice import Choice
from moorage.fit.demand import demand_of


class Parts:
    def __init__(self, handle: Handle, gangs: Gangs, nominations: Nominations, finder: NodeFinder) -> None:
        self._handle, self._gangs, self._nominations, self._finder = handle, gangs, nominations, finder

    def give_up(self, gang: Gang, senior: Gang | None) -> None:
        """A PodGroup has a part only where a preemption or a binding has gone wrong for another of its members."""
        if gang.at[BACKOFF] or not (part := gang.revocable):  # A member that failed to bind will be back in a moment.
            return
        if gang.has_placeholders and gang in self._gangs.contenders:
            self._gangs.contenders[gang].yields_to = senior
        for info in part:
            (self._handle.evictions.discard if gang.has_placeholders else self._nominations.drop)(info)
        to = senior.title if senior else "nobody"
        self._handle.outbox.info("core.scheduler.reservation", "a gang gave up its part", gang=gang.title, to=to)

    def clear_the_way(self, gang: Gang, juniors: list[Gang]) -> None:
        """Competition is judged from totals. This catches a part that is in the way for any other reason."""
        holders = {junior: part for junior in juniors if junior.is_contending and (part := junior.revocable)}
        examples = {demand_of(info.pod): info for info in gang.lacking()}.values() if holders else ()
        for info in examples:
            if self._place_without(info, []) is None:
                everything = [each for part in holders.values() for each in part]
                if (node := self._place_without(info, everything)) is not None:
                    there = [junior for junior, part in holders.items() if any(each.node == node for each in part)]
                    for junior in there or holders:
                        self._gangs.set_leads(junior, leads=False)
                        self.give_up(junior, gang)
                    return

    def _place_without(self, info: PodInfo, others: list[PodInfo]) -> str | None:
        with self._handle.ledger.what_if() as statement:
            for other in others:
                statement.remove(other)
            verdict = self._finder.find_node(info, diagnoses=False)
            is_over = statement.over_quota(info, info.uncovered)
        return verdict.node if isinstance(verdict, Choice) and not is_over else None
