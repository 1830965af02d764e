"""Which nodes have failed which pods, so that the next attempt goes elsewhere."""

from moorage.engine.core.clock import Clock, back_off
from moorage.fit.node_counts import NodeCounts

BACKOFF_FIRST_S, BACKOFF_LONGEST_S = 0.25, 10
SET_ASIDE_MAX = 1000  # For each pod.
SUSPECT_AFTER_PODS = 3
SUSPECT_FOR_S = 60


class BindFailures:
    """A failure changes only the order in which nodes are tried. It never bars one, so it cannot strand a pod."""

    def __init__(self, suspects: NodeCounts, clock: Clock) -> None:
        self._suspects, self._clock = suspects, clock
        self.by_pod: dict[str, dict[str, int]] = {}  # Failures on each node, with the latest node last.
        self._by_node: dict[str, set[str]] = {}  # The pods failed since its last success.

    def failed(self, uid: str, node: str, *, blame_node: bool) -> float:
        """Note a failure, and return how long the pod should back off."""
        failures = self.by_pod.setdefault(uid, {})
        failures[node] = failures.pop(node, 0) + 1
        if len(failures) > SET_ASIDE_MAX:
            del failures[next(iter(failures))]
        if blame_node:
            self._blame(node, uid)
        # Another node deserves a prompt try, unless so many have failed that the fault is probably not theirs.
        return back_off(failures[node] + len(failures) // 4, BACKOFF_FIRST_S, BACKOFF_LONGEST_S)

    def count(self, uid: str) -> int:
        return sum(self.by_pod.get(uid, {}).values())

    def forget(self, uid: str) -> None:
        self.by_pod.pop(uid, None)

    def clear(self, node: str) -> None:
        if self._by_node.pop(node, None) is not None:
            self._clock.cancel((BindFailures, node))
            self._suspects.add(node, -self._suspects.by_node[node])

    def _blame(self, node: str, uid: str) -> None:
        pods = self._by_node.setdefault(node, set())
        if len(pods) < SUSPECT_AFTER_PODS:
            pods.add(uid)
            self._suspects.add(node, int(len(pods) == SUSPECT_AFTER_PODS))
        self._clock.after(SUSPECT_FOR_S, (BindFailures, node), lambda: self.clear(node))
