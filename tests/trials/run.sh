#!/usr/bin/env bash
# Usage: run.sh MVX [SERVER...]
#
# Takes each server through an update trial with two of Debian's builds, in a container where the
# older one is installed. servers.sh lists them, and trial.sh has the steps. Needs root.
#
# If MVX_TEST_BUILDS names a folder, the packages are kept there for later runs. If MVX_TEST_KEEP
# does, each trial's reports and rules are copied there.
set -euo pipefail

here=$(dirname "$(readlink -f "$0")")
# shellcheck source=tests/container.sh
source "$here/../container.sh"
# shellcheck source=tests/trials/servers.sh
source "$here/servers.sh"

# Runs as pid 1, in the new namespaces.
boot() {
  local work=$1 mvx=$2 server=$3 debs=$4 root=$1/layers/root package
  mount_root "$work" "$mvx"
  for package in "$debs"/old/*.deb; do
    dpkg-deb --fsys-tarfile "$package" | tar -x -C "$root" --keep-directory-symlink --exclude=./etc
  done
  # The operator's folder is closed to the server's users.
  mkdir -p "$root/trial"
  for package in "$debs"/{old,new}/*.deb; do
    dpkg-deb -x "$package" "$root/root/$(basename "$(dirname "$package")")"
  done
  cp "$here"/*.sh "$root/trial/"
  enter_root "$work"
  ip link set lo up
  exec env -i PATH=/usr/sbin:/usr/bin HOME=/root "${trial_variables[@]}" /trial/trial.sh "$server"
}

trial_variables=()
for name in "${!TRIAL_@}"; do trial_variables+=("$name=${!name}"); done
if [[ ${1:-} == --boot ]]; then boot "${@:2}"; fi

# Prints the versions that apt offers, newest first.
versions_of() {
  apt-cache madison "$1" | awk '/ Packages$/ && !seen[$3]++ { print $3 }'
}

# Usage: download FOLDER head|tail PACKAGE...
download() {
  local package
  [[ ! -d $1 ]] || return 0
  rm -rf "$1.part"
  mkdir -p "$1.part"
  for package in "${@:3}"; do
    (cd "$1.part" && apt-get -qq -o APT::Sandbox::User=root download \
      "$package=$(versions_of "$package" | "$2" -n 1)")
  done
  mv "$1.part" "$1"
}

mvx=$(readlink -f "$1")
shift
(($# > 0)) || set -- "${SERVERS[@]}"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

failed=0
for server; do
  if [[ -z ${PACKAGES[$server]:-} ]]; then
    echo "run.sh: there is no trial of $server; the servers are ${SERVERS[*]}" >&2
    exit 2
  fi
  read -ra packages <<<"${PACKAGES[$server]}"
  if (($(versions_of "${packages[0]}" | wc -l) < 2)); then
    echo "SKIPPED: $server: apt offers only one build of ${packages[0]}"
    continue
  fi
  debs=${MVX_TEST_BUILDS:-$scratch}/trial-$server
  download "$debs/old" tail "${packages[@]}"
  download "$debs/new" head "${packages[@]}"
  timeout --signal=KILL "${TRIAL_SECONDS:-400}" unshare --mount --pid --net --uts --ipc --kill-child \
    "$0" --boot "$scratch/$server" "$mvx" "$server" "$debs" || ((++failed))
  if [[ -n ${MVX_TEST_KEEP:-} ]]; then cp -rT "$scratch/$server/results" "$MVX_TEST_KEEP/$server"; fi
done
echo "$failed of $# trials failed"
((failed == 0))
