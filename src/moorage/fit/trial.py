"""Asking "what if" with the real filters."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from moorage.fit.cluster import Cluster, Grant
from moorage.model.pod import Pod


class Trial:
    """The cluster, with some pods added and some taken away. Nothing else runs while one is open, so none sees it."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._moves: list[tuple[Pod, str, Sequence[Grant], int]] = []

    def add(self, pod: Pod, node: str, grants: Sequence[Grant] = ()) -> None:
        self._moves.append((pod, node, grants, 1))
        self._move(pod, node, grants, 1)

    def remove(self, pod: Pod, node: str, grants: Sequence[Grant] = ()) -> None:
        self._moves.append((pod, node, grants, -1))
        self._move(pod, node, grants, -1)

    def undo(self) -> None:
        while self._moves:
            pod, node, grants, sign = self._moves.pop()
            self._move(pod, node, grants, -sign)

    def _move(self, pod: Pod, node: str, grants: Sequence[Grant], sign: int) -> None:
        (self._cluster.occupy if sign > 0 else self._cluster.vacate)(pod, node)
        for grant in grants:
            self._cluster.hold(grant, sign)


@contextmanager
def trying(cluster: Cluster) -> Iterator[Trial]:
    """Afterwards there is no trace of the trial, not even a wake-up."""
    trial = Trial(cluster)
    with cluster.changes.muted():
        try:
            yield trial
        finally:
            trial.undo()
