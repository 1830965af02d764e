"""The waiting pods: active while a turn could get them a node, and otherwise parked for a stated reason."""

from collections.abc import Callable, Hashable, Iterable
from functools import cache, partial

from msgspec.structs import replace

from moorage.config.queues.schema import BackfillOrder
from moorage.engine.core.hold import Hold
from moorage.engine.core.pod_info import PodInfo
from moorage.engine.core.topics import LINE, RESERVED
from moorage.engine.facts import ApplicationHeld, Journal
from moorage.engine.pending.reasons import (
    GangOverQuota,
    GangShort,
    Held,
    Need,
    NoNode,
    OverQuota,
    QuotaKept,
    WaitReason,
    is_favoured,
    reason_for,
    standing_of,
)
from moorage.engine.usage.predictor import family_of
from moorage.fit.changes import NODES, Subscriptions
from moorage.fit.choice import NoChoice
from moorage.fit.cluster import Cluster
from moorage.fit.demand import count_fitting
from moorage.fit.queueing_hints import QueueingHints
from moorage.model.refusal import Reason, Refusal
from moorage.model.resources import Resources
from moorage.queues.application import Application
from moorage.queues.order import Order
from moorage.queues.queue import Queue
from moorage.queues.quota import OverLimit
from moorage.queues.scheduling_queue import Batch, SchedulingQueue, UnschedulablePool

HINTED_TURNS_MAX = 500  # Each needs a search. If the room lasts that long, it is cheaper to open the pools.
SOON_FIRST_S, SOON_PER_POD_S, SOON_LONGEST_S = 0.25, 0.001, 60

_LEARNED = BackfillOrder.LEARNED

Tell = Callable[[Iterable[str], Refusal], None]  # Has these pods' conditions say why they wait.


class Pending:
    def __init__(self, cluster: Cluster, root: Queue, order: Order, tell: Tell, journal: Journal) -> None:
        self.order, self.line = order, SchedulingQueue(root, order, self._forget)
        self.count = self.joins = 0
        self.pools: dict[WaitReason, UnschedulablePool] = {}
        self.hints = QueueingHints[WaitReason](cluster)  # For the closed pools that a search has refused.
        self.departed: dict[PodInfo, None] = {}  # Pods that had plans, and have left the line.
        self.activations = 0  # Goes up whenever some batch may have come to have a chance.
        self.keeps_all: Callable[[Iterable[str], str], bool] = lambda _nodes, _uid: False  # Set by the plans.
        self.standing_of: Callable[[PodInfo], Hashable] = standing_of  # Advance reservations add to it.
        self.boosts = 0  # Goes up whenever an application is boosted.
        self._subscriptions = Subscriptions[WaitReason]()
        self._cluster, self._tell, self._journal = cluster, tell, journal
        self._freed: dict[str, None] = {}  # The nodes for whose sake pools are hinted.
        self._hinted_turns = 0
        self._slotless: dict[Application, bool] = {}  # With whether it is a queue's slot that each lacks.

    @property
    def soon_s(self) -> float:
        """A pause for an action that looks at every waiting pod, which keeps it to a few percent of a core."""
        return min(SOON_FIRST_S + self.count * SOON_PER_POD_S, SOON_LONGEST_S)

    def add(self, info: PodInfo, application: Application) -> None:
        pod, gang, cluster = info.pod, info.gang, self._cluster
        self.count += 1
        self.joins += 1
        cluster.expect(pod, 1)
        is_plain = gang is None and pod.may_preempt and not pod.priority and pod.time_limit is None
        traits: Hashable = None if is_plain else (gang, info.membership, pod.may_preempt, pod.priority, pod.time_limit)
        leaf = application.queue
        if info.is_replacement:
            traits = info
        if pod.annotations.hold:
            traits = traits, pod.annotations.hold
        if leaf.is_budgeted and application.is_shared and pod.controller:  # A budget lets the running ones go on.
            traits = traits, pod.controller
        if leaf.spec.properties.backfill is _LEARNED:
            traits = traits, family_of(pod)
        batch = info.batch = self.line.join(application, cluster.signature_of(pod), pod, traits)
        if gang is not None:
            gang.batches[batch] = None
            self.activations += 1
        if application.is_boosted:
            self.activations += 1
        cluster.changes.topics[LINE] = None
        if batch.is_parked:
            self._explain(batch)

    def remove(self, info: PodInfo) -> None:
        if (batch := info.batch) is None:
            return
        self.count -= 1
        info.batch = None
        self._cluster.expect(info.pod, -1)
        if info.has_plan:
            self.departed[info] = self._cluster.changes.topics[LINE] = None
        self.line.leave(batch, info.pod.uid)
        if self._slotless and batch.application in self._slotless:
            self._journal.note(ApplicationHeld(batch.application, self._slotless.pop(batch.application), -1))
        if info.gang is not None and not batch.pods:
            info.gang.batches.pop(batch, None)

    def refile(self, info: PodInfo, application: Application) -> None:
        """The pod's signature or gang has changed since it joined."""
        self.remove(info)
        self.add(info, application)

    # Parking.

    def park(self, batch: Batch, reason: WaitReason, refusal: Refusal | None = None) -> None:
        """Until one of the reason's topics changes, or somebody opens its pool."""
        self.line.park(batch, self._pool(reason, refusal))
        self._explain(batch)

    def park_over_quota(self, batch: Batch, request: Resources, over: OverLimit) -> None:
        reason = GangOverQuota if over.counts_waiting else OverQuota
        self.park(batch, reason(over.quota, request if over.resource else None))
        if not over.resource and batch.application not in self._slotless:
            by_queue = self._slotless[batch.application] = isinstance(over.quota, Queue)
            self._journal.note(ApplicationHeld(batch.application, by_queue, 1))

    def park_behind_quota(self, batch: Batch, info: PodInfo, over: OverLimit, refusal: Refusal) -> None:
        reason = QuotaKept(over.quota, over.resource, over.wanted, self.standing_of(info))
        self._pool(reason, refusal).is_kept = True
        self.park(batch, reason)

    def park_held(self, batch: Batch, hold: Hold) -> None:
        self._pool(Held(hold), hold.refusal).is_blocked = True
        self.park(batch, Held(hold))

    def park_refused(
        self,
        info: PodInfo,
        verdict: NoChoice,
        *,
        need: Hashable = None,
        request: Resources | None = None,
        recount: bool = False,
    ) -> None:
        """Park the pod's batch after a failed search: until a node gains room, or a topic of the verdict changes.

        With a `need`, it is the pod's gang that is short. `request` is the least room that could help, if that is not
        the pod's own. The pool's other pods are told of a new cause at once, and of new counts only with `recount`.
        """
        batch, standing, refusal = info.batch, self.standing_of(info), verdict.refusal
        assert batch is not None
        reason = NoNode(batch.signature, standing) if need is None else GangShort(batch.signature, standing, need)
        if info.pod.constraints.required_node:  # No new node would do for it, so autoscalers must not act.
            refusal = replace(refusal, reason=Reason.SKIPPED)
        pool = self._pool(reason, None)
        is_news = recount or (pool.refusal is not None and pool.refusal.gist != refusal.gist)
        pool.refusal, pool.is_blocked, pool.is_kept = refusal, verdict.blocked, RESERVED in verdict.wakes_on
        example = info.pod if request is None else replace(info.pod, request=request)
        self.hints.add(reason, example, verdict, wants_more=need is not None or pool.is_kept)
        for other in pool if is_news else ():
            other.refusal = None
            self._explain(other)
        self.park(batch, reason)

    def park_if_refused_already(self, batch: Batch, info: PodInfo, revision: int, *, has_end: bool) -> bool:
        """Spare the batch a search, if another like it has been refused and nothing has happened since."""
        pool = None if is_favoured(info) else self.pools.get(NoNode(batch.signature, self.standing_of(info)))
        if pool is None or not self.line.is_closed(pool):
            return False
        if pool.refused_at != revision and info.refusal is None:  # A new pod must not be given outdated advice.
            return False
        if pool.is_kept and (has_end or self.line.would_lead(batch, pool)):
            return False
        self.park(batch, reason_for(pool))
        return True

    # Activating.

    def take_in_changes(self) -> None:
        """Open the pools that the recent changes could help. Room and quota are soon used up, so they only hint."""
        changes, hinted = self._cluster.changes, self.line.hinted
        if NODES in changes.topics:
            self.line.reconsider_queues()
        for reason in self.hints.touched():
            self.open(reason)
        if changes.nodes and (helped := self._with_enough_places(self.hints.helped_by(changes.nodes))):
            self._freed |= changes.nodes
            hinted |= dict.fromkeys(map(self.pools.__getitem__, helped))
            self.activations += 1
        for reason in self._subscriptions.touched_by(changes):
            if not (pool := self.pools[reason]).is_open and self._could_be_helped(pool):
                hinted[pool] = None
                self.activations += 1

    def refunded(self, application: Application) -> None:
        """The application has given back some quota or a slot."""
        for quota in application.quotas if self._subscriptions.subscribers else ():
            if quota in self._subscriptions.subscribers:
                self._cluster.changes.publish(quota)

    def activate(self, batches: Iterable[Batch]) -> None:
        for batch in batches:
            self.line.activate(batch)
            self.activations += 1

    def open(self, reason: WaitReason) -> None:
        if (pool := self.pools.get(reason)) is not None:
            self.hints.discard(reason)
            self.line.open(pool)
            self.activations += 1

    def start_over(self) -> None:
        """The limits or the order have changed, so every pod gets a new place and a new turn."""
        self.line.reorder()
        self.activations += 1

    def next(self) -> Batch | None:
        """The batch whose turn it is."""
        line = self.line
        if self._hinted_turns == HINTED_TURNS_MAX:
            for pool in list(line.hinted):
                self.open(reason_for(pool))
        if line.hinted:
            self._activate_first_hinted()
        elif self._hinted_turns or self._freed:
            self._freed, self._hinted_turns = {}, 0
        return line.next()

    def _with_enough_places(self, reasons: list[WaitReason]) -> list[WaitReason]:
        """Without the gangs that the count still rules out."""
        count = cache(partial(count_fitting, self._cluster, supply=self._cluster.table.free))

        def is_short(reason: WaitReason) -> bool:
            if not (isinstance(reason, GangShort) and isinstance(reason.need, Need)):
                return False
            return sum(min(count(demand), wanted) for demand, wanted in reason.need.demands) < reason.need.missing

        return [reason for reason in reasons if not is_short(reason)]

    def _activate_first_hinted(self) -> None:
        line = self.line
        self._hinted_turns += 1
        first = line.first_hinted()
        assert first is not None
        assert first.pool is not None
        if self._hinted_turns > 1 and not self._could_be_helped(first.pool):
            self._drop_spent_hints()
            first = line.first_hinted()
        while first is not None and (pool := first.pool) is not None and self._is_kept_from(first, pool):
            del line.hinted[pool]
            first = line.first_hinted()
        if first is not None and line.is_due(first):
            line.activate(first)

    def _is_kept_from(self, first: Batch, pool: UnschedulablePool) -> bool:
        """Whether the room that has come free would get the pool only the refusal that it has already."""
        is_about_nodes = pool.is_kept and isinstance(pool.reason, NoNode)
        return is_about_nodes and self.keeps_all(self._freed, first.pods.first)

    def _could_be_helped(self, pool: UnschedulablePool) -> bool:
        reason = reason_for(pool)
        return not reason.still_holds(lambda: bool(self.hints.helped_by(self._freed, [reason])))

    def _drop_spent_hints(self) -> None:
        """Others have taken what was freed. The nodes are put to all the hinted pools at once."""
        reasons = list(map(reason_for, self.line.hinted))
        helped = set(self.hints.helped_by(self._freed, [each for each in reasons if each in self.hints]))
        lapsed = (each for each in reasons if not each.still_holds(partial(helped.__contains__, each)))
        self.line.hinted = dict.fromkeys(map(self.pools.__getitem__, lapsed))

    def _pool(self, reason: WaitReason, refusal: Refusal | None) -> UnschedulablePool:
        if (pool := self.pools.get(reason)) is None:
            pool = self.pools[reason] = UnschedulablePool(reason, refusal)
            if topics := reason.wakes_on:
                self._subscriptions.subscribe(reason, topics)
        return pool

    def _explain(self, batch: Batch) -> None:
        """Pods under a limit are told by the report action, since their words depend on the pods ahead of them."""
        refusal = None if batch.pool is None or batch.application.limits else batch.pool.refusal
        if refusal is not None:
            same_cause = batch.refusal is not None and batch.refusal.gist == refusal.gist
            self._tell(batch.newcomers if same_cause else batch.pods, refusal)
        batch.refusal = refusal
        batch.newcomers.clear()

    def _forget(self, pool: UnschedulablePool) -> None:
        reason = reason_for(pool)
        del self.pools[reason]
        self._subscriptions.cancel(reason)
        self.hints.discard(reason)
