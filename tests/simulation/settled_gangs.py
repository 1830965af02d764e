"""What must be true of gangs once the faults have stopped: none is stuck, and no placeholder is idle."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import permutations

from moorage.engine.core.pod_info import FORMING
from moorage.model.kinds import find_group
from moorage.model.resources import NOTHING
from moorage.model.task_groups import read_policy
from tests import reference
from tests.reference_gangs import (
    by_task_group,
    declared_members,
    missing_members,
    siblings_of,
    subgroup_key,
    surely_fit,
)
from tests.reference_limits import Charge, charges, growth, total
from tests.simulation.gang_invariants import group_key


@dataclass
class _Contender:
    """A gang whose waiting members can start only together."""

    waiting: list
    missing: int
    part: list  # What it could give up: bound placeholders, or members that only hold a node.
    seniority: tuple  # Lower is senior. Equal where only the line decides.
    to_come: Counter  # What a PodGroup's `minResources` asks for beyond the members that have a node.


class SettledGangs:
    def __init__(self, settled):
        self.alone = []  # The waiting pods that could start by themselves.
        self.stood_in_for = []  # Those whose placeholders ask in their stead.
        self._settled, self._simulation, self._contenders = settled, settled.simulation, []

    def check(self):
        pod_groups, applications = defaultdict(list), defaultdict(list)
        for info in self._settled.running + self._settled.waiting:
            pod = info.pod
            (pod_groups[group_key(pod)] if pod.group else applications[info.application]).append(info)
        for members in pod_groups.values():
            _, group = find_group(members[0].pod.namespace, members[0].pod.group, self._simulation.get)
            (self._check_subgroups if group and group.subgroups else self._check_pod_group)(group, members)
        for members in applications.values():
            self._check_application(members)
        for gang in self._contenders:
            self._check_contender(gang)
        for one, other in permutations(self._contenders, 2):
            if one.part and other.part and one.seniority <= other.seniority and self._blocks(other, one):
                may_wait = one.seniority == other.seniority and not self._blocks(one, other)
                assert may_wait, f"{one.waiting} wait for {other.part}, which wait too"

    def _check_pod_group(self, group, members):
        self._check_skipped(left_over := [each for each in members if each.is_superseded and not each.pod.node])
        members = [each for each in members if not each.pod.deleting and each not in left_over]
        unbound, held = [each for each in members if not each.pod.node], [each for each in members if each.is_nominated]
        self._check_reserve(group, members)
        if not unbound:
            return
        succeeded = self._simulation.scheduler.gang_invariants.succeeded(members[0])

        def missing(infos):
            return missing_members(group, [each.pod for each in infos], succeeded)

        if group is None or missing(members):
            self._check_skipped(unbound)
        elif not missing(each for each in members if each.pod.node):
            self.alone += unbound
        else:
            seated = [each for each in members if each.node]
            assert missing(seated), f"{held} are enough, and do not start"
            to_come = Counter(group.min_resources.named()) - total(charges(seated))
            seniority = (0,) if len(seated) > len(held) else (2,)
            waiting = [each for each in unbound if not each.node]
            self._contenders.append(_Contender(waiting, missing(seated), held, seniority, to_come))

    def _check_subgroups(self, group, members):
        """Which subgroups make up the minimum is the engine's choice. No complete one may be kept out of the line."""
        members = [each for each in members if not each.pod.deleting]
        pods = [each.pod for each in members]

        def is_complete(pod, among=pods):
            key = subgroup_key(group, pod)
            return not key or len(siblings_of(group, pod, among)) >= group.subgroups[key[0]].size

        bound = [pod for pod in pods if pod.node]
        is_whole = not missing_members(group, [pod for pod in bound if is_complete(pod, bound)], 0)

        if not any(each.node for each in members) and not missing_members(group, list(filter(is_complete, pods)), 0):
            assert not all(each.phase is FORMING for each in members), f"{members} are enough, and none is in line"
        for info in (each for each in members if each.phase is FORMING):
            assert not (is_whole and is_complete(info.pod)), f"{info} has all that it needs, and is not in line"
            self._check_skipped([info])
        for gang in dict.fromkeys(each.gang for each in members):
            waiting = [each for each in members if each.gang is gang and not each.node and each.phase is not FORMING]
            if not gang.missing:
                self.alone += waiting
            elif len(waiting) == gang.missing:
                held = [each for each in members if each.gang is gang and each.is_nominated]
                seniority = (0,) if gang.is_committed else (2,)
                to_come = Counter(getattr(gang, "unused_minimum", NOTHING).named())
                self._contenders.append(_Contender(waiting, gang.missing, held, seniority, to_come))

    @staticmethod
    def _check_reserve(group, members):
        unused = (
            Counter(group.min_resources.named())
            - total(charges(each for each in members if each.node and not each.is_superseded))
            if group
            else Counter()
        )
        for info in members[:1]:
            assert Counter(info.gang.reserve[1].named()) <= unused, f"the gang of {info} keeps more than {unused}"

    def _check_application(self, members):
        placeholders = [each for each in members if each.pod.is_placeholder and not each.pod.deleting]
        real = [each for each in members if not each.pod.is_placeholder]
        waiting, unbound = ([each for each in infos if not each.pod.node] for infos in (real, placeholders))
        if not placeholders:
            is_flawed = any(_is_hard_and_broken(each.pod) for each in real)
            gated = [each for each in waiting if is_flawed and each.phase is FORMING]
            self._check_skipped(gated)
            self.stood_in_for += gated
            self.alone += [each for each in waiting if each not in gated]
            return
        self._check_purpose(placeholders, real)
        if unbound and any(each.phase is FORMING for each in waiting):
            self._check_forming(placeholders, list(filter(_stays, real)))
            return
        self.alone += unbound
        for info in waiting:
            role = info.pod.annotations.task_group_name
            own = [each for each in placeholders if each.pod.node and each.pod.annotations.task_group_name == role]
            if own:
                self._check_cannot_swap(info, own)
            else:
                self.alone.append(info)

    def _check_purpose(self, placeholders, real):
        assert real, f"{placeholders} have outlived their application"
        declarer = placeholders[0].pod
        unused = declared_members(declarer) - by_task_group(each.pod for each in real if each.pod.node and _stays(each))
        assert by_task_group(each.pod for each in placeholders) <= unused, f"{placeholders} are more than {unused}"
        timeout_s = read_policy(declarer.annotations.scheduling_policy).timeout_s
        for pod in (self._settled.pod(each) for each in placeholders if each.pod.node):
            is_in_time = not pod.scheduled_s or self._simulation.timeline.now_s <= pod.scheduled_s + timeout_s + 2
            assert is_in_time, f"{pod.name} has outlived its timeout"

    def _check_forming(self, placeholders, real):
        assert not any(each.node for each in real), f"only some of {real} have started"
        existing = by_task_group(each.pod for each in placeholders)
        assert existing == declared_members(placeholders[0].pod), f"only {placeholders} exist"
        self._check_skipped(real)
        self.stood_in_for += real
        bound, unbound = ([each for each in placeholders if bool(each.node) is has] for has in (True, False))
        seniority = 1, placeholders[0].application.submitted_s
        self._contenders.append(_Contender(unbound, len(unbound), bound, seniority, Counter()))

    def _check_cannot_swap(self, info, placeholders):
        settled = self._settled
        for placeholder in placeholders:
            nodes = reference.feasible_nodes(settled.facts(without=[placeholder]), info.pod)
            fits = placeholder.node in [node.name for node in nodes]
            more = Charge(info.application, growth(placeholder.pod, info))
            assert not fits or settled.is_over_limit([], extra=[more]), f"{info} fits {placeholder}"

    def _check_skipped(self, infos):
        for info in infos:
            reason = (condition := self._settled.pod(info).condition) and condition.reason
            assert not info.node, f"{info} keeps a node, and its gang is not complete"
            assert reason == "SchedulingSkipped", f"{info} is not in line, and says {condition}"

    def _check_contender(self, gang):
        assert not self._would_fit(gang), f"{gang.waiting} still wait, and {gang.missing} of them would fit"
        if len(gang.waiting) > gang.missing or gang.to_come:
            return
        members = [each for each in gang.waiting + gang.part if not each.pod.node]
        reasons = {(condition := self._settled.pod(each).condition) and condition.reason for each in members}
        if self._settled.is_over_limit(gang.waiting):
            assert reasons == {"SchedulingSkipped"}, f"{members} are over a limit, and say {reasons}"
        elif not any(each.application.limits for each in members):
            assert reasons == {"Unschedulable"}, f"{members} lack room, and say {reasons}"

    def _blocks(self, holder, gang):
        """Whether the holder's part keeps the gang from becoming whole, or from seating one more member."""
        settled = self._settled
        return self._would_fit(gang, without=holder.part) or any(
            not reference.feasible_nodes(settled.facts(), info.pod)
            and settled.open_nodes(info, settled.facts(without=holder.part), info.pod)
            and not settled.is_over_limit([info], without=holder.part)
            for info in gang.waiting
            if len(gang.waiting) == gang.missing
        )

    def _would_fit(self, gang, without=()):
        settled, first = self._settled, gang.waiting[0]
        chosen = gang.waiting[: gang.missing]
        kinds = {(each.pod.group, each.pod.request) for each in gang.waiting}
        if len({each.application for each in gang.waiting}) > 1 or (len(kinds) > 1 and chosen != gang.waiting):
            return False
        if gang.to_come and any(each.application is not first.application for each in settled.reserves):
            return False  # The cluster's size may have to cover both.

        def open_nodes(facts, pod):
            return settled.open_nodes(settled.engine.pods[pod.uid], facts, pod)

        extra = Charge(first.application, gang.to_come - total(charges(chosen)))
        return not settled.is_over_limit(chosen, without=without, extra=[extra]) and surely_fit(
            settled.facts(without), [each.pod for each in chosen], open_nodes
        )


def _stays(info):
    return not info.pod.deleting


def _is_hard_and_broken(pod):
    return read_policy(pod.annotations.scheduling_policy).is_hard and declared_members(pod) is None
