"""Namespaces."""

from moorage.model.meta import Labels, Metadata, Object, Wire


class Namespace(Object, frozen=True):
    labels: Labels


class NamespaceJson(Wire, frozen=True):
    metadata: Metadata

    def view(self) -> Namespace:
        return Namespace(*self.metadata.identity, self.metadata.labels)
