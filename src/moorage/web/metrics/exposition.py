"""Prometheus' text format.

The client library cannot write this for us: it adds `_total` to a counter that YuniKorn names without one, and it
renders everything in one go.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from operator import itemgetter
from typing import Literal, NamedTuple

CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

Text = Iterator[str | None]  # The engine can run between any two pieces. None is only such a pause.
# A queue or resource, its values, and the labels that they share.
Row = tuple[str, Mapping[str, int], *tuple[str, ...]]

_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n"})
_NOT_IN_A_NAME = re.compile(r"[^a-zA-Z0-9_:]")


class Family(NamedTuple):
    name: str
    type: Literal["counter", "gauge", "histogram"]
    help: str

    @property
    def header(self) -> str:
        return f"# HELP {self.name} {self.help}\n# TYPE {self.name} {self.type}\n"

    def only(self, value: float) -> str:
        return f"{self.header}{self.name} {value + 0}\n"  # The sum turns a bool into a number.

    def by(self, name: str, values: Mapping[str, int]) -> str:
        return self.header + self.series(name, values)

    def by_pair(self, first: str, second: str, values: Mapping[tuple[str, str], int]) -> str:
        return self.header + "".join(
            self.series(second, {other: value}, label(first, one)) for (one, other), value in values.items()
        )

    def series(self, name: str, values: Mapping[str, int], *common: str) -> str:
        """A line for each value of the label `name`, all of which also have the `common` labels."""
        start = f"{self.name}{{" + "".join(f"{each}," for each in common)
        return "".join(
            [
                f"{start}{label(name, key)}}} {value if isinstance(value, int) else float(value)}\n"
                for key, value in values.items()
            ]
        )


def label(name: str, value: str) -> str:
    return f'{name}="{value if value.isalnum() else value.translate(_ESCAPES)}"'


def named_after(template: Family, subject: str, name: str, rows: Iterable[Row]) -> Text:
    """A family for each queue or resource, whose name goes where the template's has `{}`.

    `root.a-b` and `root.a_b` come to one name. The first keeps YuniKorn's labels, and each other also says which
    `subject` it is.
    """
    by_part: dict[str, list[Row]] = {}
    for owner, own in groupby(rows, itemgetter(0)):
        by_part.setdefault("_" * owner[:1].isdigit() + _NOT_IN_A_NAME.sub("_", owner), []).extend(own)
        yield None
    for part, namesakes in by_part.items():
        family, first = template._replace(name=template.name.format(part)), namesakes[0][0]
        yield family.header
        for owner, values, *labels in namesakes:
            yield family.series(name, values, *labels, *([] if owner == first else [label(subject, owner)]))
