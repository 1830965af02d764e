"""The two ConfigMaps as one set of keys."""

import gzip
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from io import BytesIO

from moorage.config.findings import Finding
from moorage.config.settings import CONFIG_MAP_NAMES
from moorage.model.config_map import ConfigMap

UNPACKED_MAX_BYTES = 16 * 2**20  # For all of a ConfigMap's values together. Its megabyte could unpack to a gigabyte.

_GZIP = ".gz"


@dataclass(frozen=True, slots=True)
class Entry:
    config_map: str  # The name of the one that it came from.
    text: str


@dataclass(frozen=True, slots=True)
class Unreadable:
    """A compressed value that cannot be unpacked. It still hides the layers below, which were not what was meant."""

    config_map: str
    key: str  # As written, with its suffix.
    problem: str


def merge(config_maps: Mapping[str, ConfigMap]) -> dict[str, Entry | Unreadable]:
    """A key is taken whole from the last layer that has it, even if it is empty there."""
    merged: dict[str, Entry | Unreadable] = {}
    for config_map in _in_order(config_maps):
        merged.update(values_of(config_map))
    return merged


def values_of(config_map: ConfigMap) -> dict[str, Entry | Unreadable]:
    plain = {key: Entry(config_map.name, text) for key, text in config_map.data.items()}
    return {**plain, **dict(_compressed_values(config_map))}


def unread_binary_keys(config_maps: Mapping[str, ConfigMap]) -> list[Finding]:
    problem = f"is ignored, because binaryData is read only from keys that end in {_GZIP}. Move it to data, or gzip it."
    return [
        Finding(config_map.name, key, problem)
        for config_map in _in_order(config_maps)
        for key in config_map.binary_data
        if not _is_compressed(key)
    ]


def _in_order(config_maps: Mapping[str, ConfigMap]) -> list[ConfigMap]:
    return [config_maps[name] for name in CONFIG_MAP_NAMES if name in config_maps]


def _is_compressed(key: str) -> bool:
    return key.lower().endswith(_GZIP)


def _compressed_values(config_map: ConfigMap) -> Iterator[tuple[str, Entry | Unreadable]]:
    room_bytes = UNPACKED_MAX_BYTES
    for key in sorted(filter(_is_compressed, config_map.binary_data)):
        name = key[: -len(_GZIP)]
        try:
            text = unpack(config_map.binary_data[key], room_bytes)
        except ValueError as error:
            yield name, Unreadable(config_map.name, key, str(error))
        else:
            room_bytes -= len(text.encode())
            yield name, Entry(config_map.name, text)


def unpack(packed: bytes, room_bytes: int = UNPACKED_MAX_BYTES) -> str:
    """Raises a `ValueError` that states the problem and the remedy."""
    if not packed:  # What a failed `gzip FILE | base64` leaves, and `gzip` would read as an empty text.
        raise ValueError("is empty, which no gzip file is. Compress the value again.")
    try:
        unpacked = gzip.GzipFile(fileobj=BytesIO(packed)).read(room_bytes + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise ValueError(
            f"cannot be unpacked: {error}. Compress it with gzip, then encode it in base64 once."
        ) from None
    if len(unpacked) > room_bytes:
        raise ValueError(f"takes the ConfigMap past {UNPACKED_MAX_BYTES >> 20} MiB when unpacked. Make it smaller.")
    try:
        return unpacked.decode()
    except UnicodeDecodeError:
        raise ValueError("does not unpack to UTF-8 text. Save it as UTF-8, and compress it once.") from None
