"""Changing a ResourceClaim without respelling its drivers' parameters.

The API server keeps opaque parameters byte for byte, and lets nobody change them. But it applies every patch to the
claim as JSON, which drops spaces and escapes `<`, and then refuses its own result. Only protobuf keeps those bytes, so
such a claim is read and replaced in that form. Just a few fields are touched, and the rest is never parsed.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from moorage.engine.commands import Patch

PROTOBUF = "application/vnd.kubernetes.protobuf"

_MAGIC = b"k8s\0"
_VARINT, _BYTES = 0, 2  # The only wire types in the messages that are opened here.
_OBJECT = 2  # Field numbers, of the envelope,
_METADATA, _STATUS = 1, 3  # of a claim,
_UID, _VERSION, _ANNOTATIONS, _FINALIZERS = 5, 6, 12, 14  # of its metadata,
_RESERVED_FOR = 2  # and of its status.
_CONSUMER = {"apiGroup": 1, "resource": 3, "name": 4, "uid": 5}

_Message = dict[int, list[bytes | int]]  # The values of each field.


def can_apply(patch: Patch) -> bool:
    """The other patches replace the part that holds the parameters, so they are never refused for them."""
    changes: Mapping[str, Any] = patch.changes
    touched = {name for part in changes.values() for name in part}
    return touched <= {"finalizers", "annotations", "reservedFor"}


def applied(patch: Patch, stored: bytes) -> bytes:
    """The body of a PUT, with the patch's preconditions. Raises `ValueError` if `stored` is not protobuf."""
    if not stored.startswith(_MAGIC):
        raise ValueError("the answer is not in protobuf")
    changes: Mapping[str, Any] = patch.changes
    envelope = _parsed(stored.removeprefix(_MAGIC))
    claim = _part(envelope, _OBJECT)
    metadata, wanted = _part(claim, _METADATA), changes.get("metadata", {})
    metadata[_UID], metadata[_VERSION] = [patch.subject.uid.encode()], [b"%d" % patch.subject.version]
    if "finalizers" in wanted:
        metadata[_FINALIZERS] = [name.encode() for name in wanted["finalizers"]]
    for key, value in wanted.get("annotations", {}).items():  # A map's last entry for a key wins.
        metadata.setdefault(_ANNOTATIONS, []).append(_written({1: [key.encode()], 2: [value.encode()]}))
    claim[_METADATA] = [_written(metadata)]
    if "status" in changes:
        status = _part(claim, _STATUS)
        status[_RESERVED_FOR] = [
            _written({_CONSUMER[name]: [value.encode()] for name, value in consumer.items()})
            for consumer in changes["status"]["reservedFor"] or ()
        ]
        claim[_STATUS] = [_written(status)]
    return _MAGIC + _written(envelope | {_OBJECT: [_written(claim)]})


def _part(message: _Message, number: int) -> _Message:
    return _parsed(b"".join(value for value in message.get(number, ()) if isinstance(value, bytes)))


def _parsed(data: bytes) -> _Message:
    message: _Message = {}
    at = 0
    while at < len(data):
        tag, at = _read_varint(data, at)
        value, at = _read_varint(data, at)
        if tag & 7 == _VARINT:
            message.setdefault(tag >> 3, []).append(value)
        elif tag & 7 == _BYTES and at + value <= len(data):
            message.setdefault(tag >> 3, []).append(data[at : at + value])
            at += value
        else:
            raise ValueError("the answer has a field that cannot be read")
    return message


def _read_varint(data: bytes, start: int) -> tuple[int, int]:
    value = 0
    for index, byte in enumerate(data[start : start + 10]):
        value |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return value, start + index + 1
    raise ValueError("the answer ends in the middle of a number")


def _written(message: _Message) -> bytes:
    return b"".join(
        bytes((*_varint(number << 3 | _VARINT), *_varint(value)))
        if isinstance(value, int)
        else bytes((*_varint(number << 3 | _BYTES), *_varint(len(value)))) + value
        for number, values in message.items()
        for value in values
    )


def _varint(value: int) -> Iterator[int]:
    while value >= 0x80:
        yield value & 0x7F | 0x80
        value >>= 7
    yield value
