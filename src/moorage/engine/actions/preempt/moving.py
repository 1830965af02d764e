"""The right to move pods: each will be made again, and has somewhere to go."""

import math
from collections.abc import Collection, Hashable, Iterator
from contextlib import ExitStack, contextmanager

from msgspec.structs import replace

from moorage.engine.actions.preempt.rights import SparingTheYoung
from moorage.engine.cache.victim_costs import GANG
from moorage.engine.controllers.handle import Handle
from moorage.engine.core.job import Job
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.placement.finder import NodeFinder
from moorage.engine.placement.reservation import Access
from moorage.fit.choice import Choice
from moorage.fit.rule import Filter
from moorage.model.constraints import DeviceClaimUse
from moorage.queues.entitlement import Taken
from moorage.queues.queue import Queue
from moorage.queues.quota import Quota
from moorage.queues.ranking import highest_below

AGE_MIN_S = 300  # Many pods end sooner than that.
NODES_TRIED_MAX = 128  # Beyond one for each member.

_REPLICATING = frozenset(("ReplicaSet", "ReplicationController", "StatefulSet"))


class ByMoving(SparingTheYoung):
    """For one attempt for one job."""

    cause = "enough room is free, but not in one place"
    is_move = True
    access = Access.ORDINARY
    loss_limit = GANG  # No gang is broken, and no opt-out or disruption budget is overridden.

    def __init__(
        self,
        handle: Handle,
        finder: NodeFinder,
        job: Job,
        moves_max: int,
        closed: Collection[str],
        scarce: Collection[Quota],
    ) -> None:
        """No pod goes to a `closed` node. Others wait for the `scarce` quotas, and would take what a move frees."""
        super().__init__(handle.clock.now_s)
        self._destinations: dict[PodInfo, str] = {}  # Of the victims, once all are chosen.
        self._handle, self._finder, self._ledger, self._cluster = handle, finder, handle.ledger, handle.ledger.cluster
        self._leaf, self._priority = job.first.leaf, min(info.pod.priority for info in job.members)
        self._moves_max, self._closed, self._scarce = moves_max, closed, scarce
        self._tries_left = NODES_TRIED_MAX + job.missing
        self._offered: dict[PodInfo, None] = {}  # Those of them that are leaving are the victims so far.
        self._fits_somewhere: dict[Hashable, bool] = {}

    def ceiling(self, leaf: Queue) -> float:
        return highest_below(leaf, self._leaf, self._priority, by=0) if leaf.spec.properties.defragments else -math.inf

    def of_age_if_begun_by(self, leaf: Queue) -> float:
        return min(super().of_age_if_begun_by(leaf), self._now_s - AGE_MIN_S)

    def reaches(self, info: PodInfo, loss: int | None) -> bool:
        return super().reaches(info, loss) and self._is_movable(info) and self._has_somewhere_to_go(info)

    def allows(self, victim: PodInfo, short: Collection[str], taken: Taken) -> bool:
        return bool(short)  # Ports and neighbours are no matter of fragmentation.

    def may_try(self) -> bool:
        self._tries_left -= 1
        return self._tries_left >= 0

    def accepts(self, victims: Collection[PodInfo], newcomer: tuple[PodInfo, Choice] | None) -> bool:
        everyone = [*(each for each in self._offered if each.leaving and not each.pod.deleting), *victims]
        if len(everyone) > self._moves_max or not (everyone or newcomer) or not self._can_all_be_spared(everyone):
            return False
        with self._ledger.what_if() as statement:
            if newcomer:
                statement.add(*newcomer)
            self._destinations = self._place_replacements(everyone)
        self._offered |= dict.fromkeys(victims)
        return len(self._destinations) == len(everyone)

    def exercise(self) -> None:
        for victim, node in self._destinations.items():
            self._handle.moves.begin(victim, node)

    def _is_movable(self, info: PodInfo) -> bool:
        pod, marks, application = info.pod, info.pod.annotations, info.payer
        budgets = self._ledger.budgets.applying_to(application.queue.path, application.user)
        return not (
            info.gang
            or info.is_replacement
            or marks.moved_from
            or marks.safe_to_evict == "false"
            or marks.do_not_disrupt == "true"
            or self._evictions_left(info) < 1
            or not all(use.owner_uid for use in pod.constraints.device_claims)  # A named claim keeps its devices.
            or any(balance.spent_s for balance in budgets)
            or any(limit in self._scarce for limit in application.limits)
            or application.queue.is_draining
        )

    def _evictions_left(self, info: PodInfo) -> float:
        """Of its controller's pods. A Job keeps a retry for its own failures. A deadline allows no fresh start."""
        if info.pod.controller is not None and info.pod.controller.kind in _REPLICATING:
            return math.inf
        if (job := self._handle.jobs.of(info.pod)) is None or job.limit_s:
            return 0
        return job.evictions_left - 1 - sum(each.pod.controller_uid == job.uid for each in self._handle.moves.owners)

    def _can_all_be_spared(self, victims: Collection[PodInfo]) -> bool:
        controllers = [info.pod.controller_uid for info in victims]
        return all(controllers.count(info.pod.controller_uid) <= self._evictions_left(info) for info in victims)

    def _has_somewhere_to_go(self, info: PodInfo) -> bool:
        """If it were the only victim. This rules most pods out for the price of one search for each kind."""
        with self._replacement_of(info) as replacement:
            if (kind := self._cluster.signature_of(replacement.pod)) not in self._fits_somewhere:
                self._fits_somewhere[kind] = self._find(replacement) is not None
        return self._fits_somewhere[kind]

    def _place_replacements(self, victims: Collection[PodInfo]) -> dict[PodInfo, str]:
        """The largest first. The victims stay where they are, since a replacement may come before they have gone."""
        destinations = {}
        with ExitStack() as stack:
            replacements = {info: stack.enter_context(self._replacement_of(info)) for info in victims}
            statement = stack.enter_context(self._ledger.what_if())
            for info in sorted(victims, key=lambda each: (each.request.others, each.request.cpu), reverse=True):
                if (choice := self._find(replacements[info])) is None:
                    break
                statement.add(replacements[info], choice)
                destinations[info] = choice.node
        return destinations

    def _find(self, replacement: PodInfo) -> Choice | None:
        self._cluster.table.refresh()
        is_open = Filter.fixed("", ~self._cluster.table.mask_of(self._closed))
        found = self._finder.find_node(replacement, Access.MOVED, [is_open], diagnoses=False)
        return found if isinstance(found, Choice) else None

    @contextmanager
    def _replacement_of(self, info: PodInfo) -> Iterator[PodInfo]:
        """The pod as its controller would make it again, with new claims. Nothing hears of those."""
        pod, claims, uid = info.pod, self._cluster.devices.claims, f"{info.pod.uid} again"
        uses = {use.key: DeviceClaimUse(f"{use.key} again", uid, use.entry) for use in pod.constraints.device_claims}
        for key, use in uses.items():
            if old := claims.get(key):
                claims[use.key] = replace(
                    old,
                    name=f"{old.name} again",
                    uid=use.key,
                    owner_uid=uid,
                    allocation=None,
                    reserved_for=(),
                    taken=(),
                )
        constraints = replace(pod.constraints, device_claims=tuple(uses.values())) if uses else pod.constraints
        try:
            yield PodInfo(replace(pod, uid=uid, node="", constraints=constraints), application=info.application)
        finally:
            for use in uses.values():
                claims.pop(use.key, None)
