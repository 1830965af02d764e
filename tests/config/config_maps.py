"""The two ConfigMaps, decoded from the JSON that the API server would send."""

import gzip
from itertools import count

from moorage.model.kinds import CONFIG_MAP
from tests.manifests import config_map

TIMEOUT = "service.volumeBindTimeout"

_versions = count(1)


def defaults(data=None, binary=None):
    return _decoded("yunikorn-defaults", data, binary)


def configs(data=None, binary=None):
    return _decoded("yunikorn-configs", data, binary)


def packed(text):
    return gzip.compress(text.encode(), compresslevel=1)


def _decoded(name, data, binary):
    manifest = config_map(name, data or {}) | {"binaryData": binary or {}}
    manifest["metadata"]["resourceVersion"] = str(next(_versions))
    return CONFIG_MAP.convert(manifest)
