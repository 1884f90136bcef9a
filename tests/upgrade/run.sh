#!/usr/bin/env bash
# Has the last release write each kind of file that users keep, and opens those with this build.
# `./dev test-upgrade` builds what it needs.
# Usage: run.sh RELEASE_FOLDER MVX PROGRAMS_FOLDER, all as absolute paths
set -euo pipefail

readonly OLD=$1/mvx OLD_SOURCE=$1/source NEW=$2 PROGRAMS=$3
readonly TIME_LIMIT=60 DIVERGED=123

WORK=$(mktemp -d)
readonly WORK
trap 'rm -rf "$WORK"' EXIT
export LC_ALL=C XDG_STATE_HOME=$WORK/state MVX_SCOPE=$WORK

old() { timeout --kill-after=5 "$TIME_LIMIT" "$OLD" "$@" </dev/null; }
new() { timeout --kill-after=5 "$TIME_LIMIT" "$NEW" "$@" </dev/null; }

# Runs a command that must end with STATUS, and keeps its output in NAME.out and NAME.err.
expect() {
  local wanted=$1 name=$2 status=0
  "${@:3}" >"$name.out" 2>"$name.err" || status=$?
  ((status == wanted)) && return
  echo "status $status, not $wanted: ${*:3}"
  tail --lines=20 "$name.out" "$name.err"
  return 1
}

expect_text() {
  grep --quiet --fixed-strings -- "$1" "$2" && return
  echo "$2 lacks: $1"
  tail --lines=20 "$2"
  return 1
}

expect_json() {
  jq --exit-status "$@" >/dev/null && return
  echo "not true: jq $*"
  cat "${@: -1}"
  return 1
}

# Both builds print the same for this command.
expect_same_output() {
  expect 0 old old "$@"
  expect 0 new new "$@"
  [[ -s old.out ]]
  diff old.out new.out
}

# The release records a run that ends with STATUS and prints TEXT. The arguments after those are for
# `mvx run`.
check_replay() {
  expect "$1" recorded old run --record run.mvx --summary recorded.json "${@:3}"
  expect_text "$2" recorded.out
  local rewriting
  for rewriting in '' --no-rewrite; do
    expect "$1" replayed new replay run.mvx --summary replayed.json ${rewriting:+"$rewriting"}
    diff recorded.out replayed.out
    diff recorded.err replayed.err
    # shellcheck disable=SC2016 # The variable is jq's.
    expect_json --slurpfile recorded recorded.json '
      $recorded[0].variants[0] as $leader | .divergences == 0 and $leader.calls > 0 and
      (.variants[1] | .calls == $leader.calls and .lag == 0 and .state == $leader.state)
    ' replayed.json
  done
}

check_replay_by_another_build() {
  expect 0 recorded old run --record run.mvx -- sh -c 'seq 100 | sort -r | sed -n 1p'
  expect 0 replayed new replay run.mvx --follower BUILD=new --summary replayed.json
  diff recorded.out replayed.out
  expect_json '.divergences == 0 and (.variants[1] | .bytes_compared > 0 and .lag == 0)' replayed.json
}

check_report() {
  expect "$DIVERGED" recorded old run --record run.mvx --report-dir old -- "$PROGRAMS/leak"
  local report=(old/*.json) format
  for format in text html sarif; do
    expect 0 shown new report --format "$format" old
    expect_text "$(jq --raw-output .signature "${report[0]}")" shown.out
  done
  expect 0 shown new report --format json "${report[0]}"
  diff <(jq --sort-keys . "${report[0]}") <(jq --sort-keys . shown.out)

  # Reports are grouped by their signatures, so one bug has to keep its own.
  expect "$DIVERGED" replayed new replay run.mvx --report-dir new
  diff <(jq '.kind, .signature' "${report[0]}") <(jq '.kind, .signature' new/*.json)
}

# Scripts read summaries, so each key has to stay, with its type.
check_summary() {
  local build
  for build in old new; do
    expect 0 "$build" "$build" run --summary "$build.json" --variants 2 --follower BUILD=new \
      --inject mkdir -- true
    jq --raw-output 'paths as $path | "\($path | join(".")): \(getpath($path) | type)"' \
      "$build.json" | sort >"$build.keys"
  done
  expect_text 'variants.2.calls: number' old.keys
  diff /dev/null <(comm -23 old.keys new.keys)
  diff <(jq .format old.json) <(jq .format new.json)
}

check_example_rules() {
  local file
  for file in "$OLD_SOURCE"/examples/rules/*.toml; do expect_same_output rules "$file"; done
}

check_suggested_rule() {
  local run=(run --follower WORD=new --report-dir reports)
  local program=(printenv WORD)
  WORD=old expect "$DIVERGED" diverged old "${run[@]}" -- "${program[@]}"
  jq --raw-output .rule reports/*.json >rules.toml
  expect_same_output rules rules.toml
  WORD=old expect 0 ruled new "${run[@]}" --rules rules.toml --summary ruled.json -- "${program[@]}"
  expect_json '.divergences == 0 and (.variants[1].rule_hits | add) > 0' ruled.json
}

check_flow_policy() {
  expect 0 learned old flow learn -o policy.flow -- ls /
  expect_same_output flow show policy.flow
  expect 0 allowed new run --flow policy.flow -- ls /
  diff learned.out allowed.out
  expect "$DIVERGED" stopped new run --flow policy.flow -- ls -l /
  expect 0 extended new flow learn -o policy.flow -- ls -l /
  expect 0 allowed new run --flow policy.flow -- ls -l /
  expect 0 allowed new run --flow policy.flow -- ls /
}

check_plugins() {
  local name
  for name in call_counter function_tracer path_redirector; do
    gcc -shared -fPIC -O2 -D_GNU_SOURCE -I "$OLD_SOURCE/include" -o "$name.so" \
      "$OLD_SOURCE/examples/plugins/$name.c"
  done
  echo redirected >real
  expect 0 run new run --plugin ./call_counter.so --plugin-arg counts \
    --plugin ./function_tracer.so --plugin-arg setlocale \
    --plugin ./path_redirector.so --plugin-arg "/no/such/file=$PWD/real" -- head /no/such/file
  diff real run.out
  expect_text ' write 1' counts
  expect_text setlocale run.err
}

passed=0 failed=0

# Runs one check in a folder of its own. As the condition of an `if`, it would lose `set -e`.
run_case() {
  local folder status
  folder=$(mktemp -d -p "$WORK")
  set +e
  (
    set -e
    cd "$folder"
    "${@:2}"
  ) >"$folder.log" 2>&1
  status=$?
  set -e
  if ((status == 0)); then
    ((++passed))
  else
    ((++failed))
    echo "FAILED: $1"
    sed 's/^/    /' "$folder.log"
  fi
  rm -rf "$folder"
}

# The client starts once the server has said that it listens.
# shellcheck disable=SC2016 # The recorded shell expands this.
readonly TLS='
  openssl s_server -unix socket -naccept 1 -www -cert "$0" -key "$0" |
    { grep -q ACCEPT; echo GET / | openssl s_client -unix socket -ign_eof 2>&1; cat >/dev/null; }'
readonly SQL='
  pragma journal_mode = wal;
  create table numbers (n);
  insert into numbers select random() from generate_series(1, 1000);
  pragma wal_checkpoint;
  insert into numbers values (1);
  select count(*) || " rows, up to " || max(n) from numbers;'
openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=localhost \
  -keyout "$WORK/tls.pem" -out "$WORK/tls.pem" 2>/dev/null

# Each of these changes what the records hold.
for setting in '--variants 1' '--variants 2' '--failover off' '--lockstep sensitive' --no-rewrite; do
  read -r -a options <<<"$setting"
  replay_case() { run_case "$1, with $setting" check_replay "$2" "$3" "${options[@]}" -- "${@:4}"; }
  replay_case 'a pipeline' 3 10000 sh -c 'seq 10000 | sort -R | wc -l; date +%N >&2; exit 3'
  replay_case 'threads' 0 '200 steps' "$PROGRAMS/threads"
  replay_case 'processes that share memory' 0 '150 steps' "$PROGRAMS/shared_memory"
  replay_case 'signals' 143 '9 signals' "$PROGRAMS/signals"
  replay_case 'TLS' 0 'HTTP/1.0 200 ok' sh -c "$TLS" "$WORK/tls.pem"
  replay_case 'SQLite in WAL mode' 0 '1001 rows' sqlite3 -init /dev/null -batch database "$SQL"
  replay_case 'a refused sandbox' 0 'seccomp: refused' "$PROGRAMS/sandbox"
  replay_case 'stores to a mapped file' 0 'balance 303' "$PROGRAMS/mapped_stores"
  replay_case 'RDTSC after PR_SET_TSC' 0 'counter ' "$PROGRAMS/counter_trap"
  replay_case 'a read that fails with EFAULT' 0 'after EFAULT' "$PROGRAMS/bad_buffer"
  replay_case 'a pointer in a pipe' 0 'round 2' "$PROGRAMS/pointer_in_pipe"
done
run_case 'threads in relaxed order' check_replay 0 '200 steps' --order relaxed -- "$PROGRAMS/threads"
run_case 'a replay by another build' check_replay_by_another_build
run_case 'a report' check_report
run_case 'a summary' check_summary
run_case 'the example rules' check_example_rules
run_case 'a suggested rule' check_suggested_rule
run_case 'a flow policy' check_flow_policy
run_case 'plugins' check_plugins

echo "upgrade: $passed checks passed, $failed failed"
((failed == 0))
