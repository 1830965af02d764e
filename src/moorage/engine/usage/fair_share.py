"""Usage that fades with a half-life, for the queues and users that are ordered by it."""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from moorage.config.queues.schema import QueueSpec
from moorage.engine.core.account import Account
from moorage.engine.usage.days import Used
from moorage.engine.usage.record import DecayedRow, FairSharePart
from moorage.model.resources import PODS, Tally
from moorage.queues.queue import Queue
from moorage.queues.tree import QueueTree

NOBODY = ""  # Stands for the user in a whole queue's entry.
FORGOTTEN_BELOW_POD_S = 0.001


@dataclass(slots=True, eq=False)
class Decayed:
    half_life_s: float = math.inf
    at_s: int = 0
    amounts: dict[str, float] = field(default_factory=dict)  # As of `at_s`.

    def add(self, used: Used, from_s: int, to_s: int) -> None:
        if to_s > self.at_s:
            self.amounts, self.at_s = self.at(to_s), to_s
        span = math.log(2) * max(to_s - from_s, 1) / self.half_life_s
        left = -math.expm1(-span) / span * 2 ** ((to_s - self.at_s) / self.half_life_s)
        for name, amount in used.items():
            self.amounts[name] = self.amounts.get(name, 0) + amount * left

    def at(self, now_s: float) -> dict[str, float]:
        left = 2 ** (min(self.at_s - now_s, 0) / self.half_life_s)
        return {name: amount * left for name, amount in self.amounts.items()}

    def dominant(self, capacity: Tally) -> tuple[float, str]:
        """The resource of which it has used the largest part of the cluster, with that part times seconds."""
        parts = ((amount / whole, name) for name, amount in self.amounts.items() if (whole := capacity[name]))
        return max(parts, default=(0, ""))

    def rank(self, capacity: Tally, weight: float) -> float:
        """See `Queue.past_usage`. The heaps store it, so it must not change merely because time passes."""
        used = self.dominant(capacity)[0] / weight
        return math.log2(used) + self.at_s / self.half_life_s if used > 0 else -math.inf


class FairShare:
    def __init__(self, tree: QueueTree) -> None:
        self.entries = defaultdict[str, dict[str, Decayed]](dict)  # By queue, and then by user.
        self.changed = defaultdict[str, dict[str, None]](dict)  # Likewise. Whoever ranks them clears this.
        self.queues: frozenset[str] = frozenset()  # Those that are configured with a half-life.
        self._tree = tree
        self._paths: dict[str, list[tuple[str, bool, float]]] = {}

    def configure(self, root: QueueSpec) -> frozenset[str]:
        """Returns the queues that had a half-life before."""
        before, self._paths = self.queues, {}
        self.queues = frozenset(path for path, properties in root.all_properties() if properties.half_life_s)
        if not self.queues:
            self.entries.clear()
            self.changed.clear()
            for queue in self._tree.root.walk() if before else ():
                queue.past_usage, queue.past_usage_of = -math.inf, {}
        for path, users in self.entries.items():
            self.changed[path] |= dict.fromkeys(users)
        return before

    def charge(
        self, account: Account, used: Used, from_s: int, to_s: int, counted: frozenset[str] = frozenset()
    ) -> None:
        """Nothing is added below the queues in `counted`, which have this usage already."""
        for path, is_by_user, half_life_s in self._charged_with(account.queue):
            if not (counted and self._configured(path if is_by_user else path.rpartition(".")[0]) in counted):
                user = account.user if is_by_user else NOBODY
                if (entry := self.entries[path].get(user)) is None:
                    entry = self.entries[path][user] = Decayed()
                entry.half_life_s, self.changed[path][user] = half_life_s, None
                entry.add(used, from_s, to_s)

    def of(self, queue: Queue, user: str = NOBODY) -> Decayed:
        """For a queue whose parent has a half-life, or for a user of a leaf that has one."""
        entry = self.entries.get(queue.path, {}).get(user) or Decayed()
        entry.half_life_s = (queue if user else queue.parent or queue).spec.properties.half_life_s or math.inf
        return entry

    def restore(self, stored: FairSharePart) -> None:
        self.queues = frozenset(stored.queues)
        for path, user, at_s, amounts in stored.rows:
            self.entries[path][user] = Decayed(math.inf, at_s, amounts)
            self.changed[path][user] = None

    def rows_of(self, path: str, now_s: float) -> Iterator[DecayedRow]:
        """Those that have faded away are forgotten. Usage may be charged while they are being read."""
        queue, users = self._tree.at(path), self.entries.get(path, {})
        for user in list(users):
            entry = self.of(queue, user)
            if entry.half_life_s == math.inf or entry.at(now_s).get(PODS, 0) < FORGOTTEN_BELOW_POD_S:
                users.pop(user, None)
                self.changed[path][user] = None
            else:
                yield path, user, entry.at_s, _rounded(entry.amounts)
        if not self.entries.get(path):
            self.entries.pop(path, None)
            self._paths.pop(path, None)

    def _charged_with(self, leaf: str) -> list[tuple[str, bool, float]]:
        """Each with whether it is its user's entry that is meant, and with the half-life."""
        if (found := self._paths.get(leaf)) is None:
            queue = self._tree.at(leaf)
            above = (
                (each.path, False, each.parent.spec.properties.half_life_s) for each in queue.lineage if each.parent
            )
            candidates = (leaf, True, queue.spec.properties.half_life_s), *above
            found = self._paths[leaf] = [each for each in candidates if each[2]]
        return found

    def _configured(self, path: str) -> str:
        """The queue itself, or for a dynamic one the ancestor that it has its half-life from."""
        while path and path not in self.queues:
            path = path.rpartition(".")[0]
        return path


def _rounded(amounts: dict[str, float]) -> dict[str, float]:
    """Six digits pack into half the room of sixteen."""
    return {name: float(f"{amount:.6g}") for name, amount in amounts.items()}
