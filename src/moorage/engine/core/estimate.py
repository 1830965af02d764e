"""When a waiting job will start."""

from enum import Flag, auto

from msgspec import Struct


class Estimate(Struct, frozen=True, rename="camel"):
    start_time: float | None  # Unix seconds.
    basis: str  # A sentence with the time and what it rests on, or with why there is none.
    promised: bool = False  # Room is kept for it, and time limits make this its latest start.


class Grounds(Flag):
    """Where the run times in a forecast come from."""

    NONE = 0
    LIMITS = auto()
    RUNS = auto()
    GUESS = auto()
    RESERVATIONS = auto()


class Expected(Struct, frozen=True, gc=False):
    """What a forecast has made of one job."""

    start_s: int | None
    grounds: Grounds = Grounds.NONE
    is_rough: bool = False  # It comes from the amount of work ahead of the job, and not from placing that work.
    why_not: str = ""  # Completes "because ...".


def unknown(why: str) -> Estimate:
    return Estimate(None, f"Its start time is unknown, because {why}.")
