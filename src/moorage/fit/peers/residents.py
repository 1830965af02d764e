"""The pods that occupy nodes, kept so that a selector seen for the first time can find its members."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from moorage.model.counts import Groups
from moorage.model.pod import Pod
from moorage.model.selectors import Requirement

INDEXED_KEYS_MAX = 32  # For each namespace.


@dataclass(slots=True)
class Residents:
    """A namespace's pods on nodes. A label is indexed only once a selector has asked for it."""

    pods: dict[str, tuple[Pod, str]] = field(default_factory=dict)  # By UID, each with its node.
    _by_label: dict[str, Groups[str, str]] = field(default_factory=dict)  # Key, value, UIDs.

    def count(self, pod: Pod, node: str, sign: int) -> None:
        if sign > 0:
            self.pods[pod.uid] = pod, node
        else:
            del self.pods[pod.uid]
        for key, index in self._by_label.items() if self._by_label else ():
            if key in pod.labels:
                index.add(pod.labels[key], pod.uid, sign)

    def shortlist(self, lists: list[Requirement]) -> Iterable[tuple[Pod, str]]:
        """A superset of the pods that meet these `In` requirements."""
        if not lists:
            return self.pods.values()
        uids = min((self._having(requirement) for requirement in lists), key=len)
        return [self.pods[uid] for uid in uids]

    def _having(self, requirement: Requirement) -> list[str]:
        key = requirement.key
        if key not in self._by_label:
            if len(self._by_label) == INDEXED_KEYS_MAX:
                del self._by_label[next(iter(self._by_label))]
            index = self._by_label[key] = Groups()
            for uid, (pod, _) in self.pods.items():
                if key in pod.labels:
                    index.add(pod.labels[key], uid, 1)
        return [uid for value in dict.fromkeys(requirement.values) for uid in self._by_label[key][value]]
