"""Figures as a person reads them."""

from os.path import commonprefix

NONE = "-"
NAME_MAX = 60

_UNITS = ("d", 86400), ("h", 3600), ("m", 60), ("s", 1)


def duration(seconds: float | None) -> str:
    """In its two largest units."""
    if seconds is None:
        return NONE
    left, parts = round(seconds), list[str]()
    for unit, size in _UNITS:
        count, left = divmod(left, size)
        if count or parts:
            parts.append(f"{count:,}{unit}" if count else "")
    return " ".join(filter(None, parts[:2])) or "0s"


def signed_duration(seconds: float) -> str:
    return ("" if round(seconds) == 0 else "+" if seconds > 0 else "-") + duration(abs(seconds))


def ratio(value: float | None) -> str:
    return NONE if value is None else f"{value:,.2f}"


def percent(share: float) -> str:
    return f"{share:.1%}"


def pod_time(seconds: float) -> str:
    if seconds >= 3600:
        return f"{seconds / 3600:,.1f} pod-hours"
    return f"{seconds / 60:,.1f} pod-minutes" if seconds else "0"


def name(text: str, length_max: int = NAME_MAX) -> str:
    """Cut in the middle, since names often differ only at the end."""
    half = length_max // 2
    return (text or "(none)") if len(text) <= length_max else f"{text[: half - 1]}…{text[-half:]}"


def told_apart(texts: list[str], length_max: int) -> list[str]:
    """Short forms that differ. Where cutting would make two alike, each shows the place where it differs most."""
    short = [name(each, length_max) for each in texts]

    def own_part(text: str) -> str:
        shared = max(len(commonprefix([text, other])) for other in texts if other != text)  # noqa: RUF071
        start = max(shared - length_max // 2, 1)
        return f"…{text[start : start + length_max - 2]}…"

    return [own_part(text) if short.count(cut) > 1 else cut for text, cut in zip(texts, short, strict=True)]
