"""Whether a file would be accepted, as `moorage validate` and the REST API say it."""

from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import dataclass

from moorage.config.queues.files import Found
from moorage.config.queues.findings import Level, QueueFinding


@dataclass(frozen=True, slots=True)
class Located:
    finding: QueueFinding
    value_line: int | None  # As in `Found`.

    @property
    def line(self) -> int:
        return self.value_line or self.finding.line

    @property
    def message(self) -> str:
        return (
            f"line {self.finding.line} of this value: {self.finding.message}"
            if self.value_line
            else self.finding.message
        )

    def as_json(self) -> dict[str, object]:
        finding = self.finding
        inside = {"lineInValue": finding.line} if self.value_line else {}
        words = {"queue": finding.queue, "problem": finding.problem, "remedy": finding.remedy}
        return {"level": finding.level, "line": self.line, **inside, **words}


@dataclass(frozen=True, slots=True)
class Verdict:
    allowed: bool
    findings: tuple[Located, ...]
    omitted: int

    @property
    def summary(self) -> str:
        counts = Counter(each.finding.level for each in self.findings)
        parts = [_counted(counts[level], level) for level in Level if counts[level]]
        if self.omitted:
            parts.append(f"{self.omitted:,} more not shown")
        return f"{'accepted' if self.allowed else 'refused'} ({', '.join(parts) or 'no findings'})"

    def as_json(self) -> dict[str, object]:
        findings = [each.as_json() for each in self.findings]
        return {"allowed": self.allowed, "findings": findings, "omitted": self.omitted}


def judge(
    documents: Sequence[Found], settings: Sequence[QueueFinding] = (), *, refused: Container[Level] = (Level.ERROR,)
) -> Verdict:
    located = [Located(finding, found.value_line) for found in documents for finding in found.reading.findings]
    findings = tuple(sorted([*located, *(Located(each, None) for each in settings)], key=lambda each: each.line))
    allowed = not any(each.finding.level in refused for each in findings)
    return Verdict(allowed, findings, sum(found.reading.omitted for found in documents))


def _counted(count: int, level: Level) -> str:
    return f"{count} {level}{'' if count == 1 or level is Level.NOT_PORTABLE else 's'}"
