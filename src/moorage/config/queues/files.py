"""Checks a file: a queue document, or the settings and the queue document of each ConfigMap that it stands for."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from yaml import ScalarNode

from moorage.config.keys import KEYS
from moorage.config.layers import Unreadable, unpack, values_of
from moorage.config.queues.findings import Level, QueueFinding, quoted
from moorage.config.queues.reader import BUILT_IN, EMPTY, Reading, read_queues
from moorage.config.revision import Revision, review, revise
from moorage.config.settings import CONFIG_MAP_NAMES
from moorage.config.written import DEFAULTS, Written, config_maps_in
from moorage.config.yaml_text import YamlError, decode, line_of
from moorage.model.config_map import ConfigMap
from moorage.model.errors import UserError

_GZIP_MAGIC = b"\x1f\x8b"


@dataclass(frozen=True, slots=True)
class Found:
    reading: Reading
    # A quoted or compressed value has no lines in the file, so its findings count from its own start.
    # Then this is the line of the value; otherwise the findings' lines are the file's.
    value_line: int | None = None
    layer: int = 0  # The scheduler takes the document of the highest.


class Contents(NamedTuple):
    documents: list[Found]
    settings: tuple[QueueFinding, ...] = ()  # What is wrong with the other keys.


def read_file(content: bytes) -> Contents:
    """Raises `UserError` for manifests that hold neither a queue document nor a setting."""
    try:
        source = unpack(content) if content.startswith(_GZIP_MAGIC) else content
    except ValueError as error:
        return Contents([_not_unpacked(1, "The file", str(error))])
    try:
        written = config_maps_in(decode(source))
    except YamlError as error:
        return Contents([Found(Reading.refusal(error.line, error.cause, error.remedy))])
    return Contents([Found(_read(source))]) if written is None else _check(written)


def _check(written: list[Written]) -> Contents:
    ours = [each for each in written if each.is_named] or [each for each in written if _is_configuration(each)]
    layers = {each.config_map.name: each.config_map for each in ours}
    key = f"{revise(Revision(), layers).settings.policy_group}.yaml"
    documents = [
        replace(_read_value(each, key), layer=CONFIG_MAP_NAMES.index(each.config_map.name))
        for each in written
        if key in values_of(each.config_map)
    ]
    if not (documents or DEFAULTS in layers or any(name in KEYS for each in ours for name in each.nodes)):
        keys = ", ".join(quoted(name) for each in written for name in list(each.nodes)[:10]) or "no keys"
        raise UserError(f"no ConfigMap here has {key} in data or {key}.gz in binaryData (found {keys})")
    return Contents(documents, tuple(finding for each in ours for finding in _review(each, layers, key)))


def _is_configuration(written: Written) -> bool:
    return any(name in KEYS or name.endswith(".yaml") for name in values_of(written.config_map))


def _review(written: Written, layers: dict[str, ConfigMap], document_key: str) -> Iterator[QueueFinding]:
    name = written.config_map.name
    for finding in review(layers | {name: written.config_map}):
        if finding.config_map == name and finding.key.lower() != f"{document_key}.gz".lower():  # That one is read.
            problem, _, remedy = finding.problem.rpartition(". ")
            level, line = Level.ERROR if finding.is_error else Level.WARNING, line_of(written.node_of(finding.key))
            yield QueueFinding(level, line, "", f"{finding.key} {problem}.", remedy)


def _read(text: str | bytes) -> Reading:
    """No text at all is a way to ask for the built-in queues. But nobody has that checked on purpose."""
    reading = read_queues(text)
    return Reading(BUILT_IN, (EMPTY,)) if reading.config is BUILT_IN else reading


def _not_unpacked(line: int, what: str, problem_and_remedy: str) -> Found:
    problem, _, remedy = problem_and_remedy.rpartition(". ")
    return Found(Reading.refusal(line, f"{what} {problem}.", remedy))


def _read_value(written: Written, key: str) -> Found:
    value, node = values_of(written.config_map)[key], written.node_of(key)
    if isinstance(value, Unreadable):
        return _not_unpacked(line_of(node), value.key, value.problem)
    # Blank lines in front make every line number the file's, also those inside messages.
    if not isinstance(node, ScalarNode):
        return Found(_read("\n" * (line_of(node) - 1) + value.text))
    if node.style == "|" and node.value == value.text:
        return Found(_read("\n" * line_of(node) + value.text.removeprefix("\N{BYTE ORDER MARK}")))
    return Found(_read(value.text), line_of(node))
