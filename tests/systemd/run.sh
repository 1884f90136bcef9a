#!/usr/bin/env bash
# Usage: run.sh MVX [UNIT...]
#
# Boots the machine's systemd in a container, where check_units.sh tries the drop-ins of
# examples/systemd. The container has no network and a cgroup of its own, and sees this machine's
# files through an overlay that goes away with it. Needs root.
set -euo pipefail

here=$(dirname "$(readlink -f "$0")")

# Runs as pid 1, in the new namespaces.
boot() {
  local work=$1 mvx=$2 root=$1/layers/root node
  mount -t tmpfs none "$work/layers"
  mkdir "$work"/layers/{upper,work,root}
  mount -t overlay none -o "lowerdir=/,upperdir=$work/layers/upper,workdir=$work/layers/work" "$root"
  mount -t proc none "$root/proc"
  mount -t sysfs -o ro none "$root/sys"
  mount -t cgroup2 none "$root/sys/fs/cgroup"
  mount --bind -o ro "$root/proc/sys" "$root/proc/sys"
  mount -t tmpfs -o mode=755 none "$root/dev"
  for node in null zero full random urandom tty; do cp -a "/dev/$node" "$root/dev/"; done
  mkdir "$root"/dev/{pts,shm} "$root/results" "$root/old"
  mount -t devpts -o newinstance,ptmxmode=666 none "$root/dev/pts"
  ln -s pts/ptmx "$root/dev/ptmx"
  mount --bind "$work/results" "$root/results"

  install "$mvx" "$root/usr/bin/mvx"
  install "$here/check_units.sh" "$root/check_units.sh"
  cp -r "$here/../../examples/systemd" "$root/drop-ins"
  # Nothing that would set up a machine is started, since the kernel is shared.
  rm -rf "$root"/{etc,lib}/systemd/system/*.wants "$root/usr/sbin/policy-rc.d"
  cat >"$root/etc/systemd/system/check.service" <<END
[Unit]
Wants=basic.target systemd-journald.service
After=basic.target systemd-journald.service
SuccessAction=exit-force
FailureAction=exit-force
[Service]
Type=oneshot
ExecStart=/check_units.sh ${*:3}
StandardOutput=file:/results/log
END
  cd "$root"
  pivot_root . old
  umount --lazy /old
  exec env -i container=mvx-test /lib/systemd/systemd --unit=check.service
}

if [[ ${1:-} == --boot ]]; then boot "${@:2}"; fi

mvx=$(readlink -f "$1")
work=$(mktemp -d)
cgroup=$(findmnt --noheadings --first-only --types cgroup2 --output TARGET)/mvx-test-$$
mkdir "$work"/{layers,results} "$cgroup"
trap 'find "$cgroup" -depth -type d -delete; rm -rf "$work"' EXIT

(
  echo 0 >"$cgroup/cgroup.procs"
  exec timeout --signal=KILL 300 unshare --mount --pid --net --uts --ipc --cgroup --kill-child \
    "$0" --boot "$work" "$mvx" "${@:2}"
) || true
cat "$work/results/log"
[[ $(tail -n 1 "$work/results/log") == *' passed, 0 failed' ]]
