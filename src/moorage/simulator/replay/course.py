"""What is known of a job while it is replayed."""

from dataclasses import dataclass, field

from moorage.model.pod import Pod
from moorage.simulator.replay.outcome import JobOutcome
from moorage.simulator.replay.scenario import Job


@dataclass(slots=True, eq=False)
class Course:
    """One job's way through the replay."""

    job: Job
    members: dict[str, "Member"] = field(default_factory=dict)  # Its pods that exist, by UID.
    unmade: list[tuple[int, str]] = field(default_factory=list)  # Position and name. The next is the last.
    group: str = ""  # The name of the PodGroup that was made for it, while that exists.
    unbound: int = 0  # Its pods that wait, or are about to be made again.
    bindings: int = 0
    is_broken: bool = False  # A gang that has lost a pod, and is about to start over.
    restarts: int = 0
    queue: str = ""
    user: str = ""
    request: dict[str, int] = field(default_factory=dict)
    start_s: int | None = None
    end_s: int | None = None
    preemptions: int = 0
    lost_pod_s: int = 0
    why_not: str = ""
    estimate_s: int | None = None

    @property
    def pods(self) -> int:
        return sum(each.count for each in self.job.pods)

    @property
    def pods_at_once(self) -> int:
        return self.pods if self.job.gang else min(self.job.at_once or self.pods, self.pods)

    def outcome(self) -> JobOutcome:
        job, rounds = self.job, -(-self.pods // max(self.pods_at_once, 1))
        return JobOutcome(
            job.name,
            self.queue,
            self.user,
            self.pods,
            self.request,
            job.submit_s,
            None if job.run_s is None else job.run_s * rounds,
            None if self.why_not else self.start_s,
            self.end_s,
            self.preemptions,
            self.lost_pod_s,
            self.why_not,
            was_running=all(each.manifest.get("spec", {}).get("nodeName") for each in job.pods),
            estimate_s=job.submit_s if self.estimate_s is None and self.start_s == job.submit_s else self.estimate_s,
        )


@dataclass(slots=True, eq=False)
class Member:
    course: Course
    position: int  # In the job's `pods`.
    pod: Pod  # As it was created.
    bound_s: int | None = None
