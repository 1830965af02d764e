"""Maps of resources. They keep YuniKorn's names while they are checked, and get the engine's at the end."""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import TypeVar

from moorage.config.queues.document import Section
from moorage.config.queues.findings import Findings, quoted
from moorage.config.queues.schema import Amounts
from moorage.config.syntax import BadValueError
from moorage.model.quantity import AMOUNT_MAX, LENGTH_MAX, thousandths, whole_units
from moorage.model.resources import CPU, MEMORY, PODS, format_amount

VCORE = "vcore"

_GPU = "nvidia.com/gpu"
_KNOWN = (VCORE, MEMORY, PODS, "ephemeral-storage", _GPU, "amd.com/gpu")
_MEANT = {CPU: VCORE, "cpus": VCORE, "mem": MEMORY, "ram": MEMORY, "gpu": _GPU, "gpus": _GPU, f"{_GPU}s": _GPU}
_VENDORS = ("nvidia.com/", "amd.com/")  # Each has many names that look alike.
_QUANTITY = re.compile(r"(?P<number>[0-9]+(?:\.[0-9]*)?|\.[0-9]+)\s*(?P<suffix>[KMGTPE]i|[mkMGTPE])?", re.ASCII)
_MEMORY_PLAUSIBLE_MIN = 2**20

_Number = TypeVar("_Number", int, float)


def read_amounts(section: Section, key: str, findings: Findings) -> dict[str, int]:
    amounts = {}
    for name, text in getattr(section, key).items():
        line = section.line(key, name)
        check_resource_name(name, line, findings)
        try:
            amounts[name] = amount = _amount(text, in_thousandths=name == VCORE)
        except BadValueError as expected:
            section.source.is_faulty = True
            findings.error(line, f"{quoted(name)} cannot be {quoted(text)}.", f"Write {expected}.")
            continue
        if "." in text:
            findings.not_portable(
                line, f"YuniKorn refuses the point in {quoted(text)}.", f"Write {shown(name, amount)}."
            )
        if name == MEMORY and 0 < amount < _MEMORY_PLAUSIBLE_MIN:
            findings.warning(line, f"This memory is only {amount} bytes.", "Add a unit such as Mi or Gi.")
    return amounts


def check_resource_name(name: str, line: int, findings: Findings) -> None:
    if name in _KNOWN or name.startswith("hugepages-") or (name.startswith(_VENDORS) and name not in _MEANT):
        return
    has_domain = "/" in name
    meant = _MEANT.get(name.lower()) or findings.nearest(name, _KNOWN, likeness=0.82 if has_domain else 0.7)
    if meant or not has_domain:
        remedy = f"Did you mean {meant}?" if meant else f"Use the name in the pods' requests, such as {_GPU}."
        findings.warning(line, f"{quoted(name)} has no effect, as no pod's request goes by that name here.", remedy)


def guarantee(amounts: Mapping[str, int]) -> Amounts:
    """For the engine. A guarantee of nothing but zeros promises nothing, so it counts as not set."""
    return in_engine_names(amounts) if any(amounts.values()) else {}


def in_engine_names(values: Mapping[str, _Number]) -> dict[str, _Number]:
    return {CPU if name == VCORE else name: value for name, value in values.items() if name != CPU}


def excesses(amounts: Mapping[str, int], bounds: Mapping[str, int]) -> Iterator[tuple[str, str]]:
    """Each resource that is above its bound, with words for the two amounts."""
    for name, amount in amounts.items():
        if amount > bounds.get(name, amount):
            yield name, f"{shown(name, amount)} against {shown(name, bounds[name])} of {quoted(name)}"


def shown(name: str, amount: int) -> str:
    return str(amount) if name == CPU else format_amount(CPU if name == VCORE else name, amount)


@lru_cache(maxsize=4096)
def _amount(text: str, *, in_thousandths: bool) -> int:
    parts = _QUANTITY.fullmatch(text.strip()) if len(text) <= LENGTH_MAX else None
    if parts is None or (parts["suffix"] == "m" and not in_thousandths):
        raise BadValueError(
            "cores such as 4, or thousandths such as 500m"
            if in_thousandths
            else "digits, then at most one of k M G T P E Ki Mi Gi Ti Pi Ei; only vcore takes m"
        )
    exact = thousandths(parts["number"] + (parts["suffix"] or ""))
    if exact % 1000 and not in_thousandths and not parts["suffix"]:
        raise BadValueError("a whole number")
    amount = exact if in_thousandths else whole_units(exact)
    # `thousandths` stops at the largest amount, so reaching that is an overflow unless it was spelled out.
    if amount > AMOUNT_MAX or (amount == AMOUNT_MAX and parts[0].removesuffix("m") != str(AMOUNT_MAX)):
        raise BadValueError("an amount that fits in 63 bits, or leave it out to set no limit")
    return amount
