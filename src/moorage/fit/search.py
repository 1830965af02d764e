"""Finding the best node for a pod, or saying why there is none."""

from collections import Counter
from collections.abc import Collection, Sequence

import numpy as np
from msgspec import Struct

from moorage.fit.cluster import Cluster
from moorage.fit.rule import ALL, Check, Topic
from moorage.fit.table import NodeTable, Scores
from moorage.model.pod import Pod
from moorage.model.refusal import Obstacle, Reason, Refusal

_SUSPECT, _SET_ASIDE = 1e-30, 1e-60  # Each is below the score of even the most overbooked node before it.


class Choice(Struct, frozen=True):
    node: str


class NoChoice(Struct, frozen=True):
    refusal: Refusal
    wakes_on: tuple[Topic, ...] = ()


def choose(cluster: Cluster, pod: Pod, set_aside: Collection[str] = ()) -> Choice | NoChoice:
    """The emptiest node that passes every check. Suspect nodes come later, and those set aside last, in order."""
    if pod.constraints.unsupported:
        return unsupported(*pod.constraints.unsupported)
    checks, table = cluster.checks(pod), cluster.table
    if not table.nodes:
        return NoChoice(Refusal(Reason.UNSCHEDULABLE, "The cluster has no nodes"))

    # The best node of all usually fits, and testing one row is ten times cheaper than a scan.
    row = int(table.scores.argmax())
    if not set_aside and not cluster.suspects.by_node and _passes(checks, row):
        return Choice(table.nodes[row].name)

    feasible = table.everywhere()
    for check in checks:
        feasible &= check.passes(ALL)
    row = int((_demoted(cluster, set_aside) * feasible).argmax())
    return Choice(table.nodes[row].name) if feasible[row] else _account_for(table, checks)


def unsupported(*rules: str) -> NoChoice:
    return NoChoice(Refusal(Reason.SKIPPED, f"Moorage cannot schedule a pod that uses {' and '.join(rules)}"))


def objection(cluster: Cluster, pod: Pod, node: str) -> str | None:
    """Why a pod that holds a node would not be given it now."""
    if cluster.node(node) is None:
        return "the node is gone"
    cluster.vacate(pod, node)
    checks, row = cluster.checks(pod), cluster.table.hosts[node].row
    failed = next((check for check in checks if not check.passes(row)), None)
    cluster.occupy(pod, node)
    return f"the node is now one {failed.obstacle}" if failed else None


def _passes(checks: Sequence[Check], row: int) -> bool:
    for check in checks:  # noqa: SIM110  # Twice as fast as `all` over a generator, on the hottest path.
        if not check.passes(row):
            return False
    return True


def _demoted(cluster: Cluster, set_aside: Collection[str]) -> Scores:
    scores = cluster.table.scores.copy()
    if cluster.suspects.by_node:
        scores[cluster.suspects.column > 0] *= _SUSPECT
    for place, name in enumerate(set_aside, 1):
        if (row := cluster.table.row_of(name)) is not None:
            scores[row] = _SET_ASIDE / place
    return scores


def _account_for(table: NodeTable, checks: Sequence[Check]) -> NoChoice:
    left, count = table.everywhere(), len(table.nodes)
    removed: Counter[str] = Counter()
    topics: list[Topic] = []
    for check in checks:
        left &= check.passes(ALL)
        if lost := count - int(np.count_nonzero(left)):
            removed[check.obstacle] += lost
            topics += check.wakes_on
            count -= lost
    obstacles = tuple(Obstacle(rule, nodes) for rule, nodes in removed.items())
    return NoChoice(Refusal(Reason.UNSCHEDULABLE, f"0/{len(table.nodes)} nodes fit", obstacles), tuple(topics))
