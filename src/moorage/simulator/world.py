"""The production engine, joined to a model API server on virtual time."""

from typing import cast

import msgspec

from moorage.config.queues.reader import read_queues
from moorage.engine.commands import Announce, ListEnded, Log, ReadQueues, Request, Task
from moorage.engine.engine import Budget, Engine
from moorage.engine.events import Changed, Deleted, EndedListed, Event, GroupsResolved, Listed, QueuesRead
from moorage.model.ended_pod import ended_after
from moorage.model.kinds import KINDS, POD
from moorage.model.pod import Pod
from moorage.simulator.api_server import ApiServer
from moorage.simulator.timeline import Timeline

LATENCY_S = 0.005


def answer_to(task: Task, server: ApiServer) -> Event:
    """There is no directory here, so every user is in a group of their own name."""
    if isinstance(task, ReadQueues):
        return QueuesRead(task, read_queues(task.text))
    if isinstance(task, ListEnded):
        finished = (each.manifest for each in server.objects[POD].values() if cast("Pod", each.view).finished)
        return EndedListed([pod for each in finished if (pod := ended_after(msgspec.json.encode(each), task.since_s))])
    return GroupsResolved(task, (task.user,))


class Scheduler:
    """One scheduler process, with a network that never fails."""

    def __init__(self, server: ApiServer, timeline: Timeline, engine: Engine | None = None) -> None:
        self.engine = engine or Engine()
        self.budget = Budget()
        self.server, self.timeline = server, timeline

    def start(self) -> None:
        for kind in KINDS.values():
            self.receive(Listed(kind, self.server.views(kind), self.timeline.now_s))

    def watch(self, event: Changed | Deleted) -> None:
        self.timeline.after(LATENCY_S, lambda: self.receive(event))

    def send(self, request: Request) -> None:
        self.timeline.after(LATENCY_S, lambda: self.receive(self.server.serve(request)))

    def run_task(self, task: Task) -> None:
        answer = answer_to(task, self.server)
        self.timeline.after(LATENCY_S, lambda: self.receive(answer))

    def report(self, command: Announce | Log) -> None:
        """Events and log lines go nowhere."""

    def receive(self, event: Event) -> None:
        self.engine.handle(event, self.timeline.now_s)

    def decide(self) -> None:
        for command in self.engine.decide(self.timeline.now_s, self.budget):
            if isinstance(command, (Announce, Log)):
                self.report(command)
            elif isinstance(command, Task):
                self.run_task(command)
            else:
                self.send(command)


class World:
    def __init__(self) -> None:
        self.timeline = Timeline()
        self.server = ApiServer(self.timeline)
        self.scheduler: Scheduler | None = None

    def start(self, scheduler: Scheduler) -> None:
        """Run this scheduler. Any earlier one is killed, though what it had sent can still arrive."""
        self.stop()
        self.scheduler = scheduler
        self.server.watchers.append(scheduler.watch)
        scheduler.start()

    def stop(self) -> None:
        if self.scheduler is not None:
            self.server.watchers.remove(self.scheduler.watch)
            self.scheduler = None

    def run(self, seconds: float) -> None:
        end_s = self.timeline.now_s + seconds
        while self.step(end_s):
            pass
        self.timeline.now_s = end_s

    def step(self, end_s: float) -> bool:
        """Do the next thing, if it is due by `end_s`. What arrives together is all taken in before a decision."""
        timeline, scheduler = self.timeline, self.scheduler
        if scheduler is not None:
            decision_s = max(scheduler.engine.next_decision_s(scheduler.budget), timeline.now_s)
            if decision_s <= end_s and decision_s < timeline.next_s:
                timeline.now_s = decision_s
                scheduler.decide()
                return True
        if timeline.next_s > end_s:
            return False
        timeline.run_next()
        return True
