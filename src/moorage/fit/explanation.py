"""The full verdict of the filters on one pod."""

from collections.abc import Sequence
from itertools import compress, islice

from moorage.fit.claims import all_filters
from moorage.fit.cluster import Cluster
from moorage.fit.diagnosis import Diagnosis
from moorage.fit.room import too_large
from moorage.fit.rule import BlockedError, Filter
from moorage.model.meta import Value
from moorage.model.pod import Pod
from moorage.model.refusal import Obstacle
from moorage.model.words import in_words

ADVICE_MAX = 4


class Miss(Value, frozen=True):
    node: str
    obstacles: tuple[str, ...]


class Verdict(Value, frozen=True):
    summary: str
    nodes: int
    feasible: tuple[str, ...] = ()
    obstacles: tuple[Obstacle, ...] = ()
    nearest_miss: Miss | None = None
    advice: tuple[str, ...] = ()  # Alternatives: any one is enough.


def judge(cluster: Cluster, pod: Pod, extra: Sequence[Filter] = ()) -> Verdict:
    """By the pod's own filters, and then the `extra` ones. The pod itself must not occupy a node."""
    table = cluster.table
    table.refresh()
    count = len(table.nodes)
    try:
        diagnosis = Diagnosis(table, pod, [*all_filters(cluster, pod), *extra])
    except BlockedError as blocked:
        return Verdict(f"{blocked}.", count)
    if not count:
        return Verdict("The cluster has no nodes.", count)
    if feasible := tuple(node.name for node in compress(table.nodes, diagnosis.feasible.tolist())):
        share = f"{len(feasible):,} of {count:,} nodes" if count > 1 else "the only node"
        return Verdict(f"It fits {share}.", count, feasible, diagnosis.obstacles)
    miss = Miss(*diagnosis.nearest_miss())
    nearest = f"The nearest miss, {miss.node}, is among those {in_words(miss.obstacles)}."
    summary = f"No node fits. {too_large(table, pod.request) or nearest}"
    return Verdict(summary, count, (), diagnosis.obstacles, miss, tuple(islice(diagnosis.advice(), ADVICE_MAX)))
