"""A budget as it is written: `nvidia.com/gpu=1000h,cpu=50000h`."""

import re
from decimal import Decimal

from moorage.config.queues.amounts import VCORE
from moorage.config.queues.schema import Amounts
from moorage.config.syntax import BadValueError, duration_s, trimmed
from moorage.model.resources import CPU, MEMORY, PODS, hourly_unit

_HOURS = re.compile(r"([0-9]{1,15}(?:\.[0-9]{1,9})?)\s*h", re.ASCII)  # Core-hours soon outgrow a Go duration.
_QUALIFIED = re.compile(r"[a-z0-9.-]+/[A-Za-z0-9._-]+|hugepages-\w+|ephemeral-storage", re.ASCII)
_EXAMPLE = "resources with times, such as nvidia.com/gpu=1000h,cpu=50000h"


def read_budget(text: str) -> Amounts:
    """In the engine's amounts times seconds."""
    budget: Amounts = {}
    for entry in filter(None, map(trimmed, text.split(","))):
        written, _, time = map(trimmed, entry.partition("="))
        name = CPU if written == VCORE else written
        if not time:
            raise BadValueError(_EXAMPLE)
        if name not in (CPU, MEMORY, PODS) and not _QUALIFIED.fullmatch(name):
            raise BadValueError("each resource as pods ask for it, such as cpu, memory or nvidia.com/gpu")
        if name in budget:
            raise BadValueError("each resource once")
        budget[name] = int(_seconds(time) * hourly_unit(name).size)
    return budget


def _seconds(text: str) -> Decimal:
    if hours := _HOURS.fullmatch(text):
        return Decimal(hours[1]) * 3600
    try:
        seconds = duration_s(text)
    except BadValueError:
        raise BadValueError(f"{_EXAMPLE}, in the units h, m and s") from None
    if seconds < 0:
        raise BadValueError("times that are not negative")
    return Decimal(seconds)
