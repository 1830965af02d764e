"""The CEL runtime, set up as Kubernetes sets it up for device selectors. Importing this loads the library."""

import re
from collections.abc import Callable, Iterable
from functools import cache, lru_cache
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_bindings, ext_optional, ext_strings

from moorage.fit.devices import cel_values as values
from moorage.model.device_sizes import Size
from moorage.model.devices import Attribute

PROGRAMS_MAX = 512
UNKNOWN_DOMAINS_MAX = 16  # For one expression and one device.

_BOOL, _INT, _TEXT, _VALUE = cel.Type.BOOL, cel.Type.INT, cel.Type.STRING, cel.Type.BYTES
_MISSING_KEY = re.compile(r'Key not found in map : "?(.*?)"?$')
_STATUS_CODES = re.compile(r"^(?:[A-Z_]+: )+(?:<input>:)?| \[[A-Z_]+\]$")

_Signature = tuple[str, list[cel.Type], cel.Type, Callable[..., object]]

_FUNCTIONS: list[_Signature] = [
    ("quantity", [_TEXT], _VALUE, values.quantity),
    ("isQuantity", [_TEXT], _BOOL, values.accepted_by(values.quantity)),
    ("sign", [_VALUE], _INT, values.sign),
    ("semver", [_TEXT], _VALUE, values.semver),
    ("semver", [_TEXT, _BOOL], _VALUE, values.semver),
    ("isSemver", [_TEXT], _BOOL, values.accepted_by(values.semver)),
    ("isSemver", [_TEXT, _BOOL], _BOOL, values.accepted_by(values.semver)),
]
_METHODS: list[_Signature] = [
    ("compareTo", [_VALUE, _VALUE], _INT, values.compare),
    ("isGreaterThan", [_VALUE, _VALUE], _BOOL, lambda one, other: values.compare(one, other) > 0),
    ("isLessThan", [_VALUE, _VALUE], _BOOL, lambda one, other: values.compare(one, other) < 0),
    ("sign", [_VALUE], _INT, values.sign),
    ("isInteger", [_VALUE], _BOOL, values.is_integer),
    ("asInteger", [_VALUE], _INT, values.as_integer),
    ("asApproximateFloat", [_VALUE], cel.Type.DOUBLE, lambda value: values.amount(value) / 1000),
    ("add", [_VALUE, _VALUE], _VALUE, values.add),
    ("add", [_VALUE, _INT], _VALUE, values.add),
    ("sub", [_VALUE, _VALUE], _VALUE, values.subtract),
    ("sub", [_VALUE, _INT], _VALUE, values.subtract),
    ("major", [_VALUE], _INT, lambda value: values.release(value)[0]),
    ("minor", [_VALUE], _INT, lambda value: values.release(value)[1]),
    ("patch", [_VALUE], _INT, lambda value: values.release(value)[2]),
]


def evaluate(
    expression: str, size: Size, attributes: Iterable[tuple[str, Attribute]], capacity: Iterable[tuple[str, int]]
) -> bool | str:
    """Whether the expression selects such a device, or what went wrong."""
    try:
        by_domain = (
            _by_domain((name, _plain(attribute)) for name, attribute in attributes),
            _by_domain((name, values.from_thousandths(amount)) for name, amount in capacity),
        )
        return _run(_program(expression), size, *by_domain)
    except (RuntimeError, ValueError) as error:
        return _readable(str(error))


def _run(program: cel.Expression, size: Size, attributes: dict[str, Any], capacity: dict[str, Any]) -> bool | str:
    """A domain that the device lacks must read as an empty map, and yet not be `in` the device's domains.

    The library has no maps with a default. So a key is added only once its absence has stopped the program.
    """
    device: dict[str, object] = {"driver": size.driver, "attributes": attributes, "capacity": capacity}
    device["allowMultipleAllocations"] = size.is_shareable
    for _ in range(UNKNOWN_DOMAINS_MAX):
        result = program.eval(data={"device": device})
        if result.type() != cel.Type.ERROR:
            return bool(result.value()) if result.type() == _BOOL else "the result is neither true nor false"
        missing = _MISSING_KEY.search(result.value())
        if missing is None or (missing[1] in attributes and missing[1] in capacity):
            break
        attributes.setdefault(missing[1], {})
        capacity.setdefault(missing[1], {})
    return _readable(result.value())


@lru_cache(maxsize=PROGRAMS_MAX)
def _program(expression: str) -> cel.Expression:
    return _environment().compile(expression)


@cache
def _environment() -> cel.Env:
    overloads: dict[str, list[cel.Overload]] = {}
    for is_member, signatures in ((False, _FUNCTIONS), (True, _METHODS)):
        for name, parameters, returns, function in signatures:
            others = overloads.setdefault(name, [])
            others.append(cel.Overload(f"{name}_{len(others)}", returns, parameters, is_member, function))
    return cel.NewEnv(
        variables={"device": cel.Type.Map(_TEXT, cel.Type.DYN)},
        extensions=[ext_bindings.ExtBindings(), ext_optional.ExtOptional(), ext_strings.ExtStrings()],
        functions=[cel.FunctionDecl(name, each) for name, each in overloads.items()],
    )


def _by_domain(named: Iterable[tuple[str, object]]) -> dict[str, dict[str, object]]:
    domains: dict[str, dict[str, object]] = {}
    for qualified, value in named:
        domain, _, name = qualified.partition("/")
        domains.setdefault(domain, {})[name] = value
    return domains


def _plain(attribute: Attribute) -> object:
    if (
        listed := attribute.ints
        or attribute.bools
        or attribute.strings
        or tuple(map(values.semver, attribute.versions))
    ):
        return list(listed)
    if attribute.version is not None:
        return values.semver(attribute.version)
    return next((value for value in (attribute.integer, attribute.boolean) if value is not None), attribute.string)


def _readable(error: str) -> str:
    return _STATUS_CODES.sub("", error.partition("\n")[0])
