"""Every ResourceClaim of a pod is usable on its node: allocated devices in reach, or able to get some there."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from moorage.fit.changes import NODES
from moorage.fit.devices.allocation import allocation_of
from moorage.fit.devices.inventory import DEVICE_FREED, DeviceGrant, DeviceInventory
from moorage.fit.devices.matching import CutShortError, Matcher, Option, Pick
from moorage.fit.devices.offer import Offer
from moorage.fit.devices.offers import OfferKey
from moorage.fit.eligibility import Eligibility
from moorage.fit.node_match import selected_by
from moorage.fit.rule import ALL, BlockedError, Filter, Topic
from moorage.fit.table import Mask, NodeTable
from moorage.model.constraints import DeviceClaimUse
from moorage.model.device_claims import CONSUMERS_MAX, Alternative, Consumer, DeviceClaim
from moorage.model.devices import PoolId
from moorage.model.kinds import DEVICE_CLAIM, DEVICE_CLASS, DEVICE_SLICE
from moorage.model.node import Node
from moorage.model.pod import Pod
from moorage.model.refusal import Reason, Refusal


class _Want(NamedTuple):
    claim: DeviceClaim
    alternative: Alternative
    offer: Offer


class DeviceSearch:
    """One pod's claims, classified once and then tried on any number of nodes. Raises `BlockedError`."""

    def __init__(self, table: NodeTable, inventory: DeviceInventory, pod: Pod) -> None:
        self._table, self._inventory, self._pod = table, inventory, pod
        self._claims = [self._claim(use) for use in pod.constraints.device_claims]
        self._fresh = [claim for claim in self._claims if not (claim.allocation or inventory.assumed_allocation(claim))]
        self._requests = [
            [self._want(claim, each) for each in request] for claim in self._fresh for request in claim.requests
        ]
        self._matcher = Matcher()
        self._picks: dict[str, tuple[Pick, ...] | None] = {}  # By node.
        self._cut_short: set[str] = set()
        self.filters = [*self._reach_filters(), *self._supply_filters()]

    def grants_on(self, node: Node) -> tuple[DeviceGrant, ...]:
        """For a node that has passed the filters."""
        picks = self._picks_on(node.name) if self._requests else ()
        assert picks is not None
        inventory, consumer = self._inventory, Consumer("pods", self._pod.name, self._pod.uid)
        allocations = {claim.uid: inventory.assumed_allocation(claim) for claim in self._claims if not claim.allocation}
        for claim in self._fresh:
            own = [pick for pick in picks if pick.option.claim is claim]
            allocations[claim.uid] = allocation_of(claim, own, inventory.classes)
        return tuple(DeviceGrant(claim.key, claim.uid, consumer, allocations.get(claim.uid)) for claim in self._claims)

    def in_the_way(self, refusal: Refusal) -> list[str]:
        """The keys of the claims whose allocations removed nodes, and that nobody has reserved."""
        obstacles = {obstacle.rule for obstacle in refusal.obstacles}
        idle = (claim for claim in self._claims if not self._inventory.consumers_of(claim))
        return [claim.key for claim in idle if _out_of_reach(claim) in obstacles]

    def _claim(self, use: DeviceClaimUse) -> DeviceClaim:
        if not use.key:  # The name will come as a change to the pod, which wakes it.
            raise BlockedError(f"The ResourceClaim for {use.entry} has not been made from its template yet")
        claim = self._inventory.claims.get(use.key)
        if claim is None:
            raise _blocked(use.key, "does not exist")
        if claim.deleting:
            raise _blocked(use.key, "is being deleted")
        if use.owner_uid not in ("", claim.owner_uid):
            raise _blocked(use.key, "was not made for this pod")
        if claim.unsupported:
            why = f"uses {' and '.join(claim.unsupported)}, which Moorage does not support"
            raise _blocked(use.key, why, reason=Reason.SKIPPED)
        consumers = self._inventory.consumers_of(claim)
        if len(consumers) >= CONSUMERS_MAX and self._pod.uid not in consumers:
            raise _blocked(use.key, f"has {CONSUMERS_MAX} consumers, and can have no more", reason=Reason.SKIPPED)
        return claim

    def _want(self, claim: DeviceClaim, alternative: Alternative) -> _Want:
        name = alternative.device_class
        if (device_class := self._inventory.classes.get(name)) is None:
            raise _blocked(claim.key, f"asks for DeviceClass {name}, which does not exist", (DEVICE_CLASS, name))
        for selectors in ((), alternative.selectors):  # Quotas name the devices by the class's own offer.
            if not (offer := self._inventory.offers.get(device_class, selectors)).is_complete:
                why = "waits while its selectors are tried on the cluster's devices"
                raise _blocked(claim.key, why, OfferKey(name, selectors), reason=Reason.SKIPPED)
        if fault := offer.error or offer.fault(self._eligible):
            raise _faulty(claim, name, fault)
        return _Want(claim, alternative, offer)

    @cached_property
    def _eligible(self) -> Mask:
        """A selector's error counts on any node that the pod could go to, so the order of tries cannot matter."""
        mask = self._table.everywhere()
        for filter_ in Eligibility(self._table).filters(self._pod):
            mask &= filter_.passes(ALL)
        return mask

    def _reach_filters(self) -> Iterator[Filter]:
        for claim in self._claims:
            allocation = claim.allocation or self._inventory.assumed_allocation(claim)
            if allocation and allocation.node_selector:
                reach = selected_by(self._table, allocation.node_selector)
                yield Filter.fixed(_out_of_reach(claim), reach, ((DEVICE_CLAIM, claim.key),))

    def _supply_filters(self) -> Iterator[Filter]:
        if not self._requests:
            return
        names = " and ".join(claim.name for claim in self._fresh)
        topics: tuple[Topic, ...] = (
            DEVICE_FREED,
            DEVICE_SLICE,
            *((DEVICE_CLAIM, claim.key) for claim in self._fresh),
            *((DEVICE_CLASS, want.alternative.device_class) for request in self._requests for want in request),
        )
        yield Filter.costly(f"with no devices to be had for claim {names}", self._shortlist, self._may_serve, topics)
        obstacle = f"where the search for claim {names}'s devices took too many steps"
        yield Filter.costly(obstacle, self._table.everywhere, self._was_searched, topics)

    def _may_serve(self, node: Node) -> bool:
        return self._picks_on(node.name) is not None or node.name in self._cut_short

    def _was_searched(self, node: Node) -> bool:
        return self._picks_on(node.name) is not None or node.name not in self._cut_short

    def _shortlist(self) -> Mask:
        """The nodes with enough devices for each request on its own."""
        mask = self._table.everywhere()
        for request in self._requests:
            met = ~self._table.everywhere()
            for want in request:
                met |= self._stocked(want)
            mask &= met
        return mask

    def _stocked(self, want: _Want) -> Mask:
        usable = (want.offer.matching if want.alternative.admin_access else want.offer.free).column()
        if want.alternative.count is not None:
            return usable >= want.alternative.count
        return (usable > 0) & (usable >= want.offer.matching.column()) & self._pools_complete

    @cached_property
    def _pools_complete(self) -> Mask:
        """A request for all devices cannot be met while a slice of one of the node's pools is missing."""
        return self._inventory.pools.partial.column() < 1

    def _picks_on(self, node: str) -> tuple[Pick, ...] | None:
        if node not in self._picks:
            pools = self._inventory.pools.near(node)
            requests = [list(self._options(request, node, pools)) for request in self._requests]
            try:
                self._picks[node] = self._matcher.match(requests) if all(requests) else None
            except CutShortError:
                self._picks[node] = None
                self._cut_short.add(node)
        return self._picks[node]

    def _options(self, request: list[_Want], node: str, pools: list[PoolId]) -> Iterator[Option]:
        for claim, alternative, offer in request:
            candidates = offer.on(node, pools, free_only=not alternative.admin_access)
            count = alternative.count
            if count is None and self._pools_complete[self._table.hosts[node].row]:
                count = len(offer.on(node, pools, free_only=False))
            if count and count <= len(candidates):
                yield Option(claim, alternative, candidates, count)


def _out_of_reach(claim: DeviceClaim) -> str:
    return f"out of reach of claim {claim.name}'s devices"


def _faulty(claim: DeviceClaim, device_class: str, why: str) -> BlockedError:
    topics = DEVICE_SLICE, NODES, (DEVICE_CLASS, device_class)
    return _blocked(claim.key, f"cannot be allocated: {why}", *topics, reason=Reason.ERROR)


def _blocked(key: str, why: str, *topics: Topic, reason: Reason = Reason.UNSCHEDULABLE) -> BlockedError:
    return BlockedError(f"ResourceClaim {key.partition('/')[2]} {why}", (DEVICE_CLAIM, key), *topics, reason=reason)
