#!/usr/bin/env bash
# Fetches a page from nginx under two variants, and prints the run's summary. It runs in test.sh's
# minimal system, so it uses little but bash, and it finds nginx.conf beside itself.
# Usage: serve_nginx.sh MVX
set -euo pipefail

readonly MVX=(timeout --foreground --signal=KILL 60 "$1") PAGE='Served under two variants'

site=$(mktemp -d)
trap 'rm -rf "$site"' EXIT
export MVX_SCOPE=$site

port=$((20000 + RANDOM % 10000))
while grep -qs "$(printf ':%04X ' "$port")" /proc/net/tcp /proc/net/tcp6; do ((++port)); done

fetch_pages() {
  for _ in {1..20}; do
    exec 3<>"/dev/tcp/127.0.0.1/$port"
    printf 'GET / HTTP/1.0\r\n\r\n' >&3
    [[ $(cat <&3) == *"200 OK"*"$PAGE" ]]
  done
}

mkdir "$site/html"
echo "$PAGE" >"$site/html/index.html"
sed "s/@PORT@/$port/" "$(dirname "$0")/nginx.conf" >"$site/nginx.conf"
# Started by root, nginx serves as nobody.
chmod -R a+rX "$site"

"${MVX[@]}" run --variants 2 --summary "$site/summary.json" -- \
  /usr/sbin/nginx -p "$site" -c nginx.conf -e stderr >&2 &
server=$!
until [[ -s $site/nginx.pid ]]; do
  kill -0 "$server"
  sleep 0.05
done

fetch_pages
"${MVX[@]}" status >&2
"${MVX[@]}" kill QUIT
wait "$server"
cat "$site/summary.json"
