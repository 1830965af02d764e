"""What all of YuniKorn's documents have in common."""

from collections.abc import Mapping

from moorage.web.units import wire_amounts

Document = dict[str, object]


def unless_empty(**fields: object) -> Document:
    return {name: value for name, value in fields.items() if value}


def percentages(used: Mapping[str, int], whole: Mapping[str, int]) -> dict[str, int]:
    return wire_amounts({name: 100 * amount // whole[name] for name, amount in used.items() if whole.get(name)})


def duration(seconds: float) -> str:
    """As Go writes one."""
    if 0 < seconds < 1:
        return f"{seconds * 1000:g}ms"
    hours, minutes = divmod(int(seconds // 60), 60)
    return f"{hours}h" * (hours > 0) + f"{minutes}m" * (seconds >= 60) + f"{seconds % 60:g}s"
