"""Evaluating one CEL expression on many devices, as seldom as possible and in short pieces."""

import re
from collections import Counter
from collections.abc import Generator, Hashable, Sequence
from typing import TypeVar

from moorage.fit.devices.cel_cost import cost_to_compile, cost_to_evaluate
from moorage.model.devices import Device
from moorage.model.words import shortened

VERDICTS_MAX = 256  # For each expression.
QUOTED_MAX = 120
_READ_COST = 8  # Of one attribute of one device, in the units of `cel_cost`.

_STRING = r"""(?:"[^"\\]*"|'[^'\\]*')"""
_MENTION = re.compile(r"\bdevice\b")
_DOMAIN = r"""\[["']([^"'\\]*)["']\]"""
_PLAIN_READ = re.compile(
    rf"\bdevice\.(?:driver\b|allowMultipleAllocations\b|(attributes|capacity){_DOMAIN}\.\??(\w+)\b(?!\s*\())"
)
# It is bounded on both sides, so that no operator can bind more tightly than the comparison.
_COMPARISON = re.compile(
    rf"(?:^|\(|&&|\|\|)\s*device\.attributes{_DOMAIN}\.(\w+)\b\s*"
    rf"([=!]=\s*{_STRING}|in\s*\[\s*{_STRING}(?:\s*,\s*{_STRING})*\s*\])\s*(?=$|\)|&&|\|\|)"
)

Verdict = bool | str  # Whether the device is selected, or why the expression failed on it.

_Value = TypeVar("_Value")


class Selector:
    """Devices that look alike to the expression share one evaluation.

    Serial numbers make every device unique. But most expressions name what they read, and can see nothing else. And one
    that only compares an attribute with some strings cannot tell any two other strings apart.
    """

    def __init__(self, expression: str) -> None:
        self.expression = expression
        self.cost = cost_to_evaluate(expression)
        self._verdicts: dict[Hashable, Verdict] = {}
        reads = _PLAIN_READ.findall(expression)
        self._reads_all = len(reads) != len(_MENTION.findall(expression))
        self._attributes = Counter(f"{domain}/{name}" for field, domain, name in reads if field == "attributes")
        self._capacities = Counter(f"{domain}/{name}" for field, domain, name in reads if field == "capacity")
        self._reads_sharing = "allowMultipleAllocations" in expression
        self._strings = _strings_compared_with(expression, self._attributes)

    def judge(self, devices: Sequence[Device]) -> Generator[int, None, list[Verdict]]:
        """For devices of one driver. Before each piece of work it yields the cost, and can be paused or dropped."""
        known, looks = self._verdicts, self._looks(devices)
        yield _READ_COST * len(looks) * len(looks[0]) + (0 if known else cost_to_compile(self.expression))
        if len(known) > VERDICTS_MAX:
            known.clear()
        for index, look in enumerate(looks):
            if look not in known:
                yield self.cost
                known[look] = self._evaluate(devices[index])
        return [known[look] for look in looks] * (len(devices) // len(looks))

    def _looks(self, devices: Sequence[Device]) -> list[tuple[Hashable, ...]]:
        """What the expression can see of each device, or just one look if that is only the driver."""
        driver = devices[0].driver
        if self._reads_all:
            return [(each.size, *each.attributes.items()) for each in devices]
        columns = [self._column(name, devices) for name in self._attributes]
        columns += [[each.capacity.get(name) for each in devices] for name in self._capacities]
        if self._reads_sharing:
            columns.append([each.size.is_shareable for each in devices])
        return list(zip([driver] * len(devices), *columns, strict=True)) if columns else [(driver,)]

    def _column(self, name: str, devices: Sequence[Device]) -> Sequence[Hashable]:
        values = [each.attributes.get(name) for each in devices]
        if (strings := self._strings.get(name)) is None:
            return values
        return ["other" if each and each.string and each.string not in strings else each for each in values]

    def _evaluate(self, device: Device) -> Verdict:
        try:
            from moorage.fit.devices.cel import evaluate  # noqa: PLC0415 - Only a cluster with devices loads it.
        except ImportError as error:
            return f"selectors need the package cel-expr-python, which this installation of Moorage lacks ({error})"

        def read(values: dict[str, _Value], names: Counter[str]) -> list[tuple[str, _Value]]:
            return [(name, value) for name, value in values.items() if self._reads_all or name in names]

        attributes, capacity = read(device.attributes, self._attributes), read(device.capacity, self._capacities)
        return evaluate(self.expression, device.size, attributes, capacity)


def quoted(expression: str) -> str:
    return f"the selector `{shortened(' '.join(expression.split()), QUOTED_MAX)}`"


def _strings_compared_with(expression: str, reads: Counter[str]) -> dict[str, set[str]]:
    """For each attribute that is read for no other purpose."""
    strings: dict[str, set[str]] = {}
    other_reads = reads.copy()
    for domain, name, operand in () if "//" in expression else _COMPARISON.findall(expression):  # Comments hide bounds.
        strings.setdefault(f"{domain}/{name}", set()).update(each[1:-1] for each in re.findall(_STRING, operand))
        other_reads[f"{domain}/{name}"] -= 1
    return {name: each for name, each in strings.items() if not other_reads[name]}
