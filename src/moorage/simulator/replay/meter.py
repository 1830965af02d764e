"""How much of each resource the bound pods and the allocated claims hold, over time."""

from typing import cast

from moorage.engine.events import Changed, Deleted
from moorage.model.kinds import POD
from moorage.model.pod import Pod
from moorage.model.resources import Resources, Tally, as_number
from moorage.simulator.replay.outcome import Use
from moorage.simulator.timeline import Timeline


class Meter:
    def __init__(self, timeline: Timeline) -> None:
        self._timeline, self._start_s = timeline, int(timeline.now_s)
        self._held: dict[str, Resources] = {}  # By UID.
        self._total = Tally()
        self._second = self._start_s  # Of the last change. Only a second's last total is kept.
        self._use: dict[str, Use] = {}

    def watch(self, event: Changed | Deleted) -> None:
        if event.kind is not POD or not (pod := cast("Pod", event.subject)).node:
            return
        self.hold(pod.uid, pod.request if not pod.finished and type(event) is Changed else None)

    def hold(self, uid: str, amounts: Resources | None) -> None:
        """None once the object holds nothing."""
        if (amounts is not None) == (uid in self._held):
            return
        if (second := int(self._timeline.now_s)) != self._second:
            self._take_reading()
            self._second = second
        if amounts is not None:
            self._held[uid] = amounts
            self._total.add(amounts)
        else:
            self._total.add(self._held.pop(uid), -1)

    def use(self) -> dict[str, Use]:
        self._take_reading()
        return dict(sorted(self._use.items()))

    def _take_reading(self) -> None:
        for resource in self._total.named().keys() - self._use.keys():
            self._use[resource] = Use([], []) if self._second == self._start_s else Use([0], [0])
        for resource, (times_s, amounts) in self._use.items():
            amount = as_number(self._total[resource])
            if not amounts or amounts[-1] != amount:
                times_s.append(self._second - self._start_s)
                amounts.append(amount)
