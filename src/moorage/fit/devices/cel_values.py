"""Kubernetes' quantities and semantic versions, for CEL.

The library takes no new types from Python, so each is a byte string: a tag, then a form in which equal values are
spelled alike. That makes `==` right, and no attribute of a device can be mistaken for one.
"""

import re
from collections.abc import Callable

from moorage.model.quantity import AMOUNT_MAX, thousandths

_QUANTITY, _VERSION = b"quantity ", b"version "
_NUMBER = r"(0|[1-9][0-9]*)"
_WORDS = r"[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*"
_SEMVER = re.compile(rf"{_NUMBER}\.{_NUMBER}\.{_NUMBER}(?:-({_WORDS}))?(?:\+{_WORDS})?")
_LOOSE_SEMVER = re.compile(r"v?([0-9]+)(?:\.([0-9]+)(?:\.([0-9]+)([-+].*)?)?)?")

_Precedence = tuple[tuple[int, ...], bool, list[tuple[bool, int, str]]]


def from_thousandths(amount: int) -> bytes:
    return b"%b%d" % (_QUANTITY, amount)


def quantity(text: str) -> bytes:
    return from_thousandths(thousandths(text))


def amount(value: bytes | int) -> int:
    """In thousandths."""
    return value * 1000 if isinstance(value, int) else int(_untagged(value, _QUANTITY))


def add(one: bytes, other: bytes | int) -> bytes:
    return from_thousandths(amount(one) + amount(other))


def subtract(one: bytes, other: bytes | int) -> bytes:
    return from_thousandths(amount(one) - amount(other))


def sign(value: bytes) -> int:
    return (amount(value) > 0) - (amount(value) < 0)


def is_integer(value: bytes) -> bool:
    return amount(value) % 1000 == 0 and abs(amount(value)) < AMOUNT_MAX * 1000


def as_integer(value: bytes) -> int:
    if not is_integer(value):
        raise ValueError("the quantity is not a 64-bit integer")
    return amount(value) // 1000


def semver(text: str, normalize: bool = False) -> bytes:  # noqa: FBT001, FBT002 - CEL has no keyword arguments.
    if normalize and (parts := _LOOSE_SEMVER.fullmatch(text)):
        text = ".".join(str(int(number or 0)) for number in parts.groups()[:3]) + (parts[4] or "")
    if not _SEMVER.fullmatch(text):
        raise ValueError(f"{text[:40]!r} is not a version such as 1.2.3")
    return _VERSION + text.partition("+")[0].encode()


def release(value: bytes) -> tuple[int, ...]:
    """The major, minor and patch numbers."""
    return _precedence(value)[0]


def compare(one: bytes, other: bytes) -> int:
    if one.startswith(_QUANTITY):
        return sign(subtract(one, other))
    return (_precedence(one) > _precedence(other)) - (_precedence(one) < _precedence(other))


def accepted_by(parse: Callable[..., bytes]) -> Callable[..., bool]:
    def accepts(*arguments: object) -> bool:
        try:
            parse(*arguments)
        except ValueError:
            return False
        return True

    return accepts


def _precedence(value: bytes) -> _Precedence:
    """A pre-release comes before its release, and its numbers come before its words."""
    numbers, _, pre_release = _untagged(value, _VERSION).partition("-")
    words = [(False, int(word), "") if word.isdigit() else (True, 0, word) for word in pre_release.split(".")]
    return tuple(map(int, numbers.split("."))), not pre_release, words


def _untagged(value: bytes, tag: bytes) -> str:
    if not value.startswith(tag):
        raise ValueError(f"expected a {tag.decode().strip()}")
    return value[len(tag) :].decode()
