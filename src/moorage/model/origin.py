"""Which run of a job a pod belongs to, as far as its controller says."""

from moorage.model.meta import Metadata, Value, shared

JOBSET_ATTEMPT = "jobset.sigs.k8s.io/restart-attempt"
VOLCANO_ATTEMPT = "volcano.sh/job-version"


class Origin(Value, frozen=True):
    """A pod's controller, and how often that has restarted the whole job."""

    api_version: str
    kind: str
    name: str
    uid: str
    attempt: int | None

    @property
    def is_job(self) -> bool:
        """A Job never runs again what has succeeded, so its later pods are always retries or further work."""
        return (self.api_version, self.kind) == ("batch/v1", "Job")

    def replaces(self, earlier: "Origin | None") -> bool:
        """Different controllers alone prove nothing, since a launcher and its workers can each have their own."""
        if earlier is None:
            return False
        if (self.kind, self.name) == (earlier.kind, earlier.name) and self.uid != earlier.uid:
            return True
        return self.attempt is not None and earlier.attempt is not None and self.attempt > earlier.attempt


def origin_of(meta: Metadata, volcano_attempt: str) -> Origin | None:
    text = meta.labels.get(JOBSET_ATTEMPT, volcano_attempt)
    attempt = int(text) if text.isascii() and text.isdecimal() and len(text) < 19 else None
    for owner in meta.owner_references:
        if owner.controller:
            return shared(Origin(owner.api_version, owner.kind, owner.name, owner.uid, attempt))
    return None if attempt is None else shared(Origin("", "", "", "", attempt))
