#!/bin/sh
# A guest's first process. If a step fails the kernel panics, and QEMU exits with this output in its log.
set -e
export PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
# Fewer collections, signals and switches of process, which are all costly to emulate.
export GOGC=400 GODEBUG=asyncpreemptoff=1
chrt --batch --pid 0 $$

mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t cgroup2 cgroup2 /sys/fs/cgroup
mount -t tmpfs tmpfs /run
mount -t devtmpfs devtmpfs /dev
mkdir /dev/pts /dev/shm
mount -t devpts devpts /dev/pts
ln -s /proc/self/fd /dev/fd
mount --make-rshared /
modprobe -a virtio_pci virtio_blk virtio_net overlay bridge veth iptable_nat

# The first disk after the root is an archive of this node's own files. The others are images.
busybox tar -xf /dev/vda -C /
. /etc/node/variables
busybox hostname "$NAME"

# There is no default route. eth0 leads to the API server, and eth1 to the other guest.
ip -batch - <<END
link set lo up
link set eth0 up
link set eth1 up
address add $UPLINK_ADDRESS/24 dev eth0
address add $ADDRESS/24 dev eth1
route add $PEER_PODS via $PEER_ADDRESS
END
echo 1 >/proc/sys/net/ipv4/ip_forward
iptables -t nat -A POSTROUTING -o eth0 -j MASQUERADE
tinyproxy -d -c /etc/node/tinyproxy.conf &
busybox setsid sh -i <>/dev/ttyS1 >&0 2>&0 &

containerd --config=/etc/node/containerd.toml --log-level=warn &
until [ -S /run/containerd/containerd.sock ]; do sleep 1; done
for disk in /dev/vd[b-z]; do
  mount --mkdir -o ro "$disk" "/images$disk"
  ctr --connect-timeout=5m --namespace=k8s.io images import "/images$disk/stub.tar"
  mount --bind "/images$disk/root" "$(dirname /var/lib/containerd/*overlayfs/snapshots/*/fs/stub)"
done

kubelet --config=/etc/node/kubelet.json --kubeconfig=/etc/node/kubeconfig --node-ip="$ADDRESS" \
  --housekeeping-interval=10m &
exec catatonit -P  # Reaps the orphans.
