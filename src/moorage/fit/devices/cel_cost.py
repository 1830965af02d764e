"""What a CEL expression may cost, judged from its text, since a clock would make runs differ.

The unit is one character of CEL worked through, which takes about 40 ns. The guesses are pessimistic.
"""

import math
import re

ITERATIONS_MAX = 10_000  # The runtime's own limit for one evaluation.
ITEMS_ASSUMED = 32  # A device has no more attributes than this.
REPEATS_MAX = 1000  # RE2's own limit on counted repetition.

_CALL, _COMPILER_CALL, _COMPILING = 300, 3000, 50  # The last is for each character.
_PATTERN_CHARACTER, _PATTERN_UNKNOWN = 10, 9 * 10**6

_LOOP = re.compile(r"\.\s*(?:all|exists|exists_one|filter|map)\s*\(")
_NAMING = re.compile(r"\.\s*(?:bind|map|optMap|optFlatMap)\s*\(")
_EXPANSION = re.compile(r"\.\s*(?:replace|join|format)\s*\(")
_SPLIT = re.compile(r"\.\s*split\s*\(")
_MATCH = re.compile(r"""\bmatches\s*\((?:\s*r?("[^"]*"|'[^']*')\s*\))?""")
_OBSCURE_ESCAPE = re.compile(r"\\[pPxXuU0-9]")  # A Unicode class is huge, and a character's code could spell one.
_REPEAT = re.compile(r"([0-9]{1,9}),?\}")


def cost_to_compile(expression: str) -> int:
    return _COMPILER_CALL + _COMPILING * len(expression)


def cost_to_evaluate(expression: str) -> int:
    """Loops multiply the work. So does a value that is named and then added to itself, or expanded."""
    listed = len(expression) if _SPLIT.search(expression) else expression.count(",")
    iterations = min(max(listed, ITEMS_ASSUMED) ** len(_LOOP.findall(expression)), ITERATIONS_MAX)
    names, sums = len(_NAMING.findall(expression)), expression.count("+")
    doubling = (1 + -(-sums // names)) ** min(names, sums) if names else 1
    once = len(expression) + sum(map(_cost_to_match, _MATCH.findall(expression)))
    return _CALL + int(once * iterations * doubling * ITEMS_ASSUMED ** len(_EXPANSION.findall(expression)))


def _cost_to_match(pattern: str) -> int:
    """The runtime compiles it for every call. It is empty if it is not a literal."""
    if not pattern or _OBSCURE_ESCAPE.search(pattern):
        return _PATTERN_UNKNOWN
    repeats = math.prod(int(count) or 1 for count in _REPEAT.findall(pattern))
    return _PATTERN_CHARACTER * len(pattern) * min(repeats, REPEATS_MAX)
