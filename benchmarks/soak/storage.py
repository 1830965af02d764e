"""Stands in for two provisioners: one keeps a pool of local disks, and one makes zonal volumes on demand."""

from itertools import count

from benchmarks.soak.load import delete
from benchmarks.soak.stage import LASTING_NODES, zone_of
from moorage.model.volumes import SELECTED_NODE
from tests.manifests import ZONE, local_volume, node_selector, volume

CLAIM, VOLUME = "PersistentVolumeClaim", "PersistentVolume"
LOCAL_DISKS = 6
GIVES_UP = 0.1  # The share of requests that are sent back for another node.


class Provisioner:
    def __init__(self, api, chance):
        self._api, self._chance = api, chance
        self._numbers = count()

    def step(self):
        volumes = []
        for each in self._api.items(VOLUME):
            if each["status"]["phase"] in {"Released", "Failed"}:
                delete(self._api, VOLUME, each["metadata"]["name"])
            else:
                volumes.append(each)
        for _ in range(LOCAL_DISKS - sum(each["spec"]["storageClassName"] == "local" for each in volumes)):
            self._api.create(local_volume(f"disk-{next(self._numbers)}", self._chance.choice(LASTING_NODES)))
        served = {each["metadata"]["name"] for each in volumes}
        for claim in self._api.items(CLAIM):
            metadata = claim["metadata"]
            if SELECTED_NODE in metadata.get("annotations", {}) and metadata["name"] not in served:
                self._serve(metadata)

    def _serve(self, metadata):
        name = metadata["name"]
        if self._chance.random() < GIVES_UP:
            self._api.patch(CLAIM, name, {"metadata": {"annotations": {SELECTED_NODE: None}}})
            return
        spec = {
            "csi": {"driver": "csi.example.com", "volumeHandle": name},
            "claimRef": {key: metadata[key] for key in ("namespace", "name", "uid")},
            "nodeAffinity": {"required": node_selector(ZONE, zone_of(metadata["annotations"][SELECTED_NODE]))},
        }
        self._api.create(volume(name, storage_class="dynamic", **spec))
