"""How much one scrape shows."""

from collections.abc import Iterable

from moorage.model.resources import CPU, MEMORY, PODS, Tally
from moorage.queues.queue import Queue
from moorage.web.units import wire_name

QUEUES_MAX = 5000
RESOURCES_MAX = 20  # For each queue, and for the nodes.
RESOURCE_NAME_MAX = 317  # The longest that Kubernetes allows. A namespace's quota annotation can name anything.

_ALWAYS_SHOWN = (CPU, MEMORY, PODS)


def shown_queues(root: Queue, *, with_dynamic: bool) -> list[Queue]:
    """Those that the administrator wrote come first, and then the oldest under each parent."""
    queues = (queue for queue in root.walk() if with_dynamic or not queue.is_dynamic)
    return sorted(queues, key=lambda queue: queue.is_dynamic)[:QUEUES_MAX]


def shown_resources(names: Iterable[str], capacity: Tally) -> dict[str, str]:
    """By YuniKorn's name for each. No invented resource displaces one that a node offers."""
    others = {name for name in names if name.isascii() and len(name) <= RESOURCE_NAME_MAX} - set(_ALWAYS_SHOWN)
    ranked = (*_ALWAYS_SHOWN, *sorted(others, key=lambda name: (not capacity[name], name)))
    shown: dict[str, str] = {}
    for name in ranked[:RESOURCES_MAX]:
        shown.setdefault(wire_name(name), name)
    return shown
