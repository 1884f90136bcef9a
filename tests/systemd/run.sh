#!/usr/bin/env bash
# Usage: run.sh MVX [UNIT...]
#
# Boots the machine's systemd in a container with a cgroup of its own, where check_units.sh tries the
# drop-ins of examples/systemd. Needs root.
set -euo pipefail

here=$(dirname "$(readlink -f "$0")")
# shellcheck source=tests/container.sh
source "$here/../container.sh"

# Runs as pid 1, in the new namespaces.
boot() {
  local root=$1/layers/root
  mount_root "$1" "$2"
  mount -t cgroup2 none "$root/sys/fs/cgroup"
  install "$here/check_units.sh" "$root/check_units.sh"
  cp -r "$here/../../examples/systemd" "$root/drop-ins"
  # Nothing that would set up a machine is started, since the kernel is shared.
  rm -rf "$root"/{etc,lib}/systemd/system/*.wants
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
  enter_root "$1"
  exec env -i container=mvx-test /lib/systemd/systemd --unit=check.service
}

if [[ ${1:-} == --boot ]]; then boot "${@:2}"; fi

mvx=$(readlink -f "$1")
work=$(mktemp -d)
cgroup=$(findmnt --noheadings --first-only --types cgroup2 --output TARGET)/mvx-test-$$
mkdir "$cgroup"
trap 'find "$cgroup" -depth -type d -delete; rm -rf "$work"' EXIT

(
  echo 0 >"$cgroup/cgroup.procs"
  exec timeout --signal=KILL 300 unshare --mount --pid --net --uts --ipc --cgroup --kill-child \
    "$0" --boot "$work" "$mvx" "${@:2}"
) || true
cat "$work/results/log"
[[ $(tail -n 1 "$work/results/log") == *' passed, 0 failed' ]]
