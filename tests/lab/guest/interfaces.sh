# Sourced by a job in the guest. Every address here exists only inside it.
hostname node01
ip link set lo up
adapter=/sys/module/stubhca/parameters

# The unmodified ib_ipoib on the stand-in adapter: ib0, with a peer that answers (.2) and one that the SA refuses (.9).
ipoib_up() {
  modprobe ib_ipoib
  insmod /lib/modules/stubhca.ko
  until_true test -e /sys/class/net/ib0
  # Router solicitations would add packets that no test sent.
  echo 1 >/proc/sys/net/ipv6/conf/ib0/disable_ipv6
  ip addr add 198.51.100.1/24 dev ib0
  ip link set ib0 up
  until_true grep -q 1 /sys/class/net/ib0/carrier
  ipoib_peers ib0
}

ipoib_peers() {
  local prefix=00:00:00:49:fe:80:00:00:00:00:00:00:00:00:00:00:00:10:00
  ip neigh replace 198.51.100.2 lladdr $prefix:07 dev "$1"
  ip neigh replace 198.51.100.9 lladdr $prefix:99 dev "$1"
}

# The adapter hands each packet straight back, so one is sent and one received.
ipoib_packet() { echo "${1:-x}" >/dev/udp/198.51.100.2/9; }
ipoib_refused_packet() { echo x >/dev/udp/198.51.100.9/9; }

# usage: ipoib_rejoin answer|silent|reject
ipoib_rejoin() {
  case $1 in silent) echo 0 ;; answer) echo 1 ;; reject) echo 2 ;; esac >$adapter/sa
  echo 17 >$adapter/event # IB_EVENT_CLIENT_REREGISTER
}

# Soft-RoCE at 192.0.2.1, for rping and verbs programs.
rxe_up() {
  modprobe -a dummy crc32_generic ib_uverbs rdma_ucm rdma_rxe
  ip link add dum0 type dummy
  ip addr add 192.0.2.1/24 dev dum0
  ip link set dum0 up
  rdma link add rxe0 type rxe netdev dum0
}
