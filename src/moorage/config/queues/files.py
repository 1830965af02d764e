"""Finds the queue documents in a file: the file itself, or a value of each ConfigMap in it."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass, replace

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from moorage.config.layers import Entry, Unreadable, unpack, values_of
from moorage.config.queues.findings import quoted
from moorage.config.queues.reader import BUILT_IN, EMPTY, Reading, read_queues
from moorage.config.settings import CONFIG_MAP_NAMES, Settings
from moorage.config.syntax import trimmed
from moorage.config.yaml_text import YamlError, compose_all, decode, is_null, line_of
from moorage.model.config_map import ConfigMap
from moorage.model.errors import UserError

_GZIP_MAGIC = b"\x1f\x8b"
_POLICY_GROUP = "service.policyGroup"


@dataclass(frozen=True, slots=True)
class Found:
    reading: Reading
    # A quoted or compressed value has no lines in the file, so its findings count from its own start.
    # Then this is the line of the value; otherwise the findings' lines are the file's.
    value_line: int | None = None
    layer: int = 0  # The scheduler takes the document of the highest.


@dataclass(frozen=True, slots=True)
class _Manifest:
    values: dict[str, Entry | Unreadable]
    nodes: dict[str, Node]  # By the key as written, from data and binaryData alike.
    layer: int


def read_file(content: bytes) -> list[Found]:
    """Raises `UserError` for manifests that hold no queue document."""
    try:
        source = unpack(content) if content.startswith(_GZIP_MAGIC) else content
    except ValueError as error:
        return [_not_unpacked(1, "The file", str(error))]
    try:
        manifests = _config_maps(decode(source))
    except YamlError as error:
        return [Found(Reading.refusal(error.line, error.cause, error.remedy))]
    if manifests is None:
        return [Found(_read(source))]
    key = f"{_policy_group(manifests)}.yaml"
    if found := [replace(_read_value(each, key), layer=each.layer) for each in manifests if key in each.values]:
        return found
    keys = ", ".join(quoted(name) for manifest in manifests for name in list(manifest.nodes)[:10]) or "no keys"
    raise UserError(f"no ConfigMap here has {key} in data or {key}.gz in binaryData (found {keys})")


def _read(text: str | bytes) -> Reading:
    """No text at all is a way to ask for the built-in queues. But nobody has that checked on purpose."""
    reading = read_queues(text)
    return Reading(BUILT_IN, (EMPTY,)) if reading.config is BUILT_IN else reading


def _not_unpacked(line: int, what: str, problem_and_remedy: str) -> Found:
    problem, _, remedy = problem_and_remedy.rpartition(". ")
    return Found(Reading.refusal(line, f"{what} {problem}.", remedy))


def _config_maps(text: str) -> list[_Manifest] | None:
    """None if the text does not start with a Kubernetes object."""
    if "ConfigMap" not in text:  # Spares composing a large queue document twice.
        return None
    documents = (node for node in compose_all(text) if not is_null(node))
    first = next(documents, None)
    if first is None or "kind" not in _fields(first):
        return None
    objects = [_fields(each) for document in (first, *documents) for each in _unlisted(document)]
    return [_manifest(fields) for fields in objects if "kind" in fields and fields["kind"].value == "ConfigMap"]


def _unlisted(document: Node) -> list[Node]:
    items = _fields(document).get("items")
    return items.value if isinstance(items, SequenceNode) else [document]


def _manifest(fields: dict[str, Node]) -> _Manifest:
    data, binary = _fields(fields.get("data")), _fields(fields.get("binaryData"))
    config_map = ConfigMap("", "", "", 0, dict(_texts(data)), {key: _binary(node) for key, node in binary.items()})
    name = _fields(fields.get("metadata")).get("name")
    is_defaults = name is not None and name.value == CONFIG_MAP_NAMES[0]
    return _Manifest(values_of(config_map), data | binary, layer=0 if is_defaults else 1)


def _texts(nodes: dict[str, Node]) -> Iterator[tuple[str, str]]:
    for key, node in nodes.items():
        if not isinstance(node, ScalarNode):
            raise YamlError(line_of(node), f"The value of {quoted(key)} must be text.", "Put | after the key's colon.")
        yield key, "" if is_null(node) else node.value


def _binary(node: Node) -> bytes:
    try:
        return base64.b64decode("".join(str(node.value).split()), validate=True)
    except ValueError:
        raise YamlError(line_of(node), "This value of binaryData is not base64.", "Encode it again.") from None


def _fields(node: Node | None) -> dict[str, Node]:
    pairs = node.value if isinstance(node, MappingNode) else ()
    return {key.value: value for key, value in pairs if isinstance(key, ScalarNode)}


def _policy_group(manifests: list[_Manifest]) -> str:
    layers = sorted(manifests, key=lambda each: each.layer)
    given = [entry.text for each in layers if isinstance(entry := each.values.get(_POLICY_GROUP), Entry)]
    return trimmed(given[-1]) if given else Settings().policy_group


def _read_value(manifest: _Manifest, key: str) -> Found:
    value = manifest.values[key]
    packed = (node for name, node in manifest.nodes.items() if name.lower() == f"{key.lower()}.gz")
    node = next(packed, None) or manifest.nodes[key]
    if isinstance(value, Unreadable):
        return _not_unpacked(line_of(node), value.key, value.problem)
    if isinstance(node, ScalarNode) and node.style == "|" and node.value == value.text:
        # Blank lines in front make every line number the file's, also those inside messages.
        return Found(_read("\n" * line_of(node) + value.text.removeprefix("\N{BYTE ORDER MARK}")))
    return Found(_read(value.text), line_of(node))
