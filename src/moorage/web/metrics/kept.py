"""The room that stands idle for waiting jobs."""

from collections import Counter, defaultdict

from moorage.engine.view import View
from moorage.queues.queue import Queue
from moorage.web.metrics.bounds import shown_queues, shown_resources
from moorage.web.metrics.exposition import Family, Text, label

_KEPT = Family("moorage_kept_resource", "gauge", "Room that stands idle for the waiting jobs of a queue.")
_COST = Family("moorage_kept_resource_seconds_total", "counter", "Room that has stood idle for jobs, times seconds.")


def text(view: View, now_s: float, *, with_dynamic: bool) -> Text:
    """A queue that is not shown is counted under its nearest ancestor that is, so the series add up to the whole."""
    resources, rooms = shown_resources(view.capacity.named(), view.capacity), view.kept_room()
    resources.pop("pods")
    shown = set(shown_queues(view.root_queue, with_dynamic=with_dynamic)) if rooms else set()
    by_queue = defaultdict[Queue, Counter[str]](Counter, {view.root_queue: Counter()})
    for room in rooms:
        by_queue[next((each for each in room.job.first.leaf.lineage if each in shown), view.root_queue)].update(
            room.idle
        )
    yield _KEPT.header
    for queue, idle in by_queue.items():
        yield _KEPT.series("resource", {key: idle[name] for key, name in resources.items()}, label("queue", queue.path))
    spent = view.kept_resource_seconds(now_s)
    yield _COST.by("resource", {key: int(spent.get(name, 0)) for key, name in resources.items()})
