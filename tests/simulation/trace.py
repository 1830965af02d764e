"""Replay one seed, and print what happens in it: python -m tests.simulation.trace SEED [STORY]"""

import sys
from functools import partial

from moorage.engine.commands import Log, SetCondition
from moorage.engine.events import Deleted
from moorage.model.kinds import CONFIG_MAP, NODE, POD
from moorage.simulator.timeline import EPOCH_S
from tests.simulation.stories import STORIES


class _Echo(list):
    def __init__(self, say):
        super().__init__()
        self._say = say

    def append(self, command):
        super().append(command)
        if isinstance(command, Log):
            self._say("  log", command.message, command.fields)
        else:
            subject = getattr(command, "pod", None) or command.subject
            more = command.condition.message if isinstance(command, SetCondition) else getattr(command, "node", "")
            self._say("  send", type(command).__name__, subject.key, more)


def _describe(kind, subject):
    if kind is POD:
        flags = [name for name in ("deleting", "finished", "failed", "gated") if getattr(subject, name)]
        return subject.uid, subject.node or "-", subject.request.named(), subject.annotations.queue, *flags
    if kind is NODE:
        return subject.allocatable.named(), subject.labels, subject.taints, "cordoned" * subject.cordoned
    return (subject,) if kind is CONFIG_MAP or kind.custom else ()


def _notice(say, event):
    say(
        "gone" if isinstance(event, Deleted) else "now",
        event.kind,
        event.subject.key,
        *_describe(event.kind, event.subject),
    )


def main(seed, name="faults"):
    def say(*words):
        print(f"{simulation.timeline.now_s - EPOCH_S:8.3f}", *words)

    story = STORIES[name](int(seed))
    simulation = story.simulation
    simulation.requests, simulation.logs = _Echo(say), _Echo(say)
    for stored in simulation.server.objects[CONFIG_MAP].values():
        say(stored.view)
    simulation.server.watchers.append(partial(_notice, say))
    try:
        story.play()
    finally:
        for info in simulation.engine.pods.values() if simulation.scheduler else ():
            queue = info.application and info.application.queue.path
            say("end", info, queue, info.pod.request.named(), "leaving" * info.leaving, info.pod.condition)


if __name__ == "__main__":
    main(*sys.argv[1:])
