"""`SchedulingQueue` keeps its order up bit by bit. Here every answer is compared with one worked out from nothing."""

from collections import Counter
from itertools import count
from random import Random
from typing import NamedTuple

import pytest

from moorage.model.pod import Pod
from moorage.model.resources import Tally, resources
from moorage.queues.application import Application
from moorage.queues.order import Order
from moorage.queues.priorities import NO_PRIORITY
from moorage.queues.scheduling_queue import SchedulingQueue, UnschedulablePool
from moorage.queues.tree import QueueTree

NODE = resources({"cpu": 16, "memory": 64, "pods": 50})
SIGNATURES = SMALL, WIDE, GPU = (
    resources({"cpu": 1, "memory": 1, "pods": 1}),
    resources({"cpu": 1, "memory": 16, "pods": 1}),
    resources({"cpu": 2, "gpu": 1, "pods": 1}),
)


class Entry(NamedTuple):
    pod: Pod
    application: Application


class Rig:
    """Drives the queue as the engine does. A request is a signature, and any of those can be declared not to fit."""

    def __init__(self):
        self.tree, self.capacity = QueueTree(), Tally()
        self.capacity.add(NODE)
        self.line = SchedulingQueue(self.tree.root, Order(self.capacity), lambda pool: self._pools.pop(pool.reason))
        self.waiting, self.running = {}, {}  # By UID.
        self.blocked = set()
        self.looks = 0  # How many turns have been handed out.
        self._batches, self._pools, self._numbers = {}, {}, count()

    def application(self, path, name, submitted_s=0):
        return Application(name, "default", self.tree.grow(path.split(".")), "nobody", (), "", submitted_s)

    def submit(self, application, signature=SMALL, priority=0, created_s=100):
        uid = f"{next(self._numbers):04}"
        pod = Pod("default", uid, uid, 1, created_s, "yunikorn", signature, priority=priority)
        self.waiting[uid] = Entry(pod, application)
        application.submitted_s = min(application.submitted_s, created_s)
        application.ask(pod.request, pod.priority, 1)
        self._batches[uid] = self.line.join(application, signature, pod)
        return uid

    def withdraw(self, uid):
        pod, application = entry = self.waiting.pop(uid)
        self.line.leave(self._batches.pop(uid), uid)
        application.ask(pod.request, pod.priority, -1)
        return entry

    def finish(self, uid):
        pod, application = self.running.pop(uid)
        application.allocate(pod.request, -1)
        self.line.reconsider(application)

    def unblock(self, signature):
        self.blocked.discard(signature)
        if signature in self._pools:
            self.line.open(self._pools[signature])

    def grow(self, amounts):
        self.capacity.add(resources(amounts))
        self.line.reconsider_queues()

    def place(self):
        """Start the next pod that fits, and return its UID."""
        while batch := self.line.next():
            self.looks += 1
            if batch.signature not in self.blocked:
                uid = batch.pods.first
                pod, application = self.running[uid] = self.withdraw(uid)
                application.allocate(pod.request, 1)
                return uid
            self.line.park(batch, self._pools.setdefault(batch.signature, UnschedulablePool(batch.signature)))
        return None


def due(rig):
    """The pod that should start next, from the lists of pods alone."""
    waiting, running = rig.waiting.values(), rig.running.values()

    def queue_order(queue):
        asking = [pod for pod, application in waiting if queue in application.queue.lineage]
        using = (pod for pod, application in running if queue in application.queue.lineage)
        used = sum((Counter(pod.request.named()) for pod in using), Counter())
        share = max((amount / (rig.capacity[name] or amount) for name, amount in used.items()), default=0)
        demand = sum(sum(pod.request.named().values()) for pod in asking)
        return -max(pod.priority for pod in asking), share, -demand, queue.path

    queue_orders = {queue: queue_order(queue) for queue in {q for _, each in waiting for q in each.queue.lineage}}

    def order(entry):
        pod, application = entry
        urgency = max(other.pod.priority for other in waiting if other.application is application)
        return (
            [queue_orders[queue] for queue in reversed(application.queue.lineage)],
            (-urgency, application.submitted_s, application.id),
            (-pod.priority, pod.created_s, pod.name),
        )

    first = min((entry for entry in waiting if entry.pod.request not in rig.blocked), key=order, default=None)
    return first and first.pod.uid


def disturb(rig, applications, chance):
    match chance.choice(["submit"] * 6 + ["withdraw", "finish", "block", "unblock", "grow"]):
        case "submit":
            priority = chance.choice([0, 0, 0, 0, 1, 2, -1, NO_PRIORITY])
            rig.submit(chance.choice(applications), chance.choice(SIGNATURES), priority, chance.randrange(20))
        case "withdraw" if rig.waiting:
            rig.withdraw(chance.choice(list(rig.waiting)))
        case "finish" if rig.running:
            rig.finish(chance.choice(list(rig.running)))
        case "block":
            rig.blocked.update(chance.sample(SIGNATURES, 2))
        case "unblock":
            rig.unblock(chance.choice(SIGNATURES))
        case "grow":
            rig.grow({chance.choice(["cpu", "memory", "gpu"]): chance.randint(1, 30)})


@pytest.mark.parametrize("seed", range(40))
def test_the_next_pod_is_always_the_one_that_sorting_everything_would_pick(seed):
    chance, rig = Random(seed), Rig()
    leaves = ["a", "b.x", "b.y", "c.d.e"][: 1 + seed % 4]
    applications = [rig.application(chance.choice(leaves), f"app{number}", 20) for number in range(8)]
    for _ in range(120):
        for _ in range(chance.randrange(4)):
            disturb(rig, applications, chance)
        assert due(rig) == rig.place()

    for signature in SIGNATURES:
        rig.unblock(signature)
    while rig.waiting:
        assert due(rig) == rig.place()
    assert (rig.line.next(), list(rig.line.applications())) == (None, [])


def test_queues_take_turns_so_that_their_largest_shares_stay_level():
    rig = Rig()
    for path, signature in (("small", SMALL), ("wide", WIDE)):  # A sixteenth of the cluster, and a quarter.
        application = rig.application(path, path)
        for _ in range(10):
            rig.submit(application, signature)
    for _ in range(10):
        rig.place()
    assert Counter(entry.application.id for entry in rig.running.values()) == {"small": 8, "wide": 2}


def test_priority_comes_before_fairness():
    rig = Rig()
    busy, idle = rig.application("busy", "busy"), rig.application("idle", "idle")
    ordinary = rig.submit(idle)
    urgent = [rig.submit(busy, priority=1) for _ in range(3)]
    assert list(iter(rig.place, None)) == [*urgent, ordinary]


@pytest.fixture
def is_parked():
    """A hundred applications in one leaf, none of whose pods fit."""
    rig = Rig()
    for number in range(100):
        rig.submit(rig.application("leaf", f"app{number}", submitted_s=number))
    rig.blocked.add(SMALL)
    assert rig.place() is None
    rig.looks = 0
    return rig


def test_parked_pods_cost_nothing_and_delay_no_other_signature(is_parked):
    other = is_parked.submit(is_parked.application("leaf", "young", submitted_s=100), WIDE)
    assert (is_parked.place(), is_parked.place(), is_parked.looks) == (other, None, 1)


def test_room_for_one_pod_wakes_its_taker_and_one_more_batch_only(is_parked):
    oldest = min(is_parked.waiting)
    is_parked.unblock(SMALL)
    assert is_parked.place() == oldest
    is_parked.blocked.add(SMALL)
    assert (is_parked.place(), is_parked.looks) == (None, 2)


def test_the_next_batch_is_activated_when_the_active_one_is_deleted(is_parked):
    first, *others = sorted(is_parked.waiting)
    is_parked.unblock(SMALL)
    is_parked.withdraw(first)
    assert list(iter(is_parked.place, None)) == others


def test_a_parked_batch_that_becomes_urgent_overtakes_the_active_one(is_parked):
    youngest = is_parked.waiting[max(is_parked.waiting)].application
    is_parked.unblock(SMALL)
    urgent = is_parked.submit(youngest, priority=1)
    assert is_parked.place() == urgent
