"""One application's placeholders: how many each task group should have, and making that so."""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, islice

from moorage.engine.commands import Create, Delete
from moorage.engine.controllers.gangs.placeholder_pod import placeholder_manifest, placeholder_name
from moorage.engine.controllers.handle import Handle
from moorage.engine.core.clock import back_off
from moorage.engine.core.gang import Entry
from moorage.engine.core.pod_info import BOUND, PodInfo
from moorage.engine.writers.placeholder_creations import PlaceholderCreations
from moorage.model.counts import Counts, Groups
from moorage.model.meta import Object
from moorage.model.pod import Pod
from moorage.model.task_groups import TaskGroup
from moorage.queues.application import Application, PlaceholderCount

REMAKE_FIRST_S, REMAKE_LONGEST_S = 0.1, 30  # Whatever destroys placeholders may go on doing so.


class Placeholders:
    def __init__(self, application: Application, handle: Handle, on_change: Callable[[], None]) -> None:
        self.groups: Sequence[TaskGroup] = ()
        self.live = Groups[str, PodInfo]()  # By role, without those that are being deleted.
        self.bound = Groups[str, PodInfo]()
        self.first_bound_s: float | None = None
        self.used = Counts[str]()  # By role, the places that real pods have taken.
        self.creations = PlaceholderCreations(handle.clock, handle.outbox, on_change)
        self._names = Counts[str]()
        self._next_slot = Counts[str]()
        self._counts: dict[str, PlaceholderCount] = {}
        self._losses = 0
        self._application, self._handle, self._on_change = application, handle, on_change

    def __bool__(self) -> bool:
        return bool(self._names)

    def wanted(self, group: TaskGroup) -> int:
        return max(group.min_member - self.used[group.name], 0)

    @property
    def all_exist(self) -> bool:
        return all(len(self.live[group.name]) >= self.wanted(group) for group in self.groups)

    @property
    def all_bound(self) -> bool:
        return all(len(self.bound[group.name]) >= self.wanted(group) for group in self.groups)

    def count(self, info: PodInfo, entry: Entry, sign: int) -> None:
        if entry.stays:
            self.live.add(info.membership.role, info, sign)
        if entry.stays and entry.phase is BOUND:
            self.bound.add(info.membership.role, info, sign)
            bound_s = info.pod.scheduled_s or self._handle.clock.now_s
            self.first_bound_s = min(bound_s, self.first_bound_s or bound_s)

    def arrived(self, info: PodInfo) -> None:
        role, pod = info.membership.role, info.pod
        self._names.add(pod.name, 1)
        self.creations.close(pod.name)
        if role not in self._counts:
            self._counts[role] = PlaceholderCount(role, pod.request)
            self._application.placeholders = tuple(self._counts.values())
        self._counts[role].seen += 1

    def replace(self, info: PodInfo, successor: PodInfo) -> None:
        self._counts[info.membership.role].replaced += 1
        info.is_swapped = successor.is_swapped = True
        self._handle.evictions.discard(info)

    def departed(self, info: PodInfo) -> None:
        clock = self._handle.clock
        self._names.add(info.pod.name, -1)
        self._counts[info.membership.role].timed_out += not info.is_swapped
        if not info.is_discarded:
            self._handle.outbox.send(Delete(info.pod))  # The watch does not tell a failed pod from a deleted one.
            if not clock.is_set(self):
                self._losses += 1
                clock.after(back_off(self._losses, REMAKE_FIRST_S, REMAKE_LONGEST_S), self, self._on_change)

    def top_up(self, owner: Pod, declarer: Pod) -> None:
        handle, application = self._handle, self._application
        for group in () if handle.clock.is_set(self) else self.groups:
            short = self.wanted(group) - len(self.live[group.name]) - self.creations.by_role[group.name]
            for name in islice(self._free_names(group), max(min(short, self.creations.room), 0)):
                manifest = placeholder_manifest(
                    name, application.id_on_pods, owner, declarer, group, handle.configuration.settings
                )
                self.creations.place(group.name, Create(Object(owner.namespace, name, "", 0), manifest))
        self.creations.send()

    def trim(self) -> None:
        """Remove surplus placeholders, beginning with those that are not bound."""
        wanted = {group.name: self.wanted(group) for group in self.groups}
        for role, live in list(self.live.items()):
            unbound = (info for info in live if info.phase is not BOUND)
            surplus = max(len(live) - wanted.get(role, 0), 0)
            for info in list(islice(chain(unbound, self.bound[role]), surplus)):
                self._handle.evictions.discard(info)

    def stop(self) -> None:
        self.groups = ()
        self.creations.close_all()
        self._handle.clock.cancel(self)

    def _free_names(self, group: TaskGroup) -> Iterator[str]:
        """After a restart they come in the same order, so a creation that is still on its way is not doubled."""
        application = self._application
        while True:
            name = placeholder_name(
                application.id_on_pods, application.originator, group.name, self._next_slot[group.name]
            )
            self._next_slot.add(group.name, 1)
            if name not in self._names:
                yield name
