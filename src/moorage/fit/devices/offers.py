"""The offers that claims need, and the ration of work that keeps their selectors from holding up other pods."""

import math
from collections.abc import Callable
from typing import NamedTuple

from moorage.fit.changes import Changes
from moorage.fit.devices.offer import Offer
from moorage.fit.devices.pools import Pools
from moorage.fit.devices.stock import Stock
from moorage.fit.table import NodeTable
from moorage.model.counts import Counts
from moorage.model.device_claims import Alternative, DeviceClaim, DeviceToleration
from moorage.model.devices import DeviceClass, PoolId

SPARE_OFFERS_MAX = 256  # Beyond those of classes and of unallocated claims. The next claim is often like the last.
SLICE_ALLOWANCE = 600_000  # In the units of `cel_cost`: about 20 ms.
_BACKLOG_SHARE = 0.2  # Of the allowance. That is about as long as the pods' turns have in a slice.


class OfferKey(NamedTuple):
    """It is also the topic that says that the offer has become complete."""

    device_class: str
    selectors: tuple[str, ...] = ()  # The request's own.
    tolerations: tuple[DeviceToleration, ...] = ()

    @classmethod
    def of(cls, wanted: Alternative) -> "OfferKey":
        return cls(wanted.device_class, wanted.selectors, wanted.tolerations)


class Offers:
    """An offer is worked out when it is asked for, within the slice's allowance.

    If that runs out, the offer joins a backlog, on which each later slice does a little.
    """

    def __init__(self, table: NodeTable, pools: Pools, stock: Stock, changes: Changes) -> None:
        self.backlog: dict[OfferKey, Offer] = {}
        self.on_complete: Callable[[], None] = lambda: None  # Told whenever one of those is completed.
        self._table, self._pools, self._stock, self._changes = table, pools, stock, changes
        self._offers: dict[OfferKey, Offer] = {}
        self._wanted = Counts[OfferKey]()  # By unallocated claims.
        self._spare: dict[OfferKey, None] = {}  # The others, oldest first.
        self._allowance = math.inf

    def get(self, device_class: DeviceClass, wanted: Alternative | None = None) -> Offer:
        """It may not be complete."""
        key = OfferKey.of(wanted) if wanted else OfferKey(device_class.name)
        if (offer := self._offers.get(key)) is None:
            offer = Offer(
                self._table, self._pools, self._stock, device_class.selectors + key.selectors, key.tolerations
            )
            if self._pools.by_id:
                self._offers[key] = offer
                self._review(key)
        if key not in self.backlog:  # Only `advance` completes those, so that whoever waits for one is told.
            self._allowance -= offer.refresh(self._allowance)
            if not offer.is_complete:
                self.backlog[key] = offer
        return offer

    def advance(self, allowance: float) -> None:
        """A slice begins. The offer that has had least goes first, so that a cheap one never waits for costly ones."""
        self._allowance, left = allowance, allowance * _BACKLOG_SHARE
        while self.backlog and left > 0:
            key, offer = min(self.backlog.items(), key=lambda item: item[1].spent)
            left -= offer.refresh(left)
            if offer.is_complete:
                del self.backlog[key]
                self._changes.publish(key)
                self.on_complete()

    def count_claim(self, claim: DeviceClaim, sign: int) -> None:
        for request in claim.requests if claim.allocation is None else ():
            for alternative in request:
                self._wanted.add(key := OfferKey.of(alternative), sign)
                self._review(key)

    def class_changed(self, name: str) -> None:
        for key in [key for key in self._offers if key.device_class == name]:
            self._drop(key)

    def pool_changed(self, pool_id: PoolId) -> None:
        for offer in self._offers.values():
            offer.pool_changed(pool_id)
        for key in () if self._pools.by_id else list(self._offers):
            self._drop(key)

    def restock(self, pool_id: PoolId) -> None:
        for offer in self._offers.values():
            offer.restock(pool_id)

    def _review(self, key: OfferKey) -> None:
        """No offer is dropped while a claim waits for it, or each wake-up of many claims would make theirs again."""
        self._spare.pop(key, None)
        if (key.selectors or key.tolerations) and key in self._offers and key not in self._wanted:
            self._spare[key] = None
            if len(self._spare) > SPARE_OFFERS_MAX:
                self._drop(next(iter(self._spare)))

    def _drop(self, key: OfferKey) -> None:
        del self._offers[key]
        self._spare.pop(key, None)
        if self.backlog.pop(key, None):
            self._changes.publish(key)
