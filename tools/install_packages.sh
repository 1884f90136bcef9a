#!/usr/bin/env bash
# Installs Debian packages without starting their services, now or at the next boot. Needs root.
set -euo pipefail

# shellcheck source=tools/packages.sh
source "$(dirname "$0")/packages.sh"

readonly POLICY=/usr/sbin/policy-rc.d
export DEBIAN_FRONTEND=noninteractive

apt_install() {
  apt-get install --yes --quiet --no-install-recommends -o DPkg::Lock::Timeout=300 "$@"
}

# Package scripts ask this file before they start a service. An administrator's own one stays.
if [[ ! -e $POLICY && ! -L $POLICY ]]; then
  trap 'rm -f "$POLICY"' EXIT
  printf '#!/bin/sh\nexit 101\n' >"$POLICY"
  chmod 755 "$POLICY"
fi

absent_services=()
for service in "${SERVICES[@]}"; do
  [[ -e /etc/init.d/$service ]] || absent_services+=("$service")
done

# The download fails if the package lists are missing or stale.
apt_install --download-only "$@" 2>/dev/null || apt-get update --quiet
apt_install "$@"

for service in "${absent_services[@]}"; do
  [[ ! -e /etc/init.d/$service ]] || update-rc.d "$service" disable
done
