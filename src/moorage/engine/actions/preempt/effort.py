"""How long the parts of a preemption take, in placements. Its generators yield these, so that time can be shared."""

from collections.abc import Generator
from typing import TypeVar

from moorage.engine.cache.victim_costs import PODS_PER_STEP, VictimCosts

_Result = TypeVar("_Result")
Steps = Generator[int, None, _Result]

TRY = 6  # Choosing victims on one node.
SHORTLIST = 25
ELIGIBILITY = 3
BOOKING = 2  # Or taking one back.
BATCHES_PER_PLACEMENT = 16  # Ruled out from totals.
_INDEXED_PER_PLACEMENT = 5


def catch_up(victim_costs: VictimCosts) -> Steps[None]:
    for _ in victim_costs.catch_up():
        yield PODS_PER_STEP // _INDEXED_PER_PLACEMENT
