"""The two ConfigMaps, decoded from the JSON that the API server would send."""

import gzip

from moorage.model.kinds import CONFIG_MAP
from tests.manifests import config_map

TIMEOUT = "service.volumeBindTimeout"


def defaults(data=None, binary=None):
    return _decoded("yunikorn-defaults", data, binary)


def configs(data=None, binary=None):
    return _decoded("yunikorn-configs", data, binary)


def packed(text):
    return gzip.compress(text.encode(), compresslevel=1)


def _decoded(name, data, binary):
    return CONFIG_MAP.convert(config_map(name, data or {}) | {"binaryData": binary or {}})
