"""Usage in hours, as the tables and CSV files of several commands show it. CPU comes in core-seconds."""

from collections.abc import Mapping

from moorage.model.resources import is_gpu, is_in_bytes

Seconds = Mapping[str, float]  # By resource.


def in_hours(resource: str, seconds: float) -> float:
    """Bytes become GiB."""
    return seconds / 3600 / (2**30 if is_in_bytes(resource) else 1)


def hours(used: Seconds, resource: str) -> float:
    return in_hours(resource, used.get(resource, 0))


def gpu_hours(used: Seconds) -> float:
    return sum(hours(used, resource) for resource in used if is_gpu(resource))


def short(figure: float) -> str:
    return f"{figure:,.2f}" if figure else ""
