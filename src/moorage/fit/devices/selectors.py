"""Evaluating one CEL expression on many devices, at a bounded cost."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache

from moorage.model.devices import Attribute, Device

VERDICTS_MAX = 16384
COST_MAX = 10**8  # Characters of CEL worked through, for all devices together. That takes a few seconds at worst.
ITERATIONS_MAX = 10_000  # The runtime's own limit for one evaluation.
ITEMS_ASSUMED = 32  # A device has no more attributes than this.
QUOTED_MAX = 120

_MENTION = re.compile(r"\bdevice\b")
_PLAIN_READ = re.compile(r'\bdevice\.(?:driver\b|(?:attributes|capacity)\["([^"\\]*)"\]\.\??(\w+)\b(?!\s*\())')
_LOOP = re.compile(r"\.\s*(?:all|exists|exists_one|filter|map)\s*\(")
_NAMING = re.compile(r"\.\s*(?:bind|map|optMap|optFlatMap)\s*\(")
_EXPANSION = re.compile(r"\.\s*(?:replace|join|format)\s*\(")

Verdict = bool | str  # Whether the device is selected, or why the expression failed on it.
_Traits = tuple[str, tuple[tuple[str, Attribute], ...], tuple[tuple[str, int], ...]]


class TooCostlyError(Exception):
    """Evaluating the expression would delay every other pod."""


def judge(expression: str, devices: Sequence[Device]) -> list[Verdict]:
    """Devices that look alike to the expression share one evaluation."""
    traits = list(map(_traits_read_by(expression), devices))
    distinct = dict.fromkeys(traits)
    if _cost(expression) * len(distinct) > COST_MAX:
        raise TooCostlyError(f"{quoted(expression)} is too costly to try on {len(devices):,} device(s)")
    verdicts = {each: _verdict(expression, each) for each in distinct}
    return [verdicts[each] for each in traits]


def quoted(expression: str) -> str:
    line = " ".join(expression.split())
    return f"the selector `{line if len(line) <= QUOTED_MAX else line[:QUOTED_MAX] + '…'}`"


@lru_cache(maxsize=VERDICTS_MAX)
def _verdict(expression: str, traits: _Traits) -> Verdict:
    from moorage.fit.devices.cel import evaluate  # noqa: PLC0415 - A cluster without devices never loads the library.

    return evaluate(expression, *traits)


def _traits_read_by(expression: str) -> Callable[[Device], _Traits]:
    """Serial numbers make every device unique. But most expressions name what they read, and can see nothing else."""
    reads = _PLAIN_READ.findall(expression)
    if len(reads) != len(_MENTION.findall(expression)):
        return lambda device: (device.driver, tuple(device.attributes.items()), tuple(device.capacity.items()))
    names = dict.fromkeys(f"{domain}/{name}" for domain, name in reads if name)
    return lambda device: (
        device.driver,
        tuple([(name, device.attributes[name]) for name in names if name in device.attributes]),
        tuple([(name, device.capacity[name]) for name in names if name in device.capacity]),
    )


def _cost(expression: str) -> int:
    """A pessimistic guess from the text, since a clock would make runs differ.

    Loops multiply the work. So does a value that is named and then added to itself, or expanded.
    """
    iterations = min(ITEMS_ASSUMED ** len(_LOOP.findall(expression)), ITERATIONS_MAX)
    names, sums = len(_NAMING.findall(expression)), expression.count("+")
    doubling = (1 + -(-sums // names)) ** min(names, sums) if names else 1
    return int(len(expression) * iterations * doubling * ITEMS_ASSUMED ** len(_EXPANSION.findall(expression)))
