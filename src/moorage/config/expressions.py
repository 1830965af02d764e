"""An administrator's regular expressions. RE2 matches in linear time, so none of them can hang the scheduler."""

from functools import lru_cache
from typing import Any

from moorage.config.syntax import BadValueError

EXPRESSIONS_MAX = 1000  # In one configuration, so that all of them stay compiled.
_MEMORY_MAX_BYTES = 2**20  # For each, which also bounds the time to compile it.


def check_expression(expression: str) -> None:
    """Raises `BadValueError`."""
    _compiled(expression)


def occurs_in(expression: str, text: str) -> bool:
    return _compiled(expression).search(text) is not None


@lru_cache(maxsize=EXPRESSIONS_MAX)
def _compiled(expression: str) -> Any:  # noqa: ANN401 - The package has no types.
    import re2  # type: ignore[import-untyped]  # noqa: PLC0415 - Most configurations have no expression.

    options = re2.Options()
    options.max_mem, options.log_errors, options.never_capture = _MEMORY_MAX_BYTES, False, True
    try:
        return re2.compile(expression, options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        raise BadValueError(f"a regular expression in RE2 syntax ({cause[:80]})") from None
