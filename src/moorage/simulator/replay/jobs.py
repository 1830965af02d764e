"""The part of job controllers and kubelets: pods are made, run for their time, and are made again if preempted."""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from typing import cast

from moorage.engine.events import Changed, Deleted
from moorage.model.kinds import POD, Kind
from moorage.model.pod import Pod
from moorage.queues.identity import submitter
from moorage.simulator.replay.course import Course, Member
from moorage.simulator.replay.server import QuickServer
from moorage.simulator.replay.templates import POD_GROUP, namespace_of, needs_group, pod_group, pod_names, pod_template
from moorage.simulator.timeline import Timeline

RESTARTS_MAX = 1000  # For each pod. Jobs that keep preempting each other must not keep a replay from ending.


class Jobs:
    def __init__(self, server: QuickServer, timeline: Timeline, on_settled: Callable[[int], object]) -> None:
        """`on_settled` is told how many jobs have ended or been given up."""
        self.members: dict[str, Member] = {}  # By UID.
        self.last_s = 0  # When a job was last submitted or ended, or a pod of one was bound.
        self.others_preempted = 0  # Pods of no job, placeholders aside.
        self._server, self._timeline, self._start_s = server, timeline, int(timeline.now_s)
        self._on_settled, self._settled = on_settled, 0

    @property
    def now_s(self) -> int:
        """Whole seconds, as in a pod's timestamps."""
        return int(self._timeline.now_s) - self._start_s

    def at(self, moment_s: int, action: Callable[[], object]) -> None:
        self._timeline.after(max(self._start_s + moment_s - self._timeline.now_s, 0), action)

    def submit(self, course: Course) -> None:
        self.last_s = self.now_s
        self._create_all(course, is_repeat=False)

    def give_up(self, course: Course, why: str) -> None:
        self._remove_all(course, is_lost=False)
        course.why_not = why
        self._settle()

    def watch(self, event: Changed | Deleted) -> None:
        if event.kind is not POD:
            return
        pod = cast("Pod", event.subject)
        if (member := self.members.get(pod.uid)) is None:
            self.others_preempted += pod.was_preempted and not pod.is_placeholder and type(event) is Deleted
        elif type(event) is Deleted:  # A member is forgotten before we delete it, so this is the engine's doing.
            self._preempted(member)
        elif pod.node and member.bound_s is None:
            self._bound(member)

    def _create_all(self, course: Course, *, is_repeat: bool) -> None:
        job = course.job
        room = course.unbound = course.pods_at_once
        if needs_group(job):
            course.group = self._unused(POD_GROUP, namespace_of(job.pods[0]), job.application or job.name)
            self._server.create(pod_group(job, course.group))
        request = Counter[str]()
        for position, replicas in enumerate(job.pods):
            names = pod_names(job, position)
            pods = self._create(course, position, names[:room], is_repeat=is_repeat)
            course.unmade += [(position, name) for name in names[room:]]
            room -= len(pods)
            if pods:
                request.update({name: amount * replicas.count for name, amount in pods[0].request.named().items()})
        course.unmade.reverse()
        course.request = dict(request)
        if course.members and not course.user:
            course.user = submitter(next(iter(course.members.values())).pod)[0]

    def _create(self, course: Course, position: int, names: Iterable[str], *, is_repeat: bool) -> list[Pod]:
        template = pod_template(course.job, course.job.pods[position], course.group, is_repeat=is_repeat)
        namespace, pods = template["metadata"]["namespace"], []
        for pod in self._server.replicate(template, (self._unused(POD, namespace, name) for name in names)):
            self.members[pod.uid] = course.members[pod.uid] = Member(course, position, pod)
            pods.append(pod)
        return pods

    def _unused(self, kind: Kind, namespace: str, name: str) -> str:
        """Jobs need not have names of their own."""
        taken, suffix = self._server.objects[kind], ""
        while f"{namespace}/{name}{suffix}" in taken:
            suffix = f"-{len(taken) + len(suffix)}{suffix}"
        return name + suffix

    def _bound(self, member: Member) -> None:
        course = member.course
        member.bound_s = self.last_s = now_s = self.now_s
        course.unbound -= 1
        course.bindings += 1
        if course.is_broken:
            return
        if course.start_s is None and (not course.unbound or _has_first_round(course)):
            course.start_s = now_s
        if (run_s := course.job.run_s) is None:
            return
        if not course.job.gang:
            self.at(now_s + run_s, partial(self._end_pod, member))
        elif not course.unbound:
            self.at(now_s + run_s, partial(self._end_gang, course, course.restarts))

    def _end_pod(self, member: Member) -> None:
        if self.members.get(member.pod.uid) is not member:
            return
        course = member.course
        self._forget(member)
        self._server.succeed(member.pod.key)
        if course.unmade:
            position, name = course.unmade.pop()
            course.unbound += 1
            self._create(course, position, [name], is_repeat=True)
        elif not (course.members or course.unbound):
            self._ended(course)

    def _end_gang(self, course: Course, restarts: int) -> None:
        if restarts == course.restarts and course.members:
            self._remove_all(course, is_lost=False)
            self._ended(course)

    def _ended(self, course: Course) -> None:
        course.end_s = self.last_s = self.now_s
        self._settle()

    def _settle(self) -> None:
        self._settled += 1
        self._on_settled(self._settled)

    def _preempted(self, member: Member) -> None:
        """Its controller notices in the next second, when the engine has removed all the victims that it chose."""
        course = member.course
        self._forget(member)
        self._lose(member)
        course.preemptions += 1
        course.start_s = None
        if not course.is_broken:
            course.restarts += 1
            course.is_broken = course.job.gang
            course.unbound += member.bound_s is not None
            self.at(self.now_s + 1, partial(self._start_over, member))

    def _start_over(self, victim: Member) -> None:
        course, job = victim.course, victim.course.job
        if course.why_not:
            return
        if course.restarts > RESTARTS_MAX * (1 if job.gang else course.pods):
            self.give_up(course, f"It had to start over {course.restarts:,} times, and was not submitted again.")
        elif job.gang:
            self._remove_all(course, is_lost=True)
            course.is_broken = False
            self._create_all(course, is_repeat=True)
        else:
            self._create(course, victim.position, [victim.pod.name], is_repeat=True)

    def _remove_all(self, course: Course, *, is_lost: bool) -> None:
        """A PodGroup of our own goes first. The engine then has no interest in how each pod ended."""
        has_succeeded = not (course.group or is_lost or course.unbound)
        if course.group:
            self._server.delete(POD_GROUP, f"{namespace_of(course.job.pods[0])}/{course.group}")
            course.group = ""
        for member in list(course.members.values()):
            self._forget(member)
            if is_lost:
                self._lose(member)
            if has_succeeded:
                self._server.succeed(member.pod.key)
            else:
                self._server.delete(POD, member.pod.key)
        course.members = {}  # An emptied dict keeps its size.

    def _lose(self, member: Member) -> None:
        if member.bound_s is not None:
            member.course.lost_pod_s += self.now_s - member.bound_s

    def _forget(self, member: Member) -> None:
        del self.members[member.pod.uid], member.course.members[member.pod.uid]


def _has_first_round(course: Course) -> bool:
    """A job with more pods than may exist at once has started when that many have been bound."""
    return course.job.at_once is not None and course.bindings == course.job.at_once and not course.job.gang
