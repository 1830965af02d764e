"""Switches and numbers, as the YAML library of Go reads them. Each function raises `BadValueError`."""

import math
import re

from yaml import ScalarNode

from moorage.config.queues.findings import Findings, quoted
from moorage.config.syntax import BadValueError
from moorage.config.yaml_text import line_of

COUNT_MAX = 2**64 - 1

_SWITCHES = {"true": True, "yes": True, "y": True, "on": True, "false": False, "no": False, "n": False, "off": False}
_OCTAL = re.compile(r"\+?0[0-7]+")
_INTEGER = re.compile(r"[+-]?(?:0|[1-9][0-9]*|0x[0-9a-f]+|0o[0-7]+|0b[01]+)")
_DECIMAL = re.compile(r"[+-]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:e[+-]?[0-9]+)?")
_LENGTH_MAX = 100


def switch(node: ScalarNode, findings: Findings) -> bool:
    word = node.value.lower()
    if word not in _SWITCHES:
        raise BadValueError("true or false")
    is_text = bool(node.style) and word in ("true", "false")  # Oddly, the older spellings may be quoted.
    if is_text or node.value not in (word, word.upper(), word.capitalize()):
        problem = f"YuniKorn takes {quoted(node.value)} for text, not for a switch."
        findings.not_portable(line_of(node), problem, f"Write {word} without quotes.")
    return _SWITCHES[word]


def count(node: ScalarNode, findings: Findings) -> int:
    value = _number(node, findings)
    if value is None or not 0 <= value <= COUNT_MAX:
        raise BadValueError("a whole number that is not negative")
    if value != int(value):
        findings.warning(line_of(node), f"{node.value} counts as {int(value)}.", "Write a whole number.")
    return int(value)


def weight(node: ScalarNode, findings: Findings) -> float:
    value = _number(node, findings)
    if value is None or not 0 <= value < math.inf:
        raise BadValueError("a number that is not negative")
    is_whole = value % 1 == 0 and value < 2**53
    return int(value) if is_whole else float(value)  # JSON then shows 2 and not 2.0, as YuniKorn does.


def _number(node: ScalarNode, findings: Findings) -> float | None:
    text = node.value.replace("_", "").lower()
    if len(text) > _LENGTH_MAX or not (_INTEGER.fullmatch(text) or _DECIMAL.fullmatch(text)):
        return None
    if node.style:
        findings.not_portable(line_of(node), "YuniKorn takes a quoted number for text.", "Remove the quotes.")
    elif _OCTAL.fullmatch(text):
        if (value := int(text, 8)) != int(text):
            findings.warning(line_of(node), f"{node.value} is octal, and counts as {value}.", "Remove the leading 0.")
        return value
    return int(text, 0) if _INTEGER.fullmatch(text) else float(text)
