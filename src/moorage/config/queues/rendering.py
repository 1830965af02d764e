"""The configuration in force as `/ws/v1/config` shows it: the document as written, and the other ConfigMap keys."""

from collections.abc import Mapping

import msgspec
import yaml

from moorage.config.queues.document import Partition, Section
from moorage.config.queues.schema import QueueConfig

_Dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
_UNWRAPPED = 2**30
# There are no locks here. YuniKorn's defaults are shown because its clients expect the fields.
_DEADLOCK_FIELDS = {"DeadlockDetectionEnabled": False, "DeadlockTimeoutSeconds": 60}


def as_json(config: QueueConfig, extra: Mapping[str, str]) -> dict[str, object]:
    """For msgspec to encode, which takes no longer than copying the bytes."""
    return {"Partitions": msgspec.Raw(config.partitions_json), **_trailer(config.checksum, extra)}


def as_yaml(partitions_json: bytes, checksum: str, extra: Mapping[str, str]) -> bytes:
    """As slow as reading the document was. It takes only the parts that it needs, which are cheap to pickle."""
    partitions = msgspec.json.decode(partitions_json, type=list[Partition])
    trailer = {key.lower(): value for key, value in _trailer(checksum, extra).items()}
    document = {"partitions": _plain(partitions), **trailer}
    return yaml.dump(document, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=_UNWRAPPED).encode()


def _trailer(checksum: str, extra: Mapping[str, str]) -> dict[str, object]:
    return {"Checksum": checksum, **({"Extra": dict(sorted(extra.items()))} if extra else {}), **_DEADLOCK_FIELDS}


def _plain(value: object) -> object:
    match value:
        case Section():
            # Comparing with the default keeps a false that means something, such as `enabled: false`.
            defaults, fields = type(value)(), msgspec.structs.asdict(value)
            return {key: _plain(each) for key, each in fields.items() if each != getattr(defaults, key)}
        case list():
            return [_plain(each) for each in value]
        case dict():
            return {key: _plain(each) for key, each in sorted(value.items())}
        case float() if value.is_integer():
            return int(value)
        case _:
            return value
