#!/usr/bin/env bash
# Usage: trial.sh SERVER
#
# Runs inside the container of run.sh, with the builds unpacked in /root/old and /root/new. It does what
# docs/updates.md tells an operator to do, then tries the rules on a second run, and last on a build
# in which a reply has been changed.
set -uo pipefail

readonly server=$1 MOST_CONSENTS=3
# shellcheck source=tests/trials/servers.sh
source /trial/servers.sh
cd /results || exit

fail() {
  echo "FAILED: $server: $*"
  timeout 10 mvx status
  tail -n 20 ./*.err failures 2>/dev/null | cut -c 1-600
  exit 1
}

step() {
  timeout 100 bash -o pipefail -c "source /trial/servers.sh; $*" >step.out 2>&1 ||
    fail "$*: $(tail -n 20 step.out)"
}

# Usage: holds JQ_CONDITION
holds() {
  mvx status --json | jq -e "$1" >/dev/null || fail "the status does not show $1"
}

# Usage: start RUN [OPTION...]
start() {
  local run=$1
  mvx run --name "$server" --detach --overlay /root/new --on-divergence continue \
    --report-dir "/results/$run" --summary "/results/$run.json" "${@:2}" \
    -- "${command[@]}" >"$run.out" 2>"$run.err" </dev/null &
  step "until ${server}_answers; do :; done"
}

# Makes requests until stop_load. Each round that has succeeded adds a line to `rounds`.
start_load() {
  : >rounds
  touch loading
  while [[ -e loading ]]; do
    round=$RANDOM$RANDOM
    if output=$("${server}_request" "$round" 2>&1); then
      echo "$round" >>rounds
    else
      echo "round $round: $output" >>failures
    fi
  done &
  load=$!
}

await_rounds() {
  step "until ((\$(wc -l <rounds) >= $(($(wc -l <rounds) + $1)))) || [[ -e failures ]]; do sleep 0.05; done"
  [[ ! -e failures ]] || fail 'a request has failed'
}

stop_load() {
  rm loading
  wait "$load"
  [[ ! -e failures ]] || fail 'a request has failed'
}

stop() {
  step "${server}_stop"
  step 'while pgrep -x mvx >/dev/null; do sleep 0.05; done'
}

# A rehearsal waits for the follower, so all its differences are known after it.
catch_up() {
  mvx promote --check 1 >check.out 2>&1
  step "until mvx status --json | jq -e 'all(.variants[1].differences[]; .report != \"\")'; do :; done"
}

promote() {
  step "mvx promote $1"
  await_rounds 3
  holds '[.variants[].state] == ["running", "running"]'
  step "${server}_is_found"
}

# Usage: install_files FOLDER. As the package manager does, it replaces each file by renaming.
install_files() {
  step "cd $1 && find . -type f -not -path './etc/*' -not -path './usr/share/doc/*' -print0 |
    perl -MFile::Copy=cp -0ne 'chomp; -f qq(/\$_) or next; cp(\$_, qq(/\$_.new)) && rename(qq(/\$_.new), qq(/\$_)) || die'"
}

update() {
  start first
  start_load
  await_rounds 10
  step "${server}_reload"
  await_rounds 3
  catch_up
  holds '.variants[1] | .state == "running" and (.files_used | length > 0)'
  mkdir -p first
  step 'mvx rules --suggest first >suggested.toml'
  consents=$(grep -c '^# \[\[' suggested.toml)
  ((consents <= MOST_CONSENTS)) || fail "$consents rules need consent: $(cat suggested.toml)"
  sed -E 's/^# (\[\[|[a-z]+ = )/\1/' suggested.toml >accepted.toml
  step 'mvx rules --apply accepted.toml'
  promote 1
  promote 0
  promote 1
  holds 'all(.variants[].differences[]; .covered)'
  holds '.variants[1].bytes_compared > 4 * .variants[1].bytes_ignored'
  step 'mvx drop 0'
  install_files /root/new
  step 'mv /root/new /root/unpacked'
  await_rounds 3
  step "${server}_is_found && ${server}_reload"
  await_rounds 3
  stop_load
  step "${server}_has_all rounds"
  stop
}

# Usage: run_again RUN
run_again() {
  start "$1" --rules /results/accepted.toml
  start_load
  await_rounds 10
  step "${server}_reload"
  await_rounds 3
  stop_load
  catch_up
}

hold_on_second_run() {
  run_again second
  holds '.divergences == 0 and .variants[1].state == "running"'
  stop
}

report_changed_reply() {
  local file=/root/new/${plant[0]}
  perl -0777 -pi -e "s/\\Q${plant[1]}\\E/${plant[2]}/g or die" "$file" || fail "cannot change $file"
  start planted
  start_load
  await_rounds 10
  stop_load
  catch_up
  step "mvx rules --suggest planted >planted.toml && mvx rules --apply planted.toml"
  step "grep -F '${plant[2]}' planted.toml"
  step "${server}_request 1"
  ! mvx promote 1 2>refusal.out || fail 'a build with a changed reply has been promoted'
  holds "any(.variants[1].differences[]; (.covered | not) and (.message | contains(\"${plant[3]}\")))"
  stop
}

"${server}_set_up" >set-up.out 2>&1 || fail "cannot set up: $(cat set-up.out)"
if [[ -n ${TRIAL_SHELL:-} ]]; then eval "$TRIAL_SHELL"; exit; fi
update
mv /root/unpacked /root/new
install_files /root/old
hold_on_second_run
report_changed_reply
echo "$server: passed; $(grep -c '^\[\[' suggested.toml) rules were on, and $consents needed consent"
