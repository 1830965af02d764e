"""Who gains and who loses when the same jobs meet another queue file."""

from collections.abc import Sequence
from enum import StrEnum, auto

from msgspec import Struct

from moorage.simulator.replay.outcome import JobOutcome, Outcome
from moorage.simulator.report.figures import grouped, mean, wait_of

NOTICEABLE_S = 1

_Pair = tuple[JobOutcome, JobOutcome]


class Verdict(StrEnum):
    GAINS = auto()
    LOSES = auto()
    SAME = auto()


class Change(Struct, frozen=True, rename="camel"):
    """The waits are of the jobs that started both times. Otherwise turning away the slowest would look like a gain."""

    verdict: Verdict
    jobs: int
    sooner: int
    later: int
    only_before: int  # Jobs that started under the first file alone.
    only_after: int
    neither: int
    mean_wait_seconds_before: float | None
    mean_wait_seconds_after: float | None
    preempted_pods_before: int
    preempted_pods_after: int

    @property
    def wait_added_s(self) -> float:
        return (self.mean_wait_seconds_after or 0) - (self.mean_wait_seconds_before or 0)


class Comparison(Struct, frozen=True, rename="camel"):
    overall: Change
    by_queue: dict[str, Change]
    by_user: dict[str, Change]


def compare(before: Outcome, after: Outcome) -> Comparison:
    """A job that changes queues counts in its new one, so that each row sets the same jobs side by side."""
    pairs = list(zip(before.jobs, after.jobs, strict=True))
    by_queue = grouped(pairs, lambda pair: pair[1].queue or pair[0].queue)
    by_user = grouped(pairs, lambda pair: pair[1].user or pair[0].user)
    return Comparison(
        _change(pairs),
        {name: _change(group) for name, group in by_queue.items()},
        {name: _change(group) for name, group in by_user.items()},
    )


def _change(pairs: Sequence[_Pair]) -> Change:
    waits = [(wait_of(before), wait_of(after)) for before, after in pairs]
    both = [(before, after) for before, after in waits if before is not None and after is not None]
    only_before = sum(before.start_s is not None and after.start_s is None for before, after in pairs)
    only_after = sum(before.start_s is None and after.start_s is not None for before, after in pairs)
    old_s, new_s = mean([before for before, _ in both]), mean([after for _, after in both])
    old_victims, new_victims = (sum(pair[side].preemptions for pair in pairs) for side in (0, 1))
    saved_s = (old_s or 0) - (new_s or 0)
    # Running at all matters most, then waiting, and then being interrupted.
    gain = only_after - only_before or (saved_s if abs(saved_s) >= NOTICEABLE_S else 0) or old_victims - new_victims
    return Change(
        verdict=Verdict.GAINS if gain > 0 else Verdict.LOSES if gain < 0 else Verdict.SAME,
        jobs=len(pairs),
        sooner=sum(before - after >= NOTICEABLE_S for before, after in both),
        later=sum(after - before >= NOTICEABLE_S for before, after in both),
        only_before=only_before,
        only_after=only_after,
        neither=sum(before.start_s is None and after.start_s is None for before, after in pairs),
        mean_wait_seconds_before=old_s,
        mean_wait_seconds_after=new_s,
        preempted_pods_before=old_victims,
        preempted_pods_after=new_victims,
    )
