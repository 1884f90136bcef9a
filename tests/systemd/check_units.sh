#!/usr/bin/env bash
# Usage: check_units.sh [UNIT...]
#
# Runs inside the container of run.sh. Starts, uses, reloads and stops Debian's units under mvx.
set -uo pipefail

passed=0 failed=0

check() {
  local output
  if output=$(timeout 60 bash -o pipefail -c "$2" 2>&1); then
    ((++passed))
  else
    ((++failed))
    printf 'FAILED: %s: %s\n%s\n' "$1" "$2" "$output"
    journalctl --no-pager --lines=15 --unit="$1"
  fi
}

# Tries a unit with a command that uses it, and with one that reloads it.
check_unit() {
  local unit=$1 use=$2 reload=${3:-systemctl reload $1}
  local is_watched="mvx status --json | jq -e '.divergences == 0 and
    .variants[1].state == \"running\" and .variants[1].confined'"
  check "$unit" "systemctl start $unit"
  check "$unit" "$use && $is_watched"
  check "$unit" "$reload"
  check "$unit" "until $use; do systemctl is-active $unit || exit; done && $is_watched"
  check "$unit" "systemctl stop $unit && ! systemctl is-failed $unit"
  check "$unit" "while pgrep -x mvx; do :; done; ! ($use)"
  check "$unit" "! journalctl --unit=$unit --output=cat | grep '^mvx:'"
}

add_drop_in() {
  install -D -m 644 -t "/etc/systemd/system/$1.service.d" "/drop-ins/${1%@}-mvx.conf"
  systemctl daemon-reload
}

check_nginx() {
  add_drop_in nginx
  check_unit nginx 'curl --fail --silent http://127.0.0.1/ >/dev/null'
}

# The main process that systemd knows has been dropped by the time of the reload.
check_promoted() {
  add_drop_in nginx
  sed -i 's/mvx run/& --failover on/' /etc/systemd/system/nginx.service.d/*.conf
  systemctl daemon-reload
  local use='curl --fail --silent http://127.0.0.1/ >/dev/null' workers='pgrep -f "^nginx: worker"'
  check nginx "systemctl start nginx && $use && mvx promote 1 && mvx promote 0 && mvx promote 1"
  check nginx "mvx drop 0 && $use && systemctl is-active nginx"
  check nginx "old=\$($workers -n) && systemctl reload nginx &&
    while [[ \$($workers -n) == \$old ]]; do :; done && $use"
  check nginx "logrotate --force /etc/logrotate.d/nginx && $use"
  check nginx 'systemctl stop nginx && ! systemctl is-failed nginx'
  check nginx 'while pgrep -x mvx || pgrep -x nginx; do :; done'
}

# Its unit cannot reload, so it is restarted.
check_redis() {
  add_drop_in redis-server
  check_unit redis-server \
    'redis-cli -e ping && redis-benchmark -q -n 20000 -t set >/dev/null && redis-cli -e save' \
    'systemctl restart redis-server'
}

check_postgresql() {
  [[ -d /etc/postgresql/15/main ]] || pg_createcluster 15 main
  add_drop_in postgresql@
  check_unit postgresql@15-main 'cd / && runuser -u postgres -- psql -c "select count(*) from pg_class"'
}

check_ssh() {
  ssh-keygen -A
  rm -rf /root/.ssh
  ssh-keygen -q -t ed25519 -N '' -f /root/.ssh/id_ed25519
  cp /root/.ssh/{id_ed25519.pub,authorized_keys}
  add_drop_in ssh
  local login='ssh -oStrictHostKeyChecking=no root@127.0.0.1'
  check_unit ssh "$login true"
  mkfifo /run/gate
  check ssh "systemctl start ssh && $login 'echo in; cat /run/gate' |
    { read -r && systemctl restart ssh && echo survived >/run/gate && grep survived; }"
  check ssh 'systemctl stop ssh'
}

# A service that is started by its socket, says that it is ready, and has a watchdog to feed.
check_activated() {
  cat >/activated.py <<'END'
import ctypes, select, socket
systemd = ctypes.CDLL("libsystemd.so.0")
assert systemd.sd_listen_fds(0) == 1 and systemd.sd_watchdog_enabled(0, None) > 0
listener = socket.socket(fileno=3)
systemd.sd_notify(0, b"READY=1")
while systemd.sd_notify(0, b"WATCHDOG=1") > 0:
    if select.select([listener], [], [], 0.1)[0]:
        listener.accept()[0].sendall(b"served\n")
END
  systemd-run --quiet --unit=activated --socket-property=ListenStream=127.0.0.1:7000 \
    --property={Type=notify,WatchdogSec=1,SystemCallFilter=@system-service} \
    mvx run -- python3 /activated.py
  check activated 'grep served </dev/tcp/127.0.0.1/7000'
  # The watchdog would have struck twice by the end of this.
  check activated 'sleep 2; systemctl is-active activated'
  check activated "mvx status --json | jq -e '.divergences == 0'"
  check activated 'systemctl stop activated.socket activated'
}

(($# > 0)) || set -- nginx redis postgresql ssh activated promoted
for unit; do "check_$unit"; done
echo "$passed passed, $failed failed"
