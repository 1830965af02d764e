"""YuniKorn's gang annotations: the task groups, and the policy for a gang that does not form in time."""

import re
from collections import Counter
from typing import Any

import msgspec
from msgspec import Struct

from moorage.model.affinity_json import AffinityJson, SpreadJson
from moorage.model.constraints import Toleration
from moorage.model.meta import Labels, Value
from moorage.model.quantity import AMOUNT_MAX, QuantityError, thousandths
from moorage.model.resources import PODS, Resources, exact, rounded

MEMBERS_MAX = 10_000  # In all groups together. Each is a pod that the scheduler creates on a tenant's word.
DEPTH_MAX = 16  # An affinity, the deepest part of a group, needs nine levels.
TIMEOUT_DEFAULT_S = 900

_PADDING = " \t\r\n\N{NO-BREAK SPACE}\N{BYTE ORDER MARK}"
_TIMEOUT = re.compile(r"\+?0*([1-9][0-9]{0,17})")

# The parts of a pod's spec that a group may give, and the shape of each.
_PLACEMENT = {
    "nodeSelector": Labels,
    "tolerations": tuple[Toleration, ...],
    "affinity": AffinityJson,
    "topologySpreadConstraints": tuple[SpreadJson, ...],
}
_MAPS = ("minResource", "labels", "annotations", "nodeSelector", "matchLabels")  # Their keys are the user's own.
_INNER_KEYS = """
    key operator value values effect tolerationSeconds nodeAffinity podAffinity podAntiAffinity
    requiredDuringSchedulingIgnoredDuringExecution preferredDuringSchedulingIgnoredDuringExecution nodeSelectorTerms
    matchExpressions matchFields weight preference podAffinityTerm labelSelector namespaces namespaceSelector
    topologyKey matchLabelKeys mismatchLabelKeys maxSkew minDomains whenUnsatisfiable nodeAffinityPolicy
    nodeTaintsPolicy
"""
_SPELLINGS = {key.lower(): key for key in ("name", "minMember", *_MAPS, *_PLACEMENT, *_INNER_KEYS.split())}


class TaskGroupsError(ValueError):
    """The message is a clause that names the group, the key and the cause."""


class TaskGroup(Struct, frozen=True):
    name: str
    min_member: int
    request: Resources  # Of one placeholder.
    min_resource: dict[str, str] = {}
    labels: Labels = {}
    annotations: Labels = {}
    placement: dict[str, object] = {}  # Fields of a pod's spec, as JSON.


class PolicyParameters(Value, frozen=True):
    timeout_s: int = TIMEOUT_DEFAULT_S
    is_explicit: bool = False  # The timeout was given, and is not the default.
    is_hard: bool = False


def read_policy(text: str) -> PolicyParameters:
    """Whatever cannot be read has its default, as in YuniKorn."""
    pairs = (piece.split("=") for piece in text.strip(_PADDING).split())
    given = {pair[0]: pair[1] for pair in pairs if len(pair) == 2}
    timeout = _TIMEOUT.fullmatch(given.get("placeholderTimeoutInSeconds", ""))
    is_hard = given.get("gangSchedulingStyle") == "Hard"
    return PolicyParameters(int(timeout[1]) if timeout else TIMEOUT_DEFAULT_S, timeout is not None, is_hard)


def read_task_groups(text: str) -> tuple[TaskGroup, ...]:
    """The groups that have members. Raises `TaskGroupsError`."""
    entries = [_entry(number, written) for number, written in enumerate(_list_in(text), start=1)]
    for name, count in Counter(entry["name"] for entry in entries).items():
        if count > 1:
            raise TaskGroupsError(f"{count} groups are named {name[:80]!r}")
    groups = tuple(group for entry in entries if (group := _group(entry)))
    _check_totals(groups)
    return groups


def _list_in(text: str) -> list[object]:
    try:
        written = msgspec.json.decode(text.strip(_PADDING) or "[]")
    except RecursionError:
        raise TaskGroupsError("lists and maps are nested too deep") from None
    except ValueError as error:
        raise TaskGroupsError(f"it is not valid JSON ({str(error).removeprefix('JSON is malformed: ')})") from None
    if not isinstance(written, list | None):
        raise TaskGroupsError("it must be a list of groups, in square brackets")
    return written or []


def _entry(number: int, written: object) -> dict[str, Any]:
    if not isinstance(written, dict):
        raise TaskGroupsError(f"group {number} must be a map with name, minMember and minResource")
    entry: dict[str, Any] = _respelled(written, DEPTH_MAX)
    if not (isinstance(entry.get("name"), str) and entry["name"]):
        raise TaskGroupsError(f"group {number} needs a name, as text")
    return entry


def _respelled(value: object, depth: int) -> Any:  # noqa: ANN401 - JSON.
    """Without nulls and unknown keys. YuniKorn takes a key in any case, and the API server would silently drop it."""
    if depth == 0:
        raise TaskGroupsError("lists and maps are nested too deep")
    if isinstance(value, list):
        return [_respelled(item, depth - 1) for item in value]
    if isinstance(value, dict):
        known = ((_SPELLINGS.get(key.lower()), item) for key, item in value.items() if item is not None)
        return {key: item if key in _MAPS else _respelled(item, depth - 1) for key, item in known if key}
    return value


def _group(entry: dict[str, Any]) -> TaskGroup | None:
    try:
        members = entry.get("minMember")
        if type(members) is not int or members < 0:
            raise TaskGroupsError("minMember must be a whole number, 0 or more, without quotes")  # noqa: TRY301
        if members == 0:  # KubeRay declares worker groups that start empty.
            return None
        min_resource = _quantities(entry.get("minResource"))
        for key, shape in {"labels": Labels, "annotations": Labels, **_PLACEMENT}.items():
            if key in entry:
                _check_shape(key, entry[key], shape)
    except TaskGroupsError as error:
        raise TaskGroupsError(f"in group {entry['name'][:80]!r}, {error}") from None
    return TaskGroup(
        entry["name"],
        members,
        rounded(exact({**min_resource, PODS: 1})),
        min_resource,
        entry.get("labels", {}),
        entry.get("annotations", {}),
        {key: entry[key] for key in _PLACEMENT if entry.get(key)},
    )


def _quantities(written: object) -> dict[str, str]:
    if not isinstance(written, dict):
        raise TaskGroupsError('minResource must be a map such as {"cpu": "1", "memory": "2Gi"}')
    if PODS in written:
        raise TaskGroupsError("minResource may not have pods, since each member is one pod")
    if "vcore" in written:
        raise TaskGroupsError("minResource takes cpu, not vcore")
    quantities = {}
    for name, quantity in written.items():
        if isinstance(quantity, list | dict):
            raise TaskGroupsError(f"minResource {name[:80]!r} must be a quantity such as 2, 500m or 1.5Gi")
        quantities[name] = str(quantity).strip()
        try:
            amount = thousandths(quantities[name])
        except QuantityError as error:
            raise TaskGroupsError(f"minResource {name[:80]!r}: {error}") from None
        if amount < 0:
            raise TaskGroupsError(f"minResource {name[:80]!r} is negative")
    return quantities


def _check_shape(key: str, value: object, shape: object) -> None:
    try:
        msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise TaskGroupsError(f"{key} is not as in a pod: {str(error).replace('`$', f'`{key}')}") from None


def _check_totals(groups: tuple[TaskGroup, ...]) -> None:
    if sum(group.min_member for group in groups) > MEMBERS_MAX:
        raise TaskGroupsError(f"minMember adds up to more than {MEMBERS_MAX:,}")
    totals = Counter[str]()
    for group in groups:
        for name, amount in group.request.named().items():
            totals[name] += amount * group.min_member
            if totals[name] >= AMOUNT_MAX:  # Larger amounts have been cut to this one.
                raise TaskGroupsError(f"with group {group.name[:80]!r}, the total of {name[:80]!r} is beyond 64 bits")
