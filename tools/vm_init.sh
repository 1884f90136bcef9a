#!/bin/busybox sh
# shellcheck shell=dash
# The first process of test_vm.sh's guest. The kernel's command line sets `topic` and `isolate`.
set -eu

readonly SHARE=/run/share TOPIC=${topic:?}

# Mounts the host's files as the root, with writable folders on top, and starts again in there.
enter_host_root() {
  local module folder options=trans=virtio,version=9p2000.L,msize=512000
  /bin/busybox --install -s /bin
  while read -r module; do insmod "/$module"; done </modules
  mkdir /host
  mount -t 9p -o "$options,ro,cache=loose" host /host
  mount -t proc proc /host/proc
  mount -t sysfs sysfs /host/sys
  # AppArmor takes its profiles through this.
  mount -t securityfs securityfs /host/sys/kernel/security
  mount -t devtmpfs devtmpfs /host/dev
  mkdir /host/dev/pts /host/dev/shm
  mount -t devpts devpts /host/dev/pts
  ln -s /proc/self/fd /host/dev/fd
  ln -s fd/0 /host/dev/stdin
  ln -s fd/1 /host/dev/stdout
  ln -s fd/2 /host/dev/stderr
  for folder in dev/shm run tmp var/tmp; do mount -t tmpfs tmpfs "/host/$folder"; done
  mkdir "/host$SHARE"
  mount -t 9p -o "$options,cache=mmap" share "/host$SHARE"
  ip link set lo up
  cp /init /host/run/init
  exec switch_root /host /run/init run
}

run_topic() {
  export PATH=/usr/sbin:/usr/bin:/sbin:/bin
  if [ -e "$SHARE/mode" ]; then
    read -r MVX_TEST_MODE <"$SHARE/mode"
    export MVX_TEST_MODE
  fi
  # The topic isolation chooses for itself.
  if [ "${isolate:?}" = true ] && [ "$TOPIC" != isolation ]; then export MVX_TEST_OPTIONS=--isolate; fi
  cd "$SHARE/runfiles"
  {
    uname -sr
    if "../${TOPIC}_test" "$(cat ../case)"; then touch "../$TOPIC.passed"; fi
  } </dev/null >"../$TOPIC.log" 2>&1
  sync
  /bin/busybox poweroff -f
}

if [ "${1:-}" = run ]; then run_topic; else enter_host_root; fi
