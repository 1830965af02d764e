"""What notes do to jobs. This works on the rows that the writer has read for one batch, and does no I/O."""

from msgspec import Struct
from msgspec.structs import astuple, replace

from moorage.history.grouping import Membership, membership, spec_of
from moorage.history.jobs import Amounts, Job, Preemption, Preemptor, Progress, Shape, State, add
from moorage.history.notes import PodNote
from moorage.model.resources import Resources, as_number
from moorage.model.words import shortened

PAUSE_MAX_S = 30  # So long may a job be without pods, as an application may. Its own controller may take longer.
CLEARING_S = 60  # Pods that are deleted so soon after another has ended are only being cleared away.
SHAPES_MAX = 16  # Pods of further shapes are counted with the last. Their resource-seconds stay exact.
PREEMPTIONS_MAX = 8
GROUPS_MAX = 20
NAME_MAX = 253
TEXT_MAX = 1000


class Member(Struct, kw_only=True, gc=False):
    """A pod that has not ended. It is stored, so that the next process counts the pod once, and in the same job."""

    uid: str
    namespace: str
    name: str
    job_id: str
    shape: int | None = None  # None for a placeholder.
    holding: Amounts = {}
    bound_s: int | None = None
    is_preempted: bool = False
    vanished_s: int | None = None  # If it turns up after all, it is counted on from here.

    def lacks(self, note: PodNote) -> bool:
        is_newly_bound = note.bound_s is not None and self.bound_s is None
        is_newly_preempted = note.preemption is not None and not self.is_preempted
        return is_newly_bound or is_newly_preempted or note.ending is not None or self.vanished_s is not None


class Tally:
    def __init__(self, members: dict[str, Member], jobs: dict[str, Job]) -> None:
        """A member whose job is not among `jobs` has a row that cannot be read. That row is left as it is."""
        self.changed_jobs: dict[str, Job] = {}
        self.changed_members: dict[str, Member | None] = {}  # None for those that have ended.
        self._members, self._jobs = members, jobs
        self._by_key = {job.key: job for job in jobs.values() if job.key}

    def take(self, note: PodNote) -> None:
        member = self._members.get(note.pod.uid)
        if member is None:
            member = self._admit(note)
        elif not member.lacks(note):
            return
        self.changed_members[member.uid] = None if note.ending else member
        if note.ending:
            del self._members[member.uid]
        if (job := self._job_of(member, note.at_s)) is None:
            return
        if member.vanished_s is not None:
            _resume(job, member, member.vanished_s)
        if note.bound_s is not None and member.bound_s is None:
            _start(job, member, note, note.bound_s)
        if not member.is_preempted and (note.preemption or note.ending is State.PREEMPTED):
            _preempt(job, member, note.preemption)
        if note.ending:
            _end(job, member, note.at_s, note.ending)
        _conclude(job)

    def vanish(self, uid: str, seen_s: int) -> None:
        """The pod is gone, and nobody saw it go. It is counted up to when it was last known to be there."""
        if (member := self._members.get(uid)) is None or member.vanished_s is not None:
            return
        member.vanished_s, self.changed_members[uid] = max(seen_s, member.bound_s or 0), member
        if (job := self._job_of(member, member.vanished_s)) is not None:
            _end(job, member, member.vanished_s, State.UNKNOWN)
            _conclude(job)

    def _job_of(self, member: Member, at_s: int) -> Job | None:
        if (job := self._jobs.get(member.job_id)) is not None:
            self.changed_jobs[job.id] = job
            job.count_up_to(at_s)
        return job

    def _admit(self, note: PodNote) -> Member:
        pod, belonging = note.pod, membership(note)
        job = self._by_key.get(belonging.key) if belonging.key else None
        if job is None or not _goes_on(job, note):
            if job is not None:
                job.key, self.changed_jobs[job.id] = None, job
            job = self._jobs[pod.uid] = _new_job(note, belonging)
            if belonging.key:
                self._by_key[belonging.key] = job
        job.is_gang |= belonging.is_gang
        member = self._members[pod.uid] = Member(uid=pod.uid, namespace=pod.namespace, name=pod.name, job_id=job.id)
        if not pod.is_placeholder:
            job.progress.controller = "" if pod.is_replica else pod.controller_uid
            member.shape = _shape_for(job, note)
            shape = job.shapes[member.shape]
            shape.pods += 1
            shape.replaced += shape.replaced < shape.preempted
            _note_limit(job, note)
        _count_existing(job, member, 1)
        return member


def _goes_on(job: Job, note: PodNote) -> bool:
    """A Job's retry can come many minutes after its last pod has failed."""
    pod = note.pod
    is_retry = bool(pod.controller_uid) and pod.controller_uid == job.progress.controller
    return job.ended_s is None or pod.created_s <= job.ended_s + PAUSE_MAX_S or is_retry


def _new_job(note: PodNote, belonging: Membership) -> Job:
    pod, owner = note.pod, note.owner
    return Job(
        id=pod.uid,
        key=belonging.key,
        name=stored(belonging.name),
        namespace=pod.namespace,
        application=stored(owner.application, TEXT_MAX),
        queue=stored(owner.queue, TEXT_MAX),
        user_name=stored(owner.user),
        user_groups=[stored(group) for group in owner.groups[:GROUPS_MAX]],
        is_gang=belonging.is_gang,
        submitted_s=pod.created_s,
        progress=Progress(note.at_s),
    )


def _shape_for(job: Job, note: PodNote) -> int:
    request, spec = note.pod.request.named(), spec_of(note.pod)
    for index, shape in enumerate(job.shapes):
        if shape.request == request and shape.spec == spec:
            return index
    if len(job.shapes) < SHAPES_MAX:
        job.shapes.append(Shape(dict(request), note.pod.created_s, spec))
    return len(job.shapes) - 1


def _note_limit(job: Job, note: PodNote) -> None:
    if note.limit_s is not None:
        job.limit_s = max(job.limit_s or 0, note.limit_s)


def _start(job: Job, member: Member, note: PodNote, bound_s: int) -> None:
    member.bound_s, member.holding = bound_s, _stored(note.request)
    _count_running(job, member, bound_s, 1)
    if job.estimate_s is None and job.started_s is None:
        job.estimate_s = note.estimate_s
    if member.shape is not None:
        shape = job.shapes[member.shape]
        shape.started += 1
        if note.request != note.pod.request:
            shape.devices = _stored(note.request.beyond(note.pod.request))
        job.started_s = min(job.started_s or bound_s, bound_s)
        _note_limit(job, note)  # The pod may have been seen before its Job.


def _preempt(job: Job, member: Member, preemption: Preemption | None) -> None:
    member.is_preempted = True
    job.preempted_pods += 1
    if member.shape is not None:
        job.shapes[member.shape].preempted += 1
    if preemption is not None:
        job.preemptions = [*job.preemptions, _clipped(preemption)][-PREEMPTIONS_MAX:]


def _stored(amounts: Resources) -> Amounts:
    return {name: as_number(amount) for name, amount in amounts.named().items()}


def _resume(job: Job, member: Member, vanished_s: int) -> None:
    member.vanished_s = None
    _count_existing(job, member, 1)
    if member.bound_s is not None:
        _count_running(job, member, vanished_s, 1)


def _end(job: Job, member: Member, at_s: int, ending: State) -> None:
    progress, at_s = job.progress, max(at_s, member.bound_s or 0)
    progress.last_end_s = max(progress.last_end_s, at_s, job.submitted_s)
    _count_existing(job, member, -1)
    if member.bound_s is not None:
        _count_running(job, member, at_s, -1)
        if member.is_preempted and member.shape is not None:
            job.shapes[member.shape].preempted_pod_seconds += at_s - member.bound_s
    if member.shape is None and job.shapes:  # A placeholder's end says nothing of how the work went.
        return
    ending = State.PREEMPTED if member.is_preempted else ending
    is_cleared_away = ending is State.CANCELLED and at_s - progress.outcome_s <= CLEARING_S
    if not (is_cleared_away and progress.outcome is not State.UNKNOWN):
        progress.outcome, progress.outcome_s = ending, at_s


def _count_existing(job: Job, member: Member, sign: int) -> None:
    job.progress.pods += sign
    if member.shape is not None:
        shape = job.shapes[member.shape]
        shape.existing += sign
        shape.existing_max = max(shape.existing_max, shape.existing)


def _count_running(job: Job, member: Member, since_s: int, sign: int) -> None:
    elapsed_s = job.progress.counted_s - since_s
    add(job.progress.holding, member.holding, sign)
    add(job.resource_seconds, member.holding, sign * elapsed_s)
    if member.shape is not None:
        shape = job.shapes[member.shape]
        shape.running += sign
        shape.running_max = max(shape.running_max, shape.running)
        shape.pod_seconds += sign * elapsed_s


def _conclude(job: Job) -> None:
    progress = job.progress
    if progress.pods:
        job.state, job.ended_s = State.RUNNING if any(each.running for each in job.shapes) else State.WAITING, None
    else:
        job.state, job.ended_s = progress.outcome, progress.last_end_s


def _clipped(preemption: Preemption) -> Preemption:
    why, in_full = (stored(each, TEXT_MAX) for each in (preemption.why, preemption.why_in_full))
    by = preemption.by and Preemptor(*map(stored, astuple(preemption.by)))
    return replace(preemption, why=why, why_in_full=in_full, by=by)


def stored(text: str, length_max: int = NAME_MAX) -> str:
    """A tenant's text must not make a batch fail. PostgreSQL takes no NUL, and only short values in an index."""
    return shortened(text.replace("\0", "\N{REPLACEMENT CHARACTER}"), length_max)
