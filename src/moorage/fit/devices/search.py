"""Every ResourceClaim of a pod is usable on its node: allocated devices in reach, or able to get some there."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from moorage.fit.changes import NODES
from moorage.fit.devices.allocation import allocation_of
from moorage.fit.devices.amounts import name_of
from moorage.fit.devices.extended import DEVICE_FREED
from moorage.fit.devices.inventory import DeviceGrant, DeviceInventory
from moorage.fit.devices.matching import CutShortError, Matcher, Option, Pick, Ration
from moorage.fit.devices.offer import Offer
from moorage.fit.devices.offers import OfferKey
from moorage.fit.eligibility import Eligibility
from moorage.fit.node_match import selected_by
from moorage.fit.preferences import DEVICES_WEIGHT, Score
from moorage.fit.rule import ALL, BlockedError, Filter, Topic
from moorage.fit.table import Integers, Mask, NodeTable, Scores
from moorage.model.constraints import DeviceClaimUse
from moorage.model.device_claims import CONSUMERS_MAX, Alternative, Consumer, DeviceClaim
from moorage.model.device_sizes import Capacities, Size
from moorage.model.devices import Device, PoolId
from moorage.model.kinds import DEVICE_CLAIM, DEVICE_CLASS, DEVICE_SLICE
from moorage.model.node import Node
from moorage.model.pod import Pod
from moorage.model.refusal import Reason, Refusal
from moorage.model.resources import is_gpu


class _Want(NamedTuple):
    claim: DeviceClaim
    alternative: Alternative
    offer: Offer


class GpuRequest(NamedTuple):
    gpus: int
    share: float = 1  # Of each.
    offer: Offer | None = None  # If they are claimed.


class DeviceNeed(NamedTuple):
    """The least that a pod's claims take of one resource, and the most that each node has free of it."""

    amount: float
    free: Scores


class DeviceSearch:
    """One pod's claims, classified once and then tried on any number of nodes. Raises `BlockedError`."""

    def __init__(self, table: NodeTable, inventory: DeviceInventory, pod: Pod, uses: Sequence[DeviceClaimUse]) -> None:
        self._table, self._inventory, self._pod = table, inventory, pod
        # Pods of one template share their refusals, so those name a template's claim by its entry in the pod.
        self._names = {use.key: use.entry or use.key.partition("/")[2] for use in uses}
        self._claims = [self._claim(use) for use in uses]
        self._fresh = [claim for claim in self._claims if not (claim.allocation or inventory.assumed_allocation(claim))]
        self._requests = [
            [self._want(claim, each) for each in request] for claim in self._fresh for request in claim.requests
        ]
        self._matcher = Matcher(inventory.stock)
        self._picks: dict[str, tuple[Pick, ...] | None] = {}  # By node.
        self._cut_short: set[str] = set()
        self.filters = [*self._reach_filters(), *self._handover_filters(), *self._supply_filters()]

    def grants_on(self, node: Node) -> tuple[DeviceGrant, ...]:
        """For a node that has passed the filters."""
        picks = self._picks_on(node.name) if self._requests else ()
        assert picks is not None
        inventory, consumer = self._inventory, Consumer("pods", self._pod.name, self._pod.uid)
        allocations = {claim.uid: inventory.assumed_allocation(claim) for claim in self._claims if not claim.allocation}
        for claim in self._fresh:
            own = [pick for pick in picks if pick.option.claim is claim]
            allocations[claim.uid] = allocation_of(claim, own, inventory.classes, node.name)
        return tuple(DeviceGrant(claim.key, claim.uid, consumer, allocations.get(claim.uid)) for claim in self._claims)

    def wishes(self) -> list[Score]:
        """A node is better the earlier the alternatives that it has enough devices for."""
        ranks = [
            -np.argmax([self._stocked(want) for want in request], axis=0) for request in self._requests if request[1:]
        ]
        return [(DEVICES_WEIGHT, np.sum(ranks, axis=0))] if ranks else []

    def gpu_request(self) -> GpuRequest | None:
        """The first request for GPUs, in its first alternative."""
        for _, wanted, offer in (request[0] for request in self._requests if request):
            sizes = [size for size in offer.sizes if is_gpu(size.driver) or is_gpu(wanted.device_class)]
            if sizes and wanted.count and not wanted.admin_access:
                return GpuRequest(wanted.count, _least_share(sizes, wanted), offer)
        return None

    def needs(self) -> dict[str, DeviceNeed]:
        """By the name that quotas use. Requests that leave a choice set no bound, and are left out."""
        needs: dict[str, DeviceNeed] = {}
        for _, wanted, offer in (request[0] for request in self._requests if len(request) == 1):
            names = {name_of(self._inventory, wanted.device_class, size.driver) for size in offer.sizes}
            if len(names) == 1 and wanted.count and not wanted.admin_access:
                free = offer.columns.free().sum(axis=0) + offer.free.with_shared(np.zeros_like(offer.free.column()))
                needs.setdefault(names.pop(), DeviceNeed(wanted.count * _least_share(offer.sizes, wanted), free))
        return needs

    def could_serve(self) -> Mask:
        """The nodes that might do if all their devices were free."""
        mask = self._table.everywhere()
        for filter_ in self._reach_filters():
            mask &= filter_.passes(ALL)
        for request in self._requests:
            mask &= np.any([offer.matching.column() >= (wanted.count or 1) for _, wanted, offer in request], axis=0)
        return mask

    def places(self) -> Integers:
        """No node has devices for more pods with claims like these. Shared devices and shared claims set no bound."""
        counts = np.full(len(self._table.nodes), np.iinfo(np.int64).max)
        for request in self._requests:
            if all(map(_takes_whole_devices, request)):
                each = (offer.count_serving(wanted.capacity) // (wanted.count or 1) for _, wanted, offer in request)
                counts = np.minimum(counts, sum(each))
        return counts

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
        if consumers and self._pod.uid not in consumers and (device := self._being_cleared(claim)):
            why = f"has device {device}, whose NoExecute taint it does not tolerate"
            raise _blocked(use.key, why, DEVICE_SLICE, reason=Reason.SKIPPED)
        if len(consumers) >= CONSUMERS_MAX and self._pod.uid not in consumers:
            raise _blocked(use.key, f"has {CONSUMERS_MAX} consumers, and can have no more", reason=Reason.SKIPPED)
        return claim

    def _being_cleared(self, claim: DeviceClaim) -> Device | None:
        """Kubernetes evicts the claim's pods, and then frees it."""
        for result in claim.allocation.devices.results if claim.allocation else ():
            device = self._inventory.pools.device(result.device_id)
            for taint in device.taints if device else ():
                if taint.effect == "NoExecute" and not any(each.tolerates(taint) for each in result.tolerations):
                    return device
        return None

    def _want(self, claim: DeviceClaim, alternative: Alternative) -> _Want:
        name = alternative.device_class
        if (device_class := self._inventory.classes.get(name)) is None:
            raise self._held_up(claim, f"asks for DeviceClass {name}, which does not exist", (DEVICE_CLASS, name))
        for wanted in (None, alternative):  # Quotas name the devices by the class's own offer.
            if not (offer := self._inventory.offers.get(device_class, wanted)).is_complete:
                why = "waits while its selectors are tried on the cluster's devices"
                raise self._held_up(
                    claim, why, OfferKey.of(wanted) if wanted else OfferKey(name), reason=Reason.SKIPPED
                )
        if fault := offer.error or (offer.has_faults and offer.fault(self._eligible)):
            topics = DEVICE_SLICE, NODES, (DEVICE_CLASS, name)
            raise self._held_up(claim, f"cannot be allocated: {fault}", *topics, reason=Reason.ERROR)
        return _Want(claim, alternative, offer)

    def _held_up(
        self, claim: DeviceClaim, why: str, *topics: Topic, reason: Reason = Reason.UNSCHEDULABLE
    ) -> BlockedError:
        message = f"ResourceClaim {self._names[claim.key]} {why}"
        return BlockedError(message, (DEVICE_CLAIM, claim.key), *topics, reason=reason)

    @cached_property
    def _eligible(self) -> Mask:
        """A selector's error counts on any node that the pod could go to, so the order of tries cannot matter."""
        return Eligibility(self._table).mask(self._pod.node_rules)

    def _reach_filters(self) -> Iterator[Filter]:
        for claim in self._claims:
            allocation = claim.allocation or self._inventory.assumed_allocation(claim)
            if allocation and allocation.node_selector:
                reach = selected_by(self._table, allocation.node_selector)
                yield Filter.fixed(_out_of_reach(claim), reach, ((DEVICE_CLAIM, claim.key),))

    def _handover_filters(self) -> Iterator[Filter]:
        """A preemptor books devices that its victims still have. The other pods of its claim must wait as well."""
        inventory = self._inventory
        for claim in (each for each in self._claims if not each.allocation):
            if self._pod.uid not in inventory.consumers_of(claim) and not inventory.is_all_to_be_had(claim):
                obstacle = f"without the devices that are booked for claim {claim.name}"
                yield Filter.fixed(obstacle, ~self._table.everywhere(), (DEVICE_FREED, (DEVICE_CLAIM, claim.key)))

    def _supply_filters(self) -> Iterator[Filter]:
        if not self._requests:
            return
        names = " and ".join(self._names[claim.key] for claim in self._fresh)
        topics: tuple[Topic, ...] = (
            DEVICE_FREED,
            DEVICE_SLICE,
            *((DEVICE_CLAIM, claim.key) for claim in self._fresh),
            *((DEVICE_CLASS, want.alternative.device_class) for request in self._requests for want in request),
        )
        for why, coverage in sorted(
            (each for request in self._requests for want in request for each in want.offer.barred.items()),
            key=itemgetter(0),
        ):
            passes = self._shortlist | (coverage.column() == 0)
            yield Filter.fixed(f"short of devices for claim {names} as some {why}", passes, topics)
        obstacle = f"with no devices to be had for claim {names}"
        yield Filter.costly(obstacle, lambda: self._shortlist, self._may_serve, topics)
        obstacle = f"where the search for claim {names}'s devices took too many steps"
        yield Filter.costly(obstacle, self._table.everywhere, self._was_searched, topics)

    def _may_serve(self, node: Node) -> bool:
        return self._picks_on(node.name) is not None or node.name in self._cut_short

    def _was_searched(self, node: Node) -> bool:
        return self._picks_on(node.name) is not None or node.name not in self._cut_short

    @cached_property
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
        _, wanted, offer = want
        usable = offer.matching.column() if wanted.admin_access else offer.count_serving(wanted.capacity)
        if wanted.count is not None:
            return usable >= wanted.count
        # A device that is too small for the request is not among all that it asks for.
        return (usable > 0) & (usable >= (1 if wanted.capacity else offer.matching.column())) & self._pools_complete

    @cached_property
    def _pools_complete(self) -> Mask:
        """A request for all devices cannot be met while a slice of one of the node's pools is missing."""
        return self._inventory.pools.partial.column() < 1

    def _picks_on(self, node: str) -> tuple[Pick, ...] | None:
        if node not in self._picks:
            pools = self._inventory.pools.near(node)
            requests = [list(self._options(request, node, pools)) for request in self._requests]
            try:
                self._picks[node] = self._matcher.match(requests, self._rations_on(node)) if all(requests) else None
            except CutShortError:
                self._picks[node] = None
                self._cut_short.add(node)
        return self._picks[node]

    def _rations_on(self, node: str) -> list[Ration]:
        extended = self._inventory.extended
        return list(extended.rations(self._pod, node)) if extended.classes and not self._fresh[0].is_extended else []

    def _options(self, request: list[_Want], node: str, pools: list[PoolId]) -> Iterator[Option]:
        stock = self._inventory.stock
        for claim, wanted, offer in request:
            count, asked = wanted.count, wanted.capacity
            if wanted.admin_access:
                candidates = _large_enough(offer.on(node, pools, "usable"), asked)
            else:
                candidates = [each for each in offer.on(node, pools, "free") if stock.could_serve(each, asked)]
                candidates.sort(key=stock.free_share)  # The fullest first, which keeps other devices whole.
            if count is None and self._pools_complete[self._table.hosts[node].row]:
                count = len(_large_enough(offer.on(node, pools, "matching"), asked))
            if count and count <= len(candidates):
                yield Option(claim, wanted, candidates, count)


def _takes_whole_devices(want: _Want) -> bool:
    claim, wanted, offer = want
    may_share = bool(wanted.capacity) and any(size.is_shareable for size in offer.sizes)
    return bool(claim.owner_uid) and not (wanted.admin_access or may_share)


def _least_share(sizes: Iterable[Size], wanted: Alternative) -> float:
    return min(size.thousandths_in(size.consumption(wanted.capacity) or ()) for size in sizes) / 1000


def _large_enough(devices: list[Device], asked: Capacities) -> list[Device]:
    return [device for device in devices if device.size.consumption(asked) is not None]


def _out_of_reach(claim: DeviceClaim) -> str:
    return f"out of reach of claim {claim.name}'s devices"


def _blocked(key: str, why: str, *topics: Topic, reason: Reason = Reason.UNSCHEDULABLE) -> BlockedError:
    return BlockedError(f"ResourceClaim {key.partition('/')[2]} {why}", (DEVICE_CLAIM, key), *topics, reason=reason)
