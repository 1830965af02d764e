"""Times and amounts as YuniKorn's clients expect them."""

import math
from collections.abc import Mapping
from fractions import Fraction

import msgspec

from moorage.model.quantity import AMOUNT_MAX
from moorage.model.resources import CPU, as_number


def _share_as_number(value: object) -> float:
    if not isinstance(value, Fraction):
        raise TypeError(f"{type(value).__name__} has no JSON form")
    return as_number(value)


encode = msgspec.json.Encoder(enc_hook=_share_as_number).encode


def nanoseconds(seconds: float) -> int:
    return round(seconds * 10**6) * 1000


def wire_amounts(amounts: Mapping[str, int]) -> dict[str, int]:
    """Clients decode these into 64 bits, and a sum of absurd requests can need more.

    They take only whole numbers, so a share of a device is rounded up.
    """
    return {wire_name(name): max(-AMOUNT_MAX, min(math.ceil(amount), AMOUNT_MAX)) for name, amount in amounts.items()}


def wire_name(resource: str) -> str:
    return "vcore" if resource == CPU else resource
