"""The queues: those that the administrator wrote, and those that placement rules have made."""

from collections.abc import Callable, Sequence
from functools import reduce

from msgspec.structs import replace

from moorage.config.queues.properties import of_dynamic_queue
from moorage.config.queues.schema import ROOT, QueueSpec, Template
from moorage.model.namespace import Namespace, NamespaceQuota
from moorage.queues.priorities import NO_PRIORITY
from moorage.queues.queue import Queue

RECOVERY = "@recovery@"  # The leaf for running pods that no rule places.
_RECOVERY_PATH = f"{ROOT}.{RECOVERY}"


class QueueTree:
    def __init__(self) -> None:
        self.root = Queue(QueueSpec(ROOT, ROOT, is_parent=True))
        self.on_change: Callable[[Queue, QueueSpec | None, QueueSpec | None], None] = lambda _queue, _old, _new: None
        # Each queue as it was before any annotation, and the quota of each namespace.
        self._annotated: dict[Queue, tuple[QueueSpec, dict[str, NamespaceQuota]]] = {}
        self._is_configured = False

    def find(self, path: str) -> Queue | None:
        first, *names = path.lower().split(".")
        nearest, missing = self.nearest(names)
        return nearest if first == ROOT and not missing else None

    def nearest(self, names: Sequence[str]) -> tuple[Queue, Sequence[str]]:
        """The deepest queue that exists on a path from the root, and the names left over."""
        queue = self.root
        for depth, name in enumerate(names):
            if name not in queue.children:
                return queue, names[depth:]
            queue = queue.children[name]
        return queue, ()

    def grow(self, names: Sequence[str]) -> Queue:
        """The leaf at this path from the root, made if need be."""
        leaf = self.imagine(names, None)
        for queue in reversed(leaf.lineage):
            if queue.parent is not None and queue.spec.name not in queue.parent.children:
                queue.parent.children[queue.spec.name] = queue
                self.on_change(queue, None, queue.spec)
        return leaf

    def imagine(self, names: Sequence[str], namespace: Namespace | None) -> Queue:
        """The leaf at this path, or else a detached copy of the one that would be made there."""
        queue, missing = self.nearest(names)
        for depth, name in enumerate(missing, 1):
            queue = Queue(_dynamic_spec(queue, name, is_parent=depth < len(missing)), queue, is_dynamic=True)
        if missing and namespace is not None:
            queue.adopt(_with_quota(queue.spec, namespace.quota))
        return queue

    def at(self, path: str) -> Queue:
        """Likewise, for a full path that a record names."""
        return self.imagine(path.split(".")[1:], None)

    def configure(self, root: QueueSpec) -> None:
        before = {queue: queue.spec for queue in self.root.walk() if self._is_configured}
        self._adopt(self.root, root)
        self._is_configured = True
        for queue in self.root.walk():
            queue.pass_up(NO_PRIORITY, NO_PRIORITY)
            if queue.spec is not before.get(queue):
                self.on_change(queue, before.get(queue), queue.spec)

    def annotate(self, queue: Queue, namespace: str, quota: NamespaceQuota) -> bool:
        """Apply a namespace's quota to the dynamic leaf that it uses. Returns whether that changed the queue.

        Where namespaces share a leaf, the last to annotate it wins, and each can take back only its own quota.
        """
        if not queue.is_dynamic or queue.path == _RECOVERY_PATH:
            return False
        plain, quotas = self._annotated.setdefault(queue, (queue.spec, {}))
        quotas.pop(namespace, None)
        if quota:
            quotas[namespace] = quota
        spec = reduce(_with_quota, quotas.values(), plain)
        if changed := spec != (before := queue.spec):
            queue.adopt(spec)
            self.on_change(queue, before, spec)
        return changed

    def prune(self, queue: Queue) -> None:
        """Remove a dynamic or draining queue if nothing is in it, and then its parents likewise."""
        for each in queue.lineage:
            if each.parent is None or each.applications or each.children or not (each.is_dynamic or each.is_draining):
                return
            if each.parent.children.get(each.spec.name) is each:
                del each.parent.children[each.spec.name]
                self._annotated.pop(each, None)
                self.on_change(each, each.spec, None)

    def _adopt(self, queue: Queue, spec: QueueSpec) -> None:
        queue.adopt(spec)
        queue.is_dynamic = queue.is_draining = False
        self._annotated.pop(queue, None)
        written = {child.name: child for child in spec.children}
        for name, child in written.items():
            self._adopt(queue.children.get(name) or queue.children.setdefault(name, Queue(child, queue)), child)
        for name in queue.children.keys() - written.keys():
            self._keep(queue.children[name], queue)

    def _keep(self, queue: Queue, parent: Queue) -> None:
        """Update a queue that the configuration does not name."""
        queue.is_draining = not queue.is_dynamic or parent.is_draining or parent.is_leaf
        queue.adopt(_following(queue.spec, parent) if queue.is_dynamic else queue.spec)
        if annotated := self._annotated.get(queue):
            self._annotated[queue] = _following(annotated[0], parent), annotated[1]
        for child in queue.children.values():
            self._keep(child, queue)


def _with_quota(spec: QueueSpec, quota: NamespaceQuota) -> QueueSpec:
    spec = replace(spec, max_applications=quota.max_applications or spec.max_applications)
    if quota.maximum or quota.guaranteed:  # The template's guarantee could be above the new maximum, so it goes too.
        return replace(spec, maximum=quota.maximum or spec.maximum, guaranteed=quota.guaranteed)
    return spec


def _dynamic_spec(parent: Queue, name: str, *, is_parent: bool) -> QueueSpec:
    spec = QueueSpec(name, f"{parent.path}.{name}", is_parent)
    template = _template_of(spec, parent)
    spec = replace(
        spec,
        guaranteed=template.guaranteed,
        maximum=template.maximum,
        max_applications=template.max_applications,
        properties=template.properties,
    )
    return _following(spec, parent)


def _following(spec: QueueSpec, parent: Queue) -> QueueSpec:
    """What a dynamic queue takes from its parent at every reload."""
    properties = of_dynamic_queue(spec.properties, parent.spec.properties, _template_of(spec, parent).properties)
    if properties == spec.properties and not spec.is_parent:
        return spec
    return replace(spec, properties=properties, template=parent.spec.template if spec.is_parent else None)


def _template_of(spec: QueueSpec, parent: Queue) -> Template:
    return (not spec.is_parent and spec.path != _RECOVERY_PATH and parent.spec.template) or Template()
