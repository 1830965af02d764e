"""Engines and objects that exist only so that a question can be answered."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager

from moorage.config.queues.reader import read_queues
from moorage.engine.commands import ReadQueues
from moorage.engine.engine import Budget, Engine
from moorage.engine.events import Listed, QueuesRead
from moorage.model.kinds import KINDS, NODE, POD, Kind
from moorage.model.meta import Object
from moorage.model.pod import Pod


def engine_of(objects: Mapping[Kind, list[Object]], pods: Iterable[Pod]) -> Engine:
    """One that has these objects, and those of the pods that hold a node. It never places any."""
    engine = Engine()
    listed: dict[Kind, list[Object]] = {**objects, POD: [pod for pod in pods if pod.node]}
    for kind in KINDS.values():
        engine.handle(Listed(kind, listed[kind], 0), 0)
    for command in engine.decide(0, Budget(placements=0, conditions=0, selector_cost=math.inf)):
        if isinstance(command, ReadQueues):
            engine.handle(QueuesRead(command, read_queues(command.text)), 0)
    return engine


@contextmanager
def supposing(engine: Engine, objects: Mapping[Kind, Sequence[Object]]) -> Iterator[None]:
    """Show the filters those claims, volumes, PodGroups and the like that the cluster lacks. Nothing may run meanwhile.

    Afterwards there is no trace of them, not even a wake-up.
    """
    followers, changes = {**engine.cluster.followers(), **engine.gangs.objects.followers()}, engine.cluster.changes
    added = [
        (followers[kind], each)
        for kind in followers
        for each in objects.get(kind, ())
        if kind is not NODE and not engine.knows(kind, each.key)
    ]
    unheard = changes.mute()
    try:
        for follow, each in added:
            follow(each.key, each)
        yield
    finally:
        for follow, each in added:
            follow(each.key, None)
        changes.unmute(unheard)
