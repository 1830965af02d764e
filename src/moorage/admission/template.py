"""A pod, or the template of one, as the webhook reads and patches it."""

from typing import Self

import msgspec
from msgspec import Raw

from moorage.admission.review import Operation
from moorage.model.meta import Labels, Wire
from moorage.queues.identity import USER_INFO


class _Metadata(Wire, frozen=True):
    labels: Labels | None = None
    annotations: Labels | None = None


class _Spec(Wire, frozen=True):
    scheduler_name: str = ""
    priority_class_name: str = ""


class Template(Wire, frozen=True):
    metadata: _Metadata | None = None
    spec: _Spec = _Spec()

    @classmethod
    def read(cls, document: Raw) -> Self:
        return msgspec.json.decode(document, type=cls)

    @property
    def labels(self) -> Labels:
        return (self.metadata and self.metadata.labels) or {}

    @property
    def annotations(self) -> Labels:
        return (self.metadata and self.metadata.annotations) or {}

    @property
    def user_info(self) -> str:
        return self.annotations.get(USER_INFO, "")

    def patch(self, labels: Labels, annotations: Labels, at: str = "") -> list[Operation]:
        """What sets these keys, and leaves the others. `at` is where the template lies in its object."""
        patch: list[Operation] = []
        for name, present, wanted in (("labels", self.labels, labels), ("annotations", self.annotations, annotations)):
            path = f"{at}/metadata/{name}"
            if present:
                changed = {key: text for key, text in wanted.items() if present.get(key) != text}
                patch += (add(f"{path}/{key.replace('/', '~1')}", text) for key, text in changed.items())
            elif wanted:
                patch.append(add(path, wanted))
        return [add(f"{at}/metadata", {}), *patch] if patch and self.metadata is None else patch


def add(path: str, value: object) -> Operation:
    return {"op": "add", "path": path, "value": value}
