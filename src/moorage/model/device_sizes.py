"""A device's capacities, and how much of them a request takes where several claims may share the device."""

from functools import lru_cache

from moorage.model.meta import Value

Capacities = tuple[tuple[str, int], ...]  # Sorted by name, and in thousandths.


def qualified(name: str, driver: str) -> str:
    return name if "/" in name else f"{driver}/{name}"


class Capacity(Value, frozen=True):
    """With its `requestPolicy`. All amounts are in thousandths."""

    name: str  # As the driver spells it.
    total: int
    default: int
    valid: tuple[int, ...] = ()
    least: int = 0
    most: int | None = None
    step: int = 0

    def rounded_up(self, asked: int | None) -> int | None:
        """None if the policy allows no such amount."""
        if asked is None:
            return self.default
        if self.valid:
            return min((each for each in self.valid if each >= asked), default=None)
        amount = max(asked, self.least)
        amount += -(amount - self.least) % self.step if self.step else 0
        return amount if self.most is None or amount <= self.most else None


class Size(Value, frozen=True):
    """Most devices have one of a few sizes, so what follows from a size is worked out once."""

    driver: str
    capacities: tuple[tuple[str, Capacity], ...] = ()  # Sorted by `domain/name`.
    is_shareable: bool = False

    def consumption(self, asked: Capacities) -> Capacities | None:
        """What a request takes of each capacity. None if it cannot have such a device, and empty if it takes all."""
        return _consumption(self, asked)

    def thousandths_in(self, consumed: Capacities) -> int:
        """Of the device, going by the capacity of which most is taken. It is rounded down, so three thirds fit in 1."""
        amounts = dict(consumed)
        shares = [1000 * amounts.get(name, 0) // each.total for name, each in self.capacities if each.total > 0]
        return min(max(1, *shares), 1000) if consumed and shares else 1000

    def least_share(self, amounts: Capacities) -> float:
        """The smallest part that the amounts are of any capacity. What fits into other amounts has no larger share."""
        by_name = dict(amounts)
        return min((by_name[name] / each.total for name, each in self.capacities if each.total > 0), default=1)


@lru_cache(maxsize=4096)
def _consumption(size: Size, asked: Capacities) -> Capacities | None:
    wanted, totals = {qualified(name, size.driver): amount for name, amount in asked}, dict(size.capacities)
    if any(name not in totals or not 0 <= amount <= totals[name].total for name, amount in wanted.items()):
        return None
    consumed = []
    for name, capacity in size.capacities if size.is_shareable else ():
        if (amount := capacity.rounded_up(wanted.get(name))) is None or amount > capacity.total:
            return None
        consumed.append((name, amount))
    return tuple(consumed)
