"""Sharing out one node's devices among a pod's requests.

An early request can take the only device that suits a later one, so this is a depth-first search over all the pod's
claims together. It tries alternatives and devices in order, and so finds the most preferred answer first.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from moorage.fit.devices.stock import Stock
from moorage.model.device_claims import DEVICES_MAX, Alternative, DeviceClaim
from moorage.model.device_sizes import Capacities
from moorage.model.devices import Device, DeviceId

STEPS_PER_NODE = 100  # Each node gets these, so that a few hard ones cannot starve the easy ones.
STEPS_IN_RESERVE = 20_000  # For all of a pod's nodes together.


@dataclass(frozen=True, slots=True, eq=False)
class Option:
    """One alternative of a request, with the devices that it could get on one node."""

    claim: DeviceClaim
    alternative: Alternative
    candidates: Sequence[Device]
    count: int


class Pick(NamedTuple):
    option: Option
    device: Device

    @property
    def consumed(self) -> Capacities:
        return self.device.size.consumption(self.option.alternative.capacity) or ()


class Ration(NamedTuple):
    """The pod may take only so many of these."""

    devices: frozenset[DeviceId]
    count_max: int


class CutShortError(Exception):
    """The search ran out of steps."""


class _Partial(NamedTuple):
    picks: tuple[Pick, ...] = ()
    requests_begun: int = 0
    option: Option | None = None  # For the latest of those.
    missing: int = 0  # Devices that it has yet to get.
    next_candidate: int = 0


class Matcher:
    """Each pod has a single matcher, however many nodes are tried."""

    def __init__(self, stock: Stock) -> None:
        self._stock, self._reserve = stock, STEPS_IN_RESERVE

    def match(self, requests: Sequence[Sequence[Option]], rations: Sequence[Ration]) -> tuple[Pick, ...] | None:
        """Raises `CutShortError`."""
        tree, steps = _Tree(requests, self._stock, rations), 0
        path: list[Iterator[_Partial]] = [iter([_Partial()])]
        while path:
            if (partial := next(path[-1], None)) is None:
                path.pop()
                continue
            if not partial.missing and partial.requests_begun == len(requests):
                return partial.picks
            if (steps := steps + 1) > STEPS_PER_NODE:
                if not self._reserve:
                    raise CutShortError
                self._reserve -= 1
            path.append(tree.with_a_device(partial) if partial.missing else tree.with_an_option(partial))
        return None


class _Tree:
    def __init__(self, requests: Sequence[Sequence[Option]], stock: Stock, rations: Sequence[Ration]) -> None:
        self._requests, self._stock, self._rations = requests, stock, rations
        options = [option for request in requests for option in request]
        self._attributes = dict.fromkeys(each.attribute for one in options for each in one.claim.constraints)
        self._suited: dict[DeviceId, list[Option]] = {}
        for option in options:
            for device in option.candidates:
                self._suited.setdefault(device.id, []).append(option)

    def with_an_option(self, partial: _Partial) -> Iterator[_Partial]:
        for option in self._requests[partial.requests_begun]:
            if option.count + sum(pick.option.claim is option.claim for pick in partial.picks) <= DEVICES_MAX:
                yield _Partial(partial.picks, partial.requests_begun + 1, option, option.count)

    def with_a_device(self, partial: _Partial) -> Iterator[_Partial]:
        picks, begun, option, missing, first = partial
        assert option is not None
        holding = [pick for pick in picks if not pick.option.alternative.admin_access]
        taken = {pick.device.id for pick in holding}
        in_claim = [pick for pick in picks if pick.option.claim is option.claim]
        barred = {pick.device.id for pick in in_claim} | (set() if option.alternative.admin_access else taken)
        tried: set[Hashable] = set()
        for index in range(first, len(option.candidates) - missing + 1):
            device = option.candidates[index]
            pick = Pick(option, device)
            if (device.id in barred and not device.size.is_shareable) or not _agrees(pick, in_claim):
                continue
            # If the search failed with one device, it will fail with any that no request or constraint tells from it.
            attributes = map(device.attributes.get, self._attributes)
            likeness: tuple[Hashable, ...] = (device.id in taken, *self._suited[device.id], *attributes)
            if device.size.is_shareable or device.counters:
                if not self._has_room(pick, holding):
                    continue
                likeness += self._what_is_left(device, holding)
            if self._rations and not option.alternative.admin_access:
                if any(device.id in ids and len(ids & (taken | {device.id})) > most for ids, most in self._rations):
                    continue
                likeness += tuple(device.id in ids for ids, _ in self._rations)
            if likeness not in tried:
                tried.add(likeness)
                yield _Partial((*picks, pick), begun, option, missing - 1, index + 1)

    def _has_room(self, pick: Pick, holding: Sequence[Pick]) -> bool:
        device, stock = pick.device, self._stock
        if pick.option.alternative.admin_access:
            return True
        if device.counters and not stock.has_counters_for(device, (each.device for each in holding)):
            return False
        return stock.has_room(
            device, pick.consumed, *(each.consumed for each in holding if each.device.id == device.id)
        )

    def _what_is_left(self, device: Device, holding: Sequence[Pick]) -> tuple[Hashable, ...]:
        shares = tuple(each.consumed for each in holding if each.device.id == device.id)
        counters = device.counters and (device.id[0], device.counters, device.id in self._stock.holders)
        return device.size, self._stock.left(device), shares, counters


def _agrees(pick: Pick, earlier: Sequence[Pick]) -> bool:
    """Matching devices have a value in common, and no two distinct ones have any."""
    for constraint in pick.option.claim.constraints:
        if pick.option.alternative.is_among(constraint.requests):
            if (own := pick.device.attributes.get(constraint.attribute)) is None:
                return False
            bound = (each.device for each in earlier if each.option.alternative.is_among(constraint.requests))
            others = [each.members for each in {device.attributes[constraint.attribute] for device in bound}]
            if constraint.match_attribute and not own.members.intersection(*others):
                return False
            if constraint.distinct_attribute and not all(map(own.members.isdisjoint, others)):
                return False
    return True
