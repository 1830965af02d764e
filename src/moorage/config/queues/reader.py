"""From the text of a `queues.yaml` to a configuration, and to everything that is wrong with it."""

import hashlib
import re
from contextlib import suppress
from dataclasses import dataclass

import msgspec

from moorage.config.queues.decoding import decode_document
from moorage.config.queues.document import Document, Partition
from moorage.config.queues.findings import Findings, GiveUpError, Level, QueueFinding, quoted
from moorage.config.queues.partition import read_partition
from moorage.config.queues.rules import RuleReader
from moorage.config.queues.schema import DEFAULT_PARTITION, QueueConfig
from moorage.config.syntax import trimmed
from moorage.config.yaml_text import YamlError, compose_first, decode, is_null

_CHECKSUM_ENTRY = re.compile(rb"checksum: [^\n]{0,64}")
_BUILT_IN_TEXT = """\
partitions:
  - name: default
    queues: [{name: root, submitacl: "*"}]
    placementrules: [{name: tag, value: namespace, create: true}]
"""

EMPTY = QueueFinding(
    Level.WARNING, 1, "", "The document is empty, so the built-in queues apply.", "For your own, start with partitions."
)


@dataclass(frozen=True, slots=True)
class Reading:
    config: QueueConfig | None  # None exactly when some finding is an error.
    findings: tuple[QueueFinding, ...] = ()  # By line. Those of each level stop at `findings.SHOWN_MAX`.
    omitted: int = 0  # The findings beyond that.
    stated_checksum: str = ""  # The document's own entry.

    @classmethod
    def refusal(cls, line: int, problem: str, remedy: str) -> "Reading":
        return cls(None, (QueueFinding(Level.ERROR, line, "", problem, remedy),))

    def of_level(self, level: Level) -> list[QueueFinding]:
        return [finding for finding in self.findings if finding.level is level]


def read_queues(text: str | bytes) -> Reading:
    """Never raises. A text with nothing in it gives `BUILT_IN`."""
    try:
        node = compose_first(text)
    except YamlError as error:
        return Reading.refusal(error.line, error.cause, error.remedy)
    if node is None or is_null(node):
        return _built_in(text)
    findings, config, document = Findings(), None, Document()
    with suppress(GiveUpError):
        document = decode_document(node, findings)
        del node  # Nodes take far more memory than anything made from them.
        config = _config(document, _checksum(text), findings)
    kept = findings.in_order()
    omitted = findings.counts.total() - len(kept)
    return Reading(None if findings.counts[Level.ERROR] else config, kept, omitted, document.checksum)


def _built_in(text: str | bytes) -> Reading:
    if not trimmed(decode(text)):
        return Reading(BUILT_IN)
    return Reading(msgspec.structs.replace(BUILT_IN, checksum=_checksum(text)), (EMPTY,))


def _config(document: Document, checksum: str, findings: Findings) -> QueueConfig | None:
    default, rules = None, RuleReader(findings)
    first_by_name: dict[str, Partition] = {}
    for partition in document.partitions:
        if partition.name.lower() in ("", DEFAULT_PARTITION):
            partition.name = DEFAULT_PARTITION
        _check_name(partition, first_by_name.setdefault(partition.name.lower(), partition), findings)
        config = read_partition(partition, rules, findings)
        if partition.name == DEFAULT_PARTITION:
            default = config
    if default is not None:
        return default(checksum=checksum, partitions_json=msgspec.json.encode(document.partitions))
    if not document.source.is_faulty:
        problem = "No partition is named default, and pods can use no other."
        findings.error(document.line("partitions"), problem, "List one of that name under partitions.")
    return None


def _check_name(partition: Partition, first_of_that_name: Partition, findings: Findings) -> None:
    line = partition.line("name")
    if first_of_that_name is not partition:
        problem = f"The partition on line {first_of_that_name.line()} has the same name, apart from any capitals."
        findings.error(line, problem, "Rename or remove one.")
    elif partition.name != DEFAULT_PARTITION:
        problem = f"The partition {quoted(partition.name)} has no effect, as all pods and nodes belong to default."
        findings.warning(line, problem, "Move its queues there.")


def _checksum(text: str | bytes) -> str:
    raw = text.encode() if isinstance(text, str) else text
    return hashlib.sha256(_CHECKSUM_ENTRY.sub(b"", raw)).hexdigest().upper()


def _read_built_in() -> QueueConfig:
    config = read_queues(_BUILT_IN_TEXT).config
    assert config is not None
    return config


BUILT_IN = _read_built_in()
