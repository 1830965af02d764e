"""ConfigMaps, which carry the scheduler's settings."""

from moorage.model.meta import Metadata, Object, Wire


class ConfigMap(Object, frozen=True):
    data: dict[str, str] = {}
    binary_data: dict[str, bytes] = {}


class ConfigMapJson(Wire, frozen=True):
    metadata: Metadata
    data: dict[str, str] = {}
    binary_data: dict[str, bytes] = {}

    def view(self) -> ConfigMap:
        return ConfigMap(*self.metadata.identity, self.data, self.binary_data)
