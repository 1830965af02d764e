"""Sharing out one node's devices among a pod's requests.

An early request can take the only device that suits a later one, so this is a depth-first search over all the pod's
claims together. It tries alternatives and devices in order, and so finds the most preferred answer first.
"""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from moorage.model.device_claims import DEVICES_MAX, Alternative, DeviceClaim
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

    def __init__(self) -> None:
        self._reserve = STEPS_IN_RESERVE

    def match(self, requests: Sequence[Sequence[Option]]) -> tuple[Pick, ...] | None:
        """Raises `CutShortError`."""
        tree, steps = _Tree(requests), 0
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
    def __init__(self, requests: Sequence[Sequence[Option]]) -> None:
        self._requests = requests
        options = [option for request in requests for option in request]
        self._attributes = dict.fromkeys(each.match_attribute for one in options for each in one.claim.constraints)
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
        taken = {pick.device.id for pick in picks if not pick.option.alternative.admin_access}
        in_claim = [pick for pick in picks if pick.option.claim is option.claim]
        barred = {pick.device.id for pick in in_claim} | (set() if option.alternative.admin_access else taken)
        tried: set[Hashable] = set()
        for index in range(first, len(option.candidates) - missing + 1):
            device = option.candidates[index]
            if device.id in barred or not _agrees(Pick(option, device), in_claim):
                continue
            # If the search failed with one device, it will fail with any that no request or constraint tells from it.
            likeness = (device.id in taken, *self._suited[device.id], *map(device.attributes.get, self._attributes))
            if likeness not in tried:
                tried.add(likeness)
                yield _Partial((*picks, Pick(option, device)), begun, option, missing - 1, index + 1)


def _agrees(pick: Pick, earlier: Sequence[Pick]) -> bool:
    for constraint in pick.option.claim.constraints:
        if pick.option.alternative.is_among(constraint.requests):
            value = pick.device.attributes.get(constraint.match_attribute)
            first = next((each for each in earlier if each.option.alternative.is_among(constraint.requests)), pick)
            if value is None or value != first.device.attributes[constraint.match_attribute]:
                return False
    return True
