"""From YAML nodes to the sections of `document`, led by their types. What is refused is reported and left out."""

from collections.abc import Iterator
from functools import cache
from typing import cast

from msgspec import inspect
from yaml import MappingNode, Node, ScalarNode, SequenceNode

from moorage.config.queues import scalars
from moorage.config.queues.document import Document, Queue, Section, Source, path_below
from moorage.config.queues.findings import Findings, quoted
from moorage.config.syntax import BadValueError
from moorage.config.yaml_text import is_null, line_of

QUEUES_MAX = 20_000
MAP_ENTRIES_MAX = 256  # Of resources or properties. Each may be looked at again in every queue below.

_MERGE = "tag:yaml.org,2002:merge"
_NO_SEPARATORS = str.maketrans("", "", "_- ")

_Entries = dict[str, tuple[Node, Node]]  # The nodes of key and value, by the key's text.


def decode_document(node: Node, findings: Findings) -> Document:
    """Raises `GiveUpError`."""
    if not isinstance(node, MappingNode):
        findings.give_up(line_of(node), f"The document is {_described(node)}.", "Start it with the key partitions.")
    return cast("Document", _Decoder().section(Document, node, findings))


@cache
def shapes_of(kind: type[Section]) -> dict[str, inspect.Type]:
    """By key. An optional value has the shape that it has when given."""
    fields = cast("inspect.StructType", inspect.type_info(kind)).fields
    return {each.name: each.type.types[0] if isinstance(each.type, inspect.UnionType) else each.type for each in fields}


class _Decoder:
    def __init__(self) -> None:
        self._queues = 0

    def section(self, kind: type[Section], node: Node, findings: Findings) -> Section:
        entries = _entries(node, findings)
        if kind is Queue:
            findings = self._enter_queue(node, entries, findings)
        section, shapes = kind(), shapes_of(kind)
        source = section.source
        source.line = line_of(node)
        for written, (key_node, value) in entries.items():
            key = written if written in shapes else _respelled(key_node, shapes, entries, source, findings)
            if key is None:
                source.is_faulty = True
            elif not is_null(value):
                source.lines[key] = line_of(key_node)
                try:
                    setattr(section, key, self._value(shapes[key], key, value, source, findings))
                except BadValueError as expected:
                    _refuse(key, value, expected, source, findings)
            elif isinstance(shapes[key], inspect.IntType):
                findings.warning(
                    line_of(key_node), f"{key} is empty, so it is no limit.", "Give a number, or remove it."
                )
        return section

    def _enter_queue(self, node: Node, entries: _Entries, findings: Findings) -> Findings:
        self._queues += 1
        if self._queues > QUEUES_MAX:
            remedy = "Have placement rules create queues when they are needed."
            findings.give_up(line_of(node), f"There are more than {QUEUES_MAX:,} queues.", remedy)
        names = (value for key, (_, value) in entries.items() if key.lower() == "name")
        name = next((value.value for value in names if isinstance(value, ScalarNode)), "")
        return findings.about(path_below(findings.queue, name))

    def _value(self, shape: inspect.Type, key: str, node: Node, source: Source, findings: Findings) -> object:
        match shape:
            case inspect.StrType():
                return _scalar(node, "one text, in quotes if it has special characters").value
            case inspect.StructType():
                return self.section(cast("type[Section]", shape.cls), node, findings)
            case inspect.ListType():
                return self._list(shape.item_type, key, node, source, findings)
            case inspect.DictType():
                return self._map(shape.value_type, key, node, source, findings)
            case inspect.BoolType():
                return scalars.switch(_scalar(node, "true or false"), findings)
            case inspect.IntType():
                return scalars.count(_scalar(node, "a whole number"), findings)
            case _:
                return scalars.weight(_scalar(node, "a number"), findings)

    def _list(self, shape: inspect.Type, key: str, node: Node, source: Source, findings: Findings) -> list[object]:
        items: list[object] = []
        for item in _items(key, node, findings, of_names=isinstance(shape, inspect.StrType)):
            if is_null(item):
                findings.warning(line_of(item), f"An item of {key} is empty, and is skipped.", "Remove it.")
                continue
            try:
                items.append(self._value(shape, key, item, source, findings))
            except BadValueError as expected:
                _refuse(f"An item of {key}", item, expected, source, findings)
            else:
                source.lines[key, len(items) - 1] = line_of(item)
        return items

    def _map(self, shape: inspect.Type, key: str, node: Node, source: Source, findings: Findings) -> dict[str, object]:
        entries = _entries(node, findings)
        if len(entries) > MAP_ENTRIES_MAX:
            raise BadValueError(f"at most {MAP_ENTRIES_MAX} entries")
        values: dict[str, object] = {}
        for name, (name_node, value) in entries.items():
            source.lines[key, name] = line_of(name_node)
            try:
                empty = "" if isinstance(shape, inspect.StrType) else 0.0
                values[name] = empty if is_null(value) else self._value(shape, key, value, source, findings)
            except BadValueError as expected:
                _refuse(f"{quoted(name)} in {key}", value, expected, source, findings)
        return values


def _scalar(node: Node, expected: str) -> ScalarNode:
    if not isinstance(node, ScalarNode):
        raise BadValueError(expected)
    return node


def _items(key: str, node: Node, findings: Findings, *, of_names: bool) -> list[Node]:
    if isinstance(node, SequenceNode):
        return list(node.value)
    if of_names and isinstance(node, ScalarNode):
        problem = f"YuniKorn needs a list for {key}, even of one name."
        findings.not_portable(line_of(node), problem, f"Write [{quoted(node.value)}].")
        return [node]
    raise BadValueError("a list, with a dash before each item")


def _entries(node: Node, findings: Findings) -> _Entries:
    """A map's own entries win over those that `<<` brings in, and among those the first wins."""
    if not isinstance(node, MappingNode):
        raise BadValueError("keys with values, with a space after each colon")
    entries: _Entries = {}
    for key, value in node.value:
        if not isinstance(key, ScalarNode):
            remedy = "If this is a template's {{ placeholder }}, render the template first."
            findings.error(line_of(key), f"A key is {_described(key)}.", remedy)
        elif key.value in entries:
            problem = f"{quoted(key.value)} is already given on line {line_of(entries[key.value][0])}."
            findings.error(line_of(key), problem, "Remove one, or add the dash that starts a new item.")
        else:
            entries[key.value] = key, value
    if "<<" in entries and entries["<<"][0].tag == _MERGE:
        for name, entry in _merged(*entries.pop("<<"), findings):
            entries.setdefault(name, entry)
    return entries


def _merged(key: Node, value: Node, findings: Findings) -> Iterator[tuple[str, tuple[Node, Node]]]:
    for each in value.value if isinstance(value, SequenceNode) else [value]:
        if isinstance(each, MappingNode):
            yield from _entries(each, findings).items()
        else:
            findings.error(line_of(key), f"<< cannot merge {_described(each)}.", "Give it the alias of a map.")


def _respelled(
    node: Node, shapes: dict[str, inspect.Type], entries: _Entries, source: Source, findings: Findings
) -> str | None:
    """The key that was plainly meant, if there is one."""
    written, line = node.value, line_of(node)
    key: str = written.lower().translate(_NO_SEPARATORS)
    if key not in shapes:
        findings.error(line, f"{quoted(written)} is not a key here.", findings.choices(written, shapes))
    elif key in entries or key in source.lines:
        findings.error(line, f"{quoted(written)} is a second spelling of {key}.", "Remove one.")
    else:
        findings.not_portable(line, f"YuniKorn does not know the spelling {quoted(written)}.", f"Write {key}.")
        return key
    return None


def _refuse(what: str, node: Node, expected: BadValueError, source: Source, findings: Findings) -> None:
    source.is_faulty = True
    is_placeholder = isinstance(node, MappingNode) and any(isinstance(key, MappingNode) for key, _ in node.value)
    remedy = "Render the template that left {{ }} here." if is_placeholder else f"Write {expected}."
    findings.error(line_of(node), f"{what} cannot be {_described(node)}.", remedy)


def _described(node: Node) -> str:
    if isinstance(node, ScalarNode):
        return quoted(node.value)
    return "this list" if isinstance(node, SequenceNode) else "this map"
