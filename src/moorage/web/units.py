"""Times and amounts as YuniKorn's clients expect them."""

from collections.abc import Mapping

from moorage.model.quantity import AMOUNT_MAX
from moorage.model.resources import CPU


def nanoseconds(seconds: float) -> int:
    return round(seconds * 10**6) * 1000


def wire_amounts(amounts: Mapping[str, int]) -> dict[str, int]:
    """Clients decode these into 64 bits, and a sum of absurd requests can need more."""
    return {wire_name(name): max(-AMOUNT_MAX, min(amount, AMOUNT_MAX)) for name, amount in amounts.items()}


def wire_name(resource: str) -> str:
    return "vcore" if resource == CPU else resource
