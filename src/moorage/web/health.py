"""The engine's audit and the state of its configuration, as YuniKorn's health check."""

import math

from moorage.engine.audit import Books, audit
from moorage.engine.engine import Engine
from moorage.web.documents import Document
from moorage.web.responses import Clock

# An audit stops the scheduler while it runs, so its result is reused for a multiple of the time that it took.
REUSE_FACTOR = 50
REUSE_MAX_S = 30
FINDINGS_SHOWN_MAX = 10

_CHECKS = {
    Books.CAPACITY: ("Consistency of data", "The cluster's capacity is the sum over its nodes"),
    Books.NODES: ("Orphan allocation on node check", "What is booked on each node is the sum over its pods"),
    Books.QUEUES: ("Consistency of data", "Each queue's and application's totals are the sums over their pods"),
    Books.APPLICATIONS: ("Orphan allocation on app check", "Each application has live pods, or is completing"),
    Books.LINES: ("Scheduling errors", "Each pod without a node is in line, being bound, or about to be tried again"),
}


class HealthCheck:
    def __init__(self, engine: Engine, clock: Clock) -> None:
        self._engine, self._clock = engine, clock
        self._audit_checks: list[Document] = []
        self._expires_s = -math.inf

    def report(self) -> Document:
        checks = [*self._recent_audit(), self._configuration_check()]
        return {"Healthy": all(check["Succeeded"] for check in checks), "HealthChecks": checks}

    def _recent_audit(self) -> list[Document]:
        if (started_s := self._clock()) >= self._expires_s:
            self._audit_checks = self._audit()
            ended_s = self._clock()
            self._expires_s = ended_s + min(REUSE_FACTOR * (ended_s - started_s), REUSE_MAX_S)
        return self._audit_checks

    def _audit(self) -> list[Document]:
        mismatches = audit(self._engine)
        return [
            _check(name, description, [mismatch.what for mismatch in mismatches if mismatch.books is books])
            for books, (name, description) in _CHECKS.items()
        ]

    def _configuration_check(self) -> Document:
        errors = [str(finding) for finding in self._engine.configuration.findings if finding.is_error]
        return _check("Configuration", "Every value in the scheduler's ConfigMaps was accepted", errors)


def _check(name: str, description: str, findings: list[str]) -> Document:
    diagnosis = "; ".join(findings[:FINDINGS_SHOWN_MAX]) or "Nothing was found"
    return {"Name": name, "Succeeded": not findings, "Description": description, "DiagnosisMessage": diagnosis}
