"""An index of pod selectors, which spares a pod the test against those that could not select it."""

from collections.abc import Hashable
from typing import Generic, TypeVar

from moorage.model.counts import Groups
from moorage.model.peers import PodSelector
from moorage.model.pod import Pod

_Anchor = tuple[str, str] | str | None  # What all of a set's pods have: a label, a label's key, or nothing known.
_UNANCHORED: list[_Anchor] = [None]

_Item = TypeVar("_Item", bound=Hashable)


class Anchors(Generic[_Item]):
    """Each item stands for a set of pods. It is filed under their namespace, and under its least crowded anchor."""

    def __init__(self) -> None:
        self._filed: dict[str | None, Groups[_Anchor, _Item]] = {}  # Those of several namespaces are under None.
        self._places: dict[_Item, tuple[str | None, list[_Anchor]]] = {}

    def add(self, item: _Item, pods: PodSelector) -> None:
        first = pods.clauses[0]
        scope = first.namespaces[0] if len(first.namespaces) == 1 and first.namespace_selector is None else None
        filed = self._filed.setdefault(scope, Groups())
        requirements = [each for clause in pods.clauses for each in clause.labels]
        choices: list[list[_Anchor]] = [
            [(each.key, value) for value in dict.fromkeys(each.values)]
            for each in requirements
            if each.operator == "In" and each.values
        ] or [[each.key] for each in requirements if each.operator == "Exists"]
        anchors = min(choices, key=lambda choice: sum(len(filed[each]) for each in choice), default=_UNANCHORED)
        self._places[item] = scope, anchors
        for anchor in anchors:
            filed.add(anchor, item, 1)

    def remove(self, item: _Item) -> None:
        scope, anchors = self._places.pop(item)
        for anchor in anchors:
            self._filed[scope].add(anchor, item, -1)
        if not self._filed[scope]:
            del self._filed[scope]

    def near(self, pod: Pod) -> list[_Item]:
        """Each item whose set has the pod, once, and some others."""
        items: list[_Item] = []
        for scope in (pod.namespace, None):
            if scope in self._filed:
                filed = self._filed[scope]
                for anchor in (*pod.labels.items(), *pod.labels, None):
                    if anchor in filed:
                        items += filed[anchor]
        return items
