"""Kubernetes quantities, in exact integer arithmetic."""

import re
from functools import lru_cache

# Fixed-width columns and REST clients stop here, so every amount does.
AMOUNT_MAX = 2**63 - 1
LENGTH_MAX = 1000

Quantity = str | int | float  # JSON and YAML may carry one as a bare number.

_GRAMMAR = re.compile(
    r"(?P<sign>[+-]?)(?P<whole>\d*)(?:\.(?P<fraction>\d*))?(?:[eE](?P<exponent>[+-]?\d+)|(?P<suffix>[KMGTPE]i|[numkMGTPE]))?",
    re.ASCII,
)
_LEADING_ZEROS = re.compile(r"(?<![\d.])0+(?=\d)", re.ASCII)
_VAST = re.compile(r"[1-9]\d{900,}(?:[numkMGTPE]|e\d+|e-\d)?", re.ASCII)
_POWERS_OF_TEN = {"n": -9, "u": -6, "m": -3, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_POWERS_OF_TWO = {"Ki": 10, "Mi": 20, "Gi": 30, "Ti": 40, "Pi": 50, "Ei": 60}


class QuantityError(ValueError):
    def __init__(self, text: str) -> None:
        super().__init__(f"{text[:40]!r} is not a quantity such as 2, 500m, 1.5Gi or 1e3")
        self.text = text


@lru_cache(maxsize=8192)
def thousandths(quantity: Quantity) -> int:
    """The quantity times 1,000, rounded away from zero, which is the precision that the API server keeps."""
    text = str(quantity).strip()
    parts = _GRAMMAR.fullmatch(text) if 0 < len(text) <= LENGTH_MAX else None
    if parts is None:
        raise QuantityError(text)
    fraction, suffix = parts["fraction"] or "", parts["suffix"] or ""
    digits = int(parts["whole"] + fraction or "0") << _POWERS_OF_TWO.get(suffix, 0)
    power = int(parts["exponent"] or 0) + _POWERS_OF_TEN.get(suffix, 0) + 3 - len(fraction)
    # Beyond these bounds the result no longer changes, and 10**power could take minutes.
    power = max(-2 * LENGTH_MAX, min(power, 30))
    size = digits * 10**power if power >= 0 else -(-digits // 10**-power)
    return int(min(size, AMOUNT_MAX * 1000)) * (-1 if parts["sign"] == "-" else 1)


def shortened(quantity: Quantity) -> Quantity:
    """An equal quantity that is short enough to parse, if the API server could have sent this one.

    The server keeps leading zeros, and whole numbers of any length. To refuse those would leave a running pod unbooked.
    """
    if not isinstance(quantity, str) or len(quantity) <= LENGTH_MAX:
        return quantity
    text = _LEADING_ZEROS.sub("", quantity)
    return AMOUNT_MAX if _VAST.fullmatch(text) else text


def written(amount_thousandths: int) -> str:
    """As a quantity, in the largest binary unit that divides it."""
    amount, rest = divmod(amount_thousandths, 1000)
    if rest:
        return f"{amount_thousandths}m"
    suffixes = (suffix for suffix, bits in reversed(_POWERS_OF_TWO.items()) if amount and not amount % (1 << bits))
    suffix = next(suffixes, "")
    return f"{amount >> _POWERS_OF_TWO.get(suffix, 0)}{suffix}"


def whole_units(amount_thousandths: int) -> int:
    return min(-(-amount_thousandths // 1000), AMOUNT_MAX)


def units(quantity: Quantity) -> int:
    return whole_units(thousandths(quantity))
