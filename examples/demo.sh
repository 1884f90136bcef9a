#!/usr/bin/env bash
# Serves a page from nginx under two variants, then shows a divergence. `./dev demo` runs it.
# Usage: demo.sh MVX PRINT_POINTER
set -euo pipefail

readonly MVX=$1 PRINT_POINTER=$2
readonly DIVERGENCE_STATUS=123
# With --foreground, a signal reaches mvx once, and not the variants behind its back.
readonly TIME_LIMIT=(timeout --foreground --kill-after=5 60)

work=$(mktemp -d /tmp/mvx-demo.XXXXXX)
server=

clean_up() {
  if [[ -n $server ]]; then
    kill "$server" 2>/dev/null || true
    wait "$server" || true
  fi
  rm -rf "$work"
}
trap clean_up EXIT

heading() { printf '\n== %s\n' "$*"; }

fail() {
  echo "demo: $*" >&2
  exit 1
}

# Picks below the range that the kernel hands to clients, who could take the port meanwhile.
free_port() {
  local port
  while :; do
    port=$((20000 + RANDOM % 10000))
    grep -qs "$(printf ':%04X ' "$port")" /proc/net/tcp /proc/net/tcp6 || break
  done
  echo "$port"
}

make_site() {
  local port=$1
  mkdir "$work/html"
  echo '<h1>Served by one nginx, checked by another</h1>' >"$work/html/index.html"
  sed "s/@PORT@/$port/" "$(dirname "$0")/nginx.conf" >"$work/nginx.conf"
  # Started by root, nginx serves as nobody.
  chmod -R a+rX "$work"
}

# nginx writes its pid file once it listens.
await_nginx() {
  until [[ -s $work/nginx.pid ]]; do
    kill -0 "$server" 2>/dev/null || fail "nginx did not start"
    sleep 0.05
  done
}

serve_page() {
  local port url status=0
  port=$(free_port)
  url=http://127.0.0.1:$port/
  make_site "$port"

  heading "mvx run --variants 2 -- nginx"
  "${TIME_LIMIT[@]}" "$MVX" run --variants 2 --summary "$work/summary.json" \
    --report-dir "$work/reports" -- nginx -p "$work" -c nginx.conf -e stderr &
  server=$!
  await_nginx
  curl --silent --show-error --fail --noproxy '*' --max-time 10 "$url"

  heading "Load, while the follower checks each of the leader's system calls"
  "${TIME_LIMIT[@]}" wrk --threads 1 --connections 16 --duration 3s "$url"

  kill "$server"
  wait "$server" || status=$?
  server=
  ((status == 0)) || fail "mvx ended with status $status"

  heading "The summary"
  jq --raw-output '"divergences: \(.divergences)", (.variants[]
    | "variant \(.id) (\(.role), \(.state)): \(.calls) calls, \(.slow_calls) of them by signal, "
      + "\(.bytes_compared) bytes compared")' "$work/summary.json"
}

catch_divergence() {
  local status=0
  heading "mvx run -- print_pointer, a program that leaks an address"
  "${TIME_LIMIT[@]}" "$MVX" run --report-dir "$work/reports" -- "$PRINT_POINTER" || status=$?
  ((status == DIVERGENCE_STATUS)) || fail "expected a divergence, but the status was $status"

  heading "mvx ended with status $status and wrote this report (without its history of calls)"
  jq 'del(.history)' "$work"/reports/*.json
}

serve_page
catch_divergence
