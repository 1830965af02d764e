"""What the routes of usage and budgets send. The command line reads this too, so it imports nothing slow.

Usage is an amount times seconds, under Kubernetes' names: `cpu` in core-seconds, and memory in byte-seconds.
"""

from datetime import date
from enum import StrEnum

from msgspec import Struct

from moorage.model.resources import CPU

USAGE_PATH, BUDGETS_PATH = "/api/v1/usage", "/api/v1/budgets"


class Grouping(StrEnum):
    QUEUE = "queue"
    USER = "user"
    NAMESPACE = "namespace"
    DAY = "day"
    GPU_MODEL = "gpu-model"


class UsageRow(Struct, frozen=True, rename="camel"):
    name: str
    resource_seconds: dict[str, float]


class Usage(Struct, frozen=True, rename="camel"):
    by: Grouping
    first_day: date | None  # Both are None if the record covers none of the days that were asked for.
    last_day: date | None
    as_of: int  # Unix time.
    warnings: list[str]  # Why the rows may be incomplete.
    rows: list[UsageRow]


class BudgetRow(Struct, frozen=True, gc=False, rename="camel"):
    """One resource of one budget, in its present period."""

    queue: str
    user: str  # Empty if it is the whole queue's.
    resource: str
    used_seconds: float
    limit_seconds: float
    period: str
    renews: int  # Unix time.
    when_spent: str

    @property
    def part_used(self) -> float:
        """A budget of nothing is spent from the start."""
        return self.used_seconds / self.limit_seconds if self.limit_seconds else 1


class Budgets(Struct, frozen=True, rename="camel"):
    as_of: int
    warnings: list[str]
    rows: list[BudgetRow]


def resource_seconds(resource: str, amount_s: float) -> float:
    """From the engine's units."""
    return round(float(amount_s) / (1000 if resource == CPU else 1), 3)
