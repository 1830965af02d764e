"""YAML as plain values, typed the way kubectl types them."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from yaml import MappingNode, Node, ScalarNode, SequenceNode

from moorage.config.yaml_text import Limits, YamlError, compose_all, line_of, typed
from moorage.manifests.documents import Manifest, Route

_MEBIBYTE = 2**20
ALIASED_VALUES_MAX = 200_000
ALIASED_MEBIBYTES_MAX = 4

_MERGE = "tag:yaml.org,2002:merge"


def yaml_values(text: str) -> Iterator[tuple[object, Callable[[Route], int]]]:
    """Each document, with the means to find a line in it. Raises `YamlError`."""
    # A text cannot spell out more values than it has characters, so only aliases can reach these.
    size_max = (len(text) // _MEBIBYTE + 1 + ALIASED_MEBIBYTES_MAX) * _MEBIBYTE
    for root in compose_all(text, Limits(size_max=size_max, nodes_max=len(text) + ALIASED_VALUES_MAX)):
        yield _value(root), partial(_line_at, root)


def _value(node: Node) -> object:
    if isinstance(node, ScalarNode):
        return typed(node)
    return _mapping(node) if isinstance(node, MappingNode) else [_value(item) for item in node.value]


def _mapping(node: MappingNode) -> Manifest:
    own: Manifest = {}
    merged: Manifest = {}
    for key, value in node.value:
        if not isinstance(key, ScalarNode):
            raise YamlError(line_of(key), "A key is not text.", "If this is a Helm template, render it first.")
        if key.tag == _MERGE:
            merged = _merged(value) | merged
        elif key.value in own:
            cause = f"The key {key.value[:80]} is given twice."
            raise YamlError(line_of(key), cause, "Remove one, or put --- between two objects.")
        else:
            own[key.value] = _value(value)
    return without_nulls(merged | own if merged else own)


def _merged(node: Node) -> Manifest:
    merged: Manifest = {}
    for source in node.value if isinstance(node, SequenceNode) else [node]:
        if not isinstance(source, MappingNode):
            raise YamlError(line_of(source), "Only maps can be merged with <<.", "Name a map's anchor.")
        merged = _mapping(source) | merged
    return merged


def without_nulls(mapping: Manifest) -> Manifest:
    return {key: value for key, value in mapping.items() if value is not None} if None in mapping.values() else mapping


def _line_at(node: Any, route: Route) -> int:  # noqa: ANN401 - A node's value depends on its class.
    line = line_of(node)
    for step in route:
        if isinstance(node, MappingNode):
            found = next((pair for pair in node.value if pair[0].value == step), None)
        elif isinstance(node, SequenceNode) and isinstance(step, int) and step < len(node.value):
            found = node.value[step], node.value[step]
        else:
            found = None
        if found is None:
            break
        line, node = line_of(found[0]), found[1]
    return line
