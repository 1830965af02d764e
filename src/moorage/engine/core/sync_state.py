"""Whether the engine sees the cluster well enough to act."""

from moorage.model.kinds import KINDS, NODE, POD, Kind


class SyncState:
    def __init__(self) -> None:
        self.unlisted = set(KINDS.values())
        self._lost: set[Kind] = set()

    def __bool__(self) -> bool:
        return not self.unlisted and not self._lost

    @property
    def unseen(self) -> list[str]:
        return sorted(kind.plural for kind in self.unlisted | self._lost)

    def listed(self, kind: Kind) -> None:
        self.unlisted.discard(kind)
        self.regained(kind)

    def lost(self, kind: Kind) -> None:
        # Stale pods or nodes could overfill a node. The other kinds change slowly, or are guarded by their versions.
        if kind in (POD, NODE):
            self._lost.add(kind)

    def regained(self, kind: Kind) -> None:
        self._lost.discard(kind)
