"""The disk behind a volume, whether a PersistentVolume describes it or a pod does inline."""

from msgspec import field

from moorage.model.meta import Value, Wire

# The in-tree plug-ins, and the CSI drivers that took over their volumes.
_EBS, _GCE, _AZURE = "ebs.csi.aws.com", "pd.csi.storage.gke.io", "disk.csi.azure.com"
_CINDER, _PORTWORX = "cinder.csi.openstack.org", "pxd.portworx.com"
MIGRATED_PROVISIONERS = {
    "kubernetes.io/aws-ebs": _EBS,
    "kubernetes.io/gce-pd": _GCE,
    "kubernetes.io/azure-disk": _AZURE,
    "kubernetes.io/cinder": _CINDER,
    "kubernetes.io/portworx-volume": _PORTWORX,
}


class Attachable(Value, frozen=True):
    """Takes one of the slots that its driver has on a node."""

    driver: str
    handle: str


class DiskUse(Value, frozen=True):
    """Two pods on a node may use one disk only if both uses are shareable."""

    disk: str
    shareable: bool


class _Source(Wire, frozen=True):
    """The fields of all the sources that we read. Each source has a few of them."""

    driver: str = ""
    volume_handle: str = ""
    volume_id: str = field(default="", name="volumeID")
    pd_name: str = ""
    disk_uri: str = field(default="", name="diskURI")
    iqn: str = ""
    monitors: tuple[str, ...] | None = None
    pool: str = "rbd"
    image: str = ""
    read_only: bool = False


class DiskSources(Wire, frozen=True):
    csi: _Source | None = None
    aws_elastic_block_store: _Source | None = None
    gce_persistent_disk: _Source | None = None
    azure_disk: _Source | None = None
    cinder: _Source | None = None
    portworx_volume: _Source | None = None
    iscsi: _Source | None = None
    rbd: _Source | None = None

    @property
    def attachable(self) -> Attachable | None:
        if self.csi and self.csi.volume_handle:  # An inline CSI volume has no handle, and is not attached.
            return Attachable(self.csi.driver, self.csi.volume_handle)
        if ebs := self.aws_elastic_block_store:
            return Attachable(_EBS, ebs.volume_id.rpartition("/")[2])
        if self.gce_persistent_disk:
            return Attachable(_GCE, self.gce_persistent_disk.pd_name)
        if self.azure_disk:
            return Attachable(_AZURE, self.azure_disk.disk_uri)
        if self.cinder:
            return Attachable(_CINDER, self.cinder.volume_id)
        return Attachable(_PORTWORX, self.portworx_volume.volume_id) if self.portworx_volume else None

    @property
    def inline_uses(self) -> list[DiskUse]:
        if ebs := self.aws_elastic_block_store:
            return [DiskUse(f"EBS volume {ebs.volume_id}", shareable=False)]
        if gce := self.gce_persistent_disk:
            return [DiskUse(f"GCE disk {gce.pd_name}", gce.read_only)]
        if iscsi := self.iscsi:
            return [DiskUse(f"iSCSI target {iscsi.iqn}", iscsi.read_only)]
        if rbd := self.rbd:
            return [DiskUse(f"RBD image {rbd.pool}/{rbd.image} at {at}", rbd.read_only) for at in rbd.monitors or ()]
        return []
