"""Which pods a user is asking about."""

from collections.abc import Iterable

from moorage.model.pod import Pod


class Question:
    """Pods by `name` or `namespace/name`, or with no names all that wait. Without a namespace, any will do."""

    def __init__(self, names: Iterable[str], namespace: str) -> None:
        self._namespace = namespace
        self._wanted = {text: self._parse(text) for text in names}
        self._keys = set(self._wanted.values())
        self._names = {name for _, name in self._keys}

    def is_about(self, pod: Pod) -> bool:
        if self._names:
            return pod.name in self._names and not self._keys.isdisjoint(_spellings(pod))
        return not (pod.node or pod.finished or pod.deleting) and self._namespace in ("", pod.namespace)

    def unanswered_by(self, pods: Iterable[Pod]) -> list[str]:
        found = {spelling for pod in pods for spelling in _spellings(pod)}
        return ["/".join(filter(None, key)) for key in self._wanted.values() if key not in found]

    def _parse(self, text: str) -> tuple[str, str]:
        namespace, _, name = text.rpartition("/")
        return namespace or self._namespace, name


def _spellings(pod: Pod) -> tuple[tuple[str, str], ...]:
    return (pod.namespace, pod.name), ("", pod.name)
