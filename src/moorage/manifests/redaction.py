"""What of a live object may be written to a file that gets passed around.

This is an allow-list, and it is read off the types that the scheduler decodes. So a field that the scheduler learns
to read is in the next snapshot, and a field that Kubernetes adds is not.
"""

import json
from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from msgspec import field, inspect

from moorage.config.keys import KEYS
from moorage.config.revision import Revision, revise
from moorage.manifests.documents import Manifest
from moorage.model.config_map import ConfigMap
from moorage.model.devices import DeviceConfig
from moorage.model.kinds import CONFIG_MAP, JOB, POD, Kind
from moorage.model.meta import Wire
from moorage.model.pod import YUNIKORN
from moorage.model.request import Container
from moorage.model.task_groups import TaskGroupsError, read_task_groups

RUN_TIME = "moorage/run-time"
_TASK_GROUPS = f"{YUNIKORN}task-groups"

_Filter = Callable[[Any], Any]


class _Timing(Wire, frozen=True):
    run_time: str = field(default="", name=RUN_TIME)


class _TimedMetadata(Wire, frozen=True):
    annotations: _Timing = _Timing()


class _Timed(Wire, frozen=True):
    """What a simulation reads of a pod or a Job, beyond what the scheduler does."""

    metadata: _TimedMetadata = _TimedMetadata()


def redacted(kind: Kind, manifest: Manifest) -> Manifest:
    """ConfigMaps need `without_foreign_keys` too."""
    kept: Manifest = {"apiVersion": kind.api_version, "kind": kind.name} | _filter_of(kind.json_type)(manifest)
    if kind in (POD, JOB):
        _merge(kept, _filter_of(_Timed)(manifest))
    if kind is POD:
        _redact_free_text(kept)
    return kept


def without_foreign_keys(config_maps: Iterable[Manifest]) -> list[Manifest]:
    """Only the keys that make a setting, and the queue file in force. Others share these ConfigMaps."""
    manifests = list(config_maps)
    views = (CONFIG_MAP.convert(each) for each in manifests)
    settings = revise(Revision(), {view.name: view for view in views if isinstance(view, ConfigMap)}).settings
    known = {name for name, key in KEYS.items() if key.setting} | {f"{settings.policy_group}.yaml"}

    def is_read(part: str, key: str) -> bool:
        return key in known if part == "data" else key.lower().endswith(".gz") and key[: -len(".gz")] in known

    return [
        each
        | {
            part: {key: value for key, value in each[part].items() if is_read(part, key)}
            for part in ("data", "binaryData")
            if part in each
        }
        for each in manifests
    ]


@cache
def _filter_of(shape: type) -> _Filter:
    return _filter(inspect.type_info(shape))


def _filter(shape: inspect.Type) -> _Filter:
    match shape:
        case inspect.StructType():
            fields = {each.encode_name: _filter(each.type) for each in shape.fields}
            if shape.cls is Container:  # Only predictions go by the image, and they can do without.
                del fields["image"]
            if shape.cls is DeviceConfig:
                fields["opaque"] = _fields_filter({"driver": _scalar})
            return _fields_filter(fields)
        case inspect.DictType():
            of_value = _filter(shape.value_type)
            return lambda given: {key: of_value(value) for key, value in given.items()}
        case inspect.CollectionType():
            of_item = _filter(shape.item_type)
            return lambda given: [of_item(item) for item in given]
        case inspect.UnionType():
            members = [each for each in shape.types if not isinstance(each, inspect.NoneType)]
            return _filter(members[0]) if len(members) == 1 else _scalar
    return _scalar


def _fields_filter(fields: dict[str, _Filter]) -> _Filter:
    return lambda given: {
        key: fields[key](value) for key, value in given.items() if key in fields and value is not None
    }


def _scalar(given: object) -> object:
    """Where the types say nothing of a list's or a map's content, the scheduler asks only whether it is there."""
    return type(given)() if isinstance(given, dict | list) else given


def _merge(into: Manifest, more: Manifest) -> None:
    for key, value in more.items():
        if not isinstance(value, dict):
            into[key] = value
        elif value:
            _merge(into.setdefault(key, {}), value)


def _redact_free_text(pod: Manifest) -> None:
    """Two fields that are decoded whole can carry what other programs wrote."""
    for condition in pod.get("status", {}).get("conditions", ()):
        if condition.get("type") != "PodScheduled":
            condition.pop("message", None)
    annotations = pod["metadata"].get("annotations", {})
    if annotations.get(_TASK_GROUPS):
        annotations[_TASK_GROUPS] = _task_groups(annotations[_TASK_GROUPS])


def _task_groups(text: str) -> str:
    """Without the annotations meant for the placeholders. What was invalid stays so."""
    try:
        groups = read_task_groups(text)
    except TaskGroupsError:
        return "invalid, and left out of the snapshot"
    return json.dumps(
        [
            {"name": each.name, "minMember": each.min_member, "minResource": each.min_resource, "labels": each.labels}
            | each.placement
            for each in groups
        ]
    )
