"""Amounts of named resources: CPU in thousandths of a core, everything else in whole units."""

from collections.abc import Mapping

from moorage.model.quantity import AMOUNT_MAX, Quantity, thousandths, whole_units

CPU, MEMORY, PODS = "cpu", "memory", "pods"

Resources = tuple[tuple[str, int], ...]  # Sorted by name and free of zeros, so that equal amounts are equal values.
ResourceList = dict[str, Quantity]  # As the API writes them.

_BYTE_UNITS = (("Ei", 60), ("Pi", 50), ("Ti", 40), ("Gi", 30), ("Mi", 20), ("Ki", 10))


def exact(listed: ResourceList) -> dict[str, int]:
    """Thousandths of each resource, for sums that are rounded only at the end."""
    return {name: thousandths(quantity) for name, quantity in listed.items()}


def rounded(amounts_thousandths: Mapping[str, int]) -> Resources:
    return tuple(
        (name, min(amount, AMOUNT_MAX) if name == CPU else whole_units(amount))
        for name, amount in sorted(amounts_thousandths.items())
        if amount > 0
    )


def format_amount(resource: str, amount: int) -> str:
    """The amount as a person would write it in a manifest."""
    if resource == CPU:
        return f"{amount}m" if amount % 1000 else str(amount // 1000)
    if resource.endswith((MEMORY, "storage")) or resource.startswith("hugepages-"):
        for suffix, bits in _BYTE_UNITS:
            if amount and amount % (1 << bits) == 0:
                return f"{amount >> bits}{suffix}"
    return str(amount)


class Tally(dict[str, int]):
    """A running sum. It keeps no zeros, so names that tenants invent leave with their pods."""

    __slots__ = ()

    def __missing__(self, resource: str) -> int:
        return 0

    def add(self, resources: Resources) -> None:
        for name, amount in resources:
            self[name] += amount

    def subtract(self, resources: Resources) -> None:
        for name, amount in resources:
            if left := self[name] - amount:
                self[name] = left
            else:
                del self[name]
