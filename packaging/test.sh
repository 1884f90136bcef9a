#!/usr/bin/env bash
# Installs mvx in a minimal Debian 12, and serves nginx under it there. `./dev test-package` runs it.
set -euo pipefail
umask 022

CHECKOUT=$(realpath "$(dirname "$0")/..")
readonly CHECKOUT SUITE=bookworm
export PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

usage() {
  cat <<'END'
Usage: ./dev test-package [--deb-only] [--disk-cache FOLDER]

Makes a minimal Debian 12 with debootstrap, from the mirror that apt uses here. Installs the .deb in
it with apt, and then the last commit from a git URL with ./dev install. Each must serve nginx with
two variants, as root and as an ordinary user. Needs root or sudo.

  --deb-only           Skip the install from git, which builds mvx again.
  --disk-cache FOLDER  Start that build from a copy of what Bazel's --disk_cache has put there.
END
}

# The mounts and whatever the command leaves running end with its namespaces.
isolated() { unshare --mount --pid --fork --kill-child "$@"; }

in_root() {
  # shellcheck disable=SC2016
  isolated sh -ec 'mount -t proc proc "$0/proc"; mount -t sysfs -o ro sysfs "$0/sys"
    exec chroot "$0" "$@"' "$root" \
    env --ignore-environment PATH="$PATH" HOME=/root USER=root DEBIAN_FRONTEND=noninteractive "$@"
}

apt_install() { in_root apt-get install --yes --quiet --no-install-recommends "$@"; }

make_system() {
  local mirror proxy=${http_proxy:-}
  # shellcheck disable=SC2016
  mirror=$(apt-get indextargets --format '$(REPO_URI)' "Codename: $SUITE" 'Origin: Debian' \
    'Component: main' 'Identifier: Packages' | sed -n 1p)
  eval "$(apt-config shell proxy Acquire::http::Proxy)"
  http_proxy=$proxy isolated debootstrap --variant=minbase "$SUITE" "$root" \
    "${mirror:?apt has no lists for $SUITE; run apt-get update}"

  apt-config dump Acquire::http Acquire::https Acquire::Check-Date Acquire::Check-Valid-Until \
    >"$root/etc/apt/apt.conf.d/50host"
  [[ -z $proxy ]] || echo "Acquire::http::Proxy \"$proxy\";" >>"$root/etc/apt/apt.conf.d/50host"
  cp /etc/hosts "$root/etc/hosts"
  echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/throwaway"
  printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$root/usr/sbin/policy-rc.d"
  install -D --target-directory="$root/opt" "$CHECKOUT"/{packaging/serve_nginx.sh,examples/nginx.conf}
  in_root useradd --create-home ordinary
}

# Nothing else is installed yet, so this shows that the package's dependencies are enough.
install_deb() {
  cp "$CHECKOUT"/dist/mvx_*.deb "$root/opt/mvx.deb"
  apt_install /opt/mvx.deb
  in_root timeout --signal=KILL 60 mvx run --variants 2 -- true
}

remove_deb() {
  in_root apt-get purge --yes --quiet --autoremove mvx
  ! find "$root/usr" -name '*mvx*' | grep .
}

install_from_git() {
  git -C "$CHECKOUT" -c safe.directory="$CHECKOUT" bundle create "$root/opt/mvx.bundle" HEAD
  apt_install git
  in_root git clone --bare /opt/mvx.bundle /opt/mvx.git
  in_root git clone file:///opt/mvx.git /root/mvx
  if [[ -n $disk_cache ]]; then
    cp -R "$disk_cache" "$root/opt/cache"
    echo 'build --disk_cache=/opt/cache' >"$root/root/.bazelrc"
  fi
  in_root /root/mvx/dev install
}

has_all_files() {
  local file
  for file in bin/mvx include/mvx/plugin.h share/man/man1/mvx.1.gz share/doc/mvx/docs/usage.md \
    share/bash-completion/completions/mvx "share/zsh/$2/_mvx"; do
    test -s "$root$1/$file" || { echo "$1/$file is missing" && false; }
  done
}

serves_nginx() {
  local user=$1 mvx=$2
  in_root runuser --user "$user" -- /opt/serve_nginx.sh "$mvx" >"$work/summary.json"
  cat "$work/summary.json"
  jq --exit-status '.divergences == 0 and (.variants | length == 2
    and all(.state == "exited") and .[0].calls == .[1].calls and .[1].bytes_compared > 0)
  ' "$work/summary.json"
}

# Runs one step, and shows its output only if it fails. The later steps depend on it.
step() {
  local name=$1 status
  shift
  set +e
  (set -e; "$@") </dev/null >"$work/log" 2>&1
  status=$?
  set -e
  if ((status != 0)); then
    tail -n 50 "$work/log"
    echo "FAILED: $name"
    echo "$passed passed, 1 failed, 0 skipped"
    exit 1
  fi
  echo "ok: $name"
  ((++passed))
}

check_installation() {
  step "all files are under $1" has_all_files "$@"
  step "$1/bin/mvx serves nginx as root" serves_nginx root "$1/bin/mvx"
  step "$1/bin/mvx serves nginx as an ordinary user" serves_nginx ordinary "$1/bin/mvx"
}

from_git=true disk_cache='' passed=0
while (($# > 0)); do
  case $1 in
    --deb-only) from_git=false ;;
    --disk-cache) disk_cache=$(realpath --canonicalize-existing "${2:?needs a folder}") && shift ;;
    -h | --help) usage && exit ;;
    *) usage >&2 && exit 2 ;;
  esac
  shift
done

# debootstrap needs device files, which /tmp often forbids.
work=$(mktemp -d --tmpdir=/var/tmp mvx-package.XXXXXX)
trap 'rm -rf --one-file-system "$work"' EXIT
root=$work/root

step "debootstrap makes a minimal Debian 12" make_system
step "apt installs the .deb, and mvx runs" install_deb
step "apt installs nginx" apt_install nginx-light
check_installation /usr vendor-completions
step "apt removes the .deb, and nothing is left" remove_deb
if $from_git; then
  step "./dev install works in a fresh clone" install_from_git
  check_installation /usr/local site-functions
fi
echo "$passed passed, 0 failed, 0 skipped"
