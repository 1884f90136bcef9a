#!/usr/bin/env bash
# Soaks the chosen servers side by side. The first two arguments are the binaries mvx and soak.
set -euo pipefail

usage() {
  cat <<'END'
Usage: ./dev soak [OPTION...] [nginx] [redis] [memcached] [respawn]

Loads the servers, all three by default, under two variants. Fails if a variant diverges or falls
behind, or if the memory or the descriptors of a process grow after the first quarter of the time.
With respawn, a Redis under --record-last 64M loses its follower every 10 seconds. Its files must not
grow either, and a divergence at the end must be reproduced from its window.

  --seconds N      How long. The default is 600.
  --duty PERCENT   Apply load for only this part of the time, to spare the CPU. The default is 100.
END
}

bad_usage() {
  usage >&2
  exit 2
}

export MVX_TEST_BINARY=${MVX_TEST_BINARY:-$1} MVX_SOAK_SECONDS=600 MVX_SOAK_DUTY=100
readonly SOAK=$2
shift 2

servers=()
while (($# > 0)); do
  case $1 in
    --seconds)
      [[ ${2:-} =~ ^[1-9][0-9]{0,6}$ ]] || bad_usage
      MVX_SOAK_SECONDS=$2
      shift
      ;;
    --duty)
      [[ ${2:-} =~ ^([1-9][0-9]?|100)$ ]] || bad_usage
      MVX_SOAK_DUTY=$2
      shift
      ;;
    nginx | redis | memcached | respawn) servers+=("$1") ;;
    -h | --help)
      usage
      exit
      ;;
    *) bad_usage ;;
  esac
  shift
done
((${#servers[@]} > 0)) || servers=(nginx redis memcached)

logs=$(mktemp --directory)
# Background jobs ignore ^C.
trap 'jobs -pr | xargs --no-run-if-empty kill; rm -rf "$logs"' EXIT

echo "soak: ${servers[*]} for $MVX_SOAK_SECONDS seconds"
pids=()
for i in "${!servers[@]}"; do
  "$SOAK" "${servers[i]}" >"$logs/$i" 2>&1 &
  pids+=($!)
done

failures=()
for i in "${!servers[@]}"; do
  wait "${pids[i]}" || failures+=("${servers[i]}")
  cat "$logs/$i"
done

if ((${#failures[@]} > 0)); then
  echo "soak: failed: ${failures[*]}" >&2
  exit 1
fi
echo "soak: flat"
