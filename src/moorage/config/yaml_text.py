"""From a file's bytes to YAML nodes that know their lines, within limits that no document can get around.

PyYAML's own composer recurses, on the C stack when libyaml is present, and puts no bound on what aliases stand for.
So nodes are built here from the parser's events. Whoever walks them may recurse, and may follow aliases blindly.
They have no end marks, which would take a fifth of their memory.
"""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import yaml
from yaml import MappingNode, Node, ScalarNode, SequenceNode
from yaml.constructor import SafeConstructor
from yaml.reader import Reader
from yaml.resolver import Resolver

_Parser: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_RESOLVER: Any = Resolver()
_constructor = SafeConstructor()
_SCALARS: dict[str, Callable[[ScalarNode], object]] = {
    "tag:yaml.org,2002:null": lambda _: None,
    "tag:yaml.org,2002:bool": _constructor.construct_yaml_bool,
    "tag:yaml.org,2002:int": _constructor.construct_yaml_int,
    "tag:yaml.org,2002:float": _constructor.construct_yaml_float,
}
_LIKELY_REMEDIES = (
    (re.compile(r"^ *\t", re.MULTILINE), "Indent with spaces, not tabs."),
    (re.compile("\N{NO-BREAK SPACE}"), "Replace the no-break spaces (U+00A0) here with plain ones."),
    (re.compile(r"^```", re.MULTILINE), "Remove the ``` lines of Markdown."),
    (re.compile(r"[-:\[,] ?\*(?!\w)"), "Put a text that starts with * in quotes."),
)


@dataclass(frozen=True, slots=True)
class Limits:
    """For all the documents of a text together, with every alias counted as a copy of what it stands for."""

    size_max: int = 10 * 2**20  # In bytes of a file, and in characters of a text.
    depth_max: int = 100
    nodes_max: int = 2_000_000


LIMITS = Limits()


class YamlError(ValueError):
    def __init__(self, line: int, cause: str, remedy: str) -> None:
        super().__init__(line, cause, remedy)
        self.line, self.cause, self.remedy = line, cause, remedy  # Lines count from 1.

    def __str__(self) -> str:
        return f"line {self.line}: {self.cause} {self.remedy}"


def line_of(node: Node) -> int:
    return int(node.start_mark.line) + 1


def is_null(node: Node) -> bool:
    return bool(node.tag == "tag:yaml.org,2002:null")


def typed(node: ScalarNode) -> object:
    """As kubectl and Helm read it. Times stay text, and so does 12:30, which only PyYAML takes for a number."""
    if (construct := _SCALARS.get(node.tag)) is None or ":" in node.value:
        return node.value
    try:
        return construct(node)
    except (LookupError, ValueError):
        return node.value


def decode(source: str | bytes, limits: Limits = LIMITS) -> str:
    """Line endings stay as they are, since the parser takes them all. Raises `YamlError`."""
    if len(source) > limits.size_max:
        raise YamlError(1, f"The text is larger than {limits.size_max / 2**20:g} MiB.", "Make it smaller.")
    if isinstance(source, str):
        return source
    encoding = json.detect_encoding(source)  # YAML's encodings, and its ways to tell them apart, are those of JSON.
    try:
        return source.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].count(b"\n") + 1
        raise YamlError(line, "This is neither UTF-8 nor UTF-16 text.", "Save the file as UTF-8.") from None


def compose_first(source: str | bytes, limits: Limits = LIMITS) -> Node | None:
    """The first document, if there is one. Later ones are not parsed. Raises `YamlError`."""
    return next(compose_all(source, limits), None)


def compose_all(source: str | bytes, limits: Limits = LIMITS) -> Iterator[Node]:
    """Each document in turn; an empty one is a null scalar. Raises `YamlError` on reaching a fault."""
    text = decode(source, limits)
    if found := Reader.NON_PRINTABLE.search(text):
        cause = f"YAML does not allow the character U+{ord(found[0]):04X}."
        raise YamlError(text.count("\n", 0, found.start()) + 1, cause, "Remove it, and save the file as UTF-8.")
    try:
        yield from _Composer(text, limits).documents()
    except yaml.MarkedYAMLError as error:
        raise _explained(error, text) from None


def _explained(error: yaml.MarkedYAMLError, text: str) -> YamlError:
    mark, start = error.problem_mark, error.context_mark
    line = mark.line + 1 if mark else 1
    context = f" {error.context} from line {start.line + 1}" if error.context and start else ""
    nearby = "\n".join(text.split("\n", line)[max(line - 2, 0) : line])  # A fault often shows on the next line.
    likely = (remedy for sign, remedy in _LIKELY_REMEDIES if sign.search(nearby))
    remedy = next(likely, "Check the indentation, quotes and brackets up to here.")
    return YamlError(line, f"This is not valid YAML: {error.problem}{context}.", remedy)


def _plain_tag(text: str) -> str:
    return str(_RESOLVER.resolve(ScalarNode, text, (True, False)))


@dataclass(frozen=True, slots=True)
class _Anchored:
    node: Node
    nodes: int
    characters: int
    height: int


@dataclass(slots=True)
class _Open:
    """A list or map whose end has not come yet, with the running totals at its start."""

    node: Node
    anchor: str | None
    nodes: int
    characters: int
    height: int = 1


class _Composer:
    def __init__(self, text: str, limits: Limits) -> None:
        self._parser, self._limits = _Parser(text), limits
        self._plain_tag = lru_cache(maxsize=1024)(_plain_tag)  # Keys repeat, and so do most values.
        self._anchors: dict[str, _Anchored] = {}
        self._open: list[_Open] = []
        self._nodes = self._characters = 0

    def documents(self) -> Iterator[Node]:
        for event in iter(self._parser.get_event, None):
            node: Node
            if isinstance(event, yaml.ScalarEvent):
                node = self._scalar(event)
            elif isinstance(event, yaml.CollectionStartEvent):
                self._begin(event)
                continue
            elif isinstance(event, yaml.CollectionEndEvent):
                node = self._end()
            elif isinstance(event, yaml.AliasEvent):
                node = self._alias(event)
            else:
                self._anchors.clear()  # They last for one document.
                continue
            if self._open:
                self._open[-1].node.value.append(node)
            else:
                yield node

    def _scalar(self, event: Any) -> Node:  # noqa: ANN401 - The stubs leave the events' fields untyped.
        text = event.value
        tag = self._plain_tag(text) if event.implicit[0] else event.tag or Resolver.DEFAULT_SCALAR_TAG
        node = ScalarNode(tag, text, event.start_mark, None, event.style or None)
        self._count(node, 1, len(text))
        if event.anchor:
            self._anchors[event.anchor] = _Anchored(node, 1, len(text), 0)
        return node

    def _begin(self, event: Any) -> None:  # noqa: ANN401
        is_map = isinstance(event, yaml.MappingStartEvent)
        kind, tag = (
            (MappingNode, Resolver.DEFAULT_MAPPING_TAG) if is_map else (SequenceNode, Resolver.DEFAULT_SEQUENCE_TAG)
        )
        node = kind(event.tag or tag, [], event.start_mark, None, event.flow_style)
        self._check_depth(node, 1)
        self._open.append(_Open(node, event.anchor, self._nodes, self._characters))
        self._count(node, 1, 0)

    def _end(self) -> Node:
        ended = self._open.pop()
        node = ended.node
        if isinstance(node, MappingNode):
            node.value = list(zip(node.value[::2], node.value[1::2], strict=True))
        if ended.anchor:
            nodes, characters = self._nodes - ended.nodes, self._characters - ended.characters
            self._anchors[ended.anchor] = _Anchored(node, nodes, characters, ended.height)
        self._raise_parent(ended.height)
        return node

    def _alias(self, event: Any) -> Node:  # noqa: ANN401
        if (anchored := self._anchors.get(event.anchor)) is None:
            cause = f"The alias *{event.anchor[:40]} has no finished anchor before it."
            raise YamlError(line_of(event), cause, "Define the anchor first, or quote the text.")
        self._check_depth(event, anchored.height)
        self._count(event, anchored.nodes, anchored.characters)
        self._raise_parent(anchored.height)
        return anchored.node

    def _raise_parent(self, child_height: int) -> None:
        if self._open:
            self._open[-1].height = max(self._open[-1].height, child_height + 1)

    def _check_depth(self, where: Node, height: int) -> None:
        if len(self._open) + height > self._limits.depth_max:
            cause = f"Lists and maps are nested more than {self._limits.depth_max} deep."
            raise YamlError(line_of(where), cause, "Flatten them.")

    def _count(self, where: Node, nodes: int, characters: int) -> None:
        self._nodes += nodes
        self._characters += characters
        if self._nodes > self._limits.nodes_max:
            excess = f"{self._limits.nodes_max:,} keys and values"
        elif self._characters > self._limits.size_max:
            excess = f"{self._limits.size_max / 2**20:g} MiB of text"
        else:
            return
        raise YamlError(
            line_of(where), f"With its aliases expanded, this holds more than {excess}.", "Make it smaller."
        )
