"""The ConfigMaps that a file stands for: manifests, a ConfigMap's bare keys, or the values of the Helm chart."""

import base64
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from moorage.config.keys import KEYS
from moorage.config.queues.findings import quoted
from moorage.config.settings import CONFIG_MAP_NAMES
from moorage.config.yaml_text import YamlError, compose_all, is_null, line_of, typed
from moorage.model.config_map import ConfigMap

DEFAULTS, CONFIGS = CONFIG_MAP_NAMES

_QUEUE_DOCUMENT = re.compile(r'^partitions *:|\A\s*\{\s*"partitions"', re.MULTILINE)
_MERGE = "tag:yaml.org,2002:merge"
_FILTERS = "processNamespaces", "bypassNamespaces", "labelNamespaces", "noLabelNamespaces"
# The chart's deprecated values, and the keys that it makes of them.
_OLDER_VALUES = {
    "configuration": "queues.yaml",
    "placeHolderImage": "service.placeholderImage",
    "operatorPlugins": "service.operatorPlugins",
}
_CHART_VALUES = {"yunikornDefaults", "admissionController", "embedAdmissionController", "moorageImage", *_OLDER_VALUES}


@dataclass(frozen=True, slots=True)
class Written:
    config_map: ConfigMap  # Under the name of its layer.
    nodes: dict[str, Node]  # By the key as written, from data and binaryData alike.
    is_named: bool = True  # As one of the scheduler's two. Any other is taken for `CONFIGS` under a name of its own.

    def node_of(self, key: str) -> Node:
        packed = (node for name, node in self.nodes.items() if name.lower() == f"{key.lower()}.gz")
        return next(packed, None) or self.nodes[key]


def config_maps_in(text: str) -> list[Written] | None:
    """None if the text is none of these, and so is meant as a queue document. Raises `YamlError`."""
    if "ConfigMap" not in text and _QUEUE_DOCUMENT.search(text):  # Spares composing a large one twice.
        return None
    documents = (node for node in compose_all(text) if not is_null(node))
    if (first := next(documents, None)) is None:
        return None
    top = _fields(first)
    if "kind" in top:
        objects = [_fields(each) for document in (first, *documents) for each in _unlisted(document)]
        return [_manifest(fields) for fields in objects if "kind" in fields and fields["kind"].value == "ConfigMap"]
    if "partitions" in top:
        return None
    if top.keys() & {"data", "binaryData"}:  # A patch.
        return [_manifest(top)]
    if any(key.endswith(".yaml") or key in KEYS for key in top):
        return [_manifest({"data": first})]
    values = top, *map(_fields, top.values())  # An umbrella chart has them under this chart's name.
    return next(([_from_values(each)] for each in values if each.keys() & _CHART_VALUES), None)


def _unlisted(document: Node) -> list[Node]:
    items = _fields(document).get("items")
    return items.value if isinstance(items, SequenceNode) else [document]


def _manifest(fields: dict[str, Node]) -> Written:
    data, binary = _fields(fields.get("data")), _fields(fields.get("binaryData"))
    named = _fields(fields.get("metadata")).get("name")
    name = named.value if isinstance(named, ScalarNode) else CONFIGS
    layer = DEFAULTS if name == DEFAULTS else CONFIGS
    texts, packed = dict(_texts(data)), {key: _binary(node) for key, node in binary.items()}
    return Written(ConfigMap("", layer, "", 0, texts, packed), data | binary, is_named=name == layer)


def _texts(nodes: dict[str, Node]) -> Iterator[tuple[str, str]]:
    for key, node in nodes.items():
        if not isinstance(node, ScalarNode):
            raise YamlError(line_of(node), f"The value of {quoted(key)} must be text.", "Put | after the key's colon.")
        if key in KEYS and not isinstance(typed(node), str | None):
            raise YamlError(line_of(node), f"Kubernetes takes only text for {key}.", "Put the value in quotes.")
        yield key, "" if is_null(node) else node.value


def _binary(node: Node) -> bytes:
    try:
        return base64.b64decode("".join(str(node.value).split()), validate=True)
    except ValueError:
        raise YamlError(line_of(node), "This value of binaryData is not base64.", "Encode it again.") from None


def _from_values(values: dict[str, Node]) -> Written:
    """As the chart's template `defaults.yaml` does it."""
    given, webhook = values.get("yunikornDefaults"), _fields(values.get("admissionController"))
    if not (given is None or is_null(given) or isinstance(given, MappingNode)):
        raise YamlError(line_of(given), "yunikornDefaults must be a map.", "Write its keys below it, with no | or -.")
    older = {key: values[name] for name, key in _OLDER_VALUES.items() if name in values}
    older |= {f"admissionController.filtering.{name}": webhook[name] for name in _FILTERS if name in webhook}
    nodes = {key: node for key, node in older.items() if node.value and not is_null(node)} | _fields(given)
    return Written(ConfigMap("", DEFAULTS, "", 0, {key: _rendered(node) for key, node in nodes.items()}), nodes)


def _rendered(node: Node) -> str:
    if isinstance(node, ScalarNode) and isinstance(value := typed(node), str | None):
        return value or ""
    pieces, line = [], line_of(node)
    for token, token_line in _json_tokens(node):  # Each stays on its line, so that findings can be traced.
        pieces.append("\n" * (token_line - line) + token)
        line = max(line, token_line)
    return "".join(pieces)


def _json_tokens(node: Node) -> Iterator[tuple[str, int]]:
    if isinstance(node, ScalarNode):
        value = typed(node)
        if isinstance(value, float) and value.is_integer():  # Go writes these without a point.
            value = int(value)
        yield json.dumps(value, ensure_ascii=False), line_of(node)
        return
    is_map = isinstance(node, MappingNode)
    yield "{" if is_map else "[", line_of(node)
    for index, (key, item) in enumerate(_pairs(node).values() if is_map else ((None, each) for each in node.value)):
        yield "," if index else "", 0
        if key is not None:
            yield f"{json.dumps(key.value, ensure_ascii=False)}: ", line_of(key)
        yield from _json_tokens(item)
    yield "}" if is_map else "]", 0


def _fields(node: Node | None) -> dict[str, Node]:
    return {name: value for name, (_, value) in _pairs(node).items()}


def _pairs(node: Node | None) -> dict[str, tuple[Node, Node]]:
    """By key, with those that `<<` brings in."""
    pairs: dict[str, tuple[Node, Node]] = {}
    for key, value in node.value if isinstance(node, MappingNode) else ():
        if key.tag == _MERGE:
            for source in value.value if isinstance(value, SequenceNode) else [value]:
                pairs = _pairs(source) | pairs
        elif isinstance(key, ScalarNode):
            pairs[key.value] = key, value
    return pairs
