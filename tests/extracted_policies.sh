#!/usr/bin/env bash
# Measures extracted flow policies, and runs other topics' tests under them.
# Usage: extracted_policies.sh MVX TESTS, in the folder of the tests' runfiles.
set -euo pipefail

readonly MVX=$1 TESTS=$2
readonly SERVERS=(nginx redis-server memcached sqlite3)
readonly CASES=(
  'nginx takes 30*' 'nginx loses no request in a reload*' 'nginx serves TLS*' 'nginx compresses*'
  "nginx's workers*" "nginx's pid file*" 'nginx gets its*' 'nginx runs clean under lockstep'
  'nginx under load replays*' 'two followers join a busy*' 'a busy nginx is joined*'
  'Redis keeps*' 'Redis serves*' 'Redis gets its*' 'Redis counts each number once across promotions'
  'a copy of Redis joins*' 'a threaded Redis*' 'memcached serves*' 'memcached gets*' 'memcached runs*'
  'SQLite processes*' 'coreutils work on files'
)

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
chmod 755 "$work"

# Prints the number of calls, by how many percent the transitions are fewer, and the seconds.
measure() {
  local policy=$work/${1##*/}.flow start=$EPOCHREALTIME
  "$MVX" flow extract -o "$policy" "$1"
  "$MVX" flow show "$policy" | tr -d '(%' | awk -v start="$start" -v end="$EPOCHREALTIME" '
    $1 == "calls" { calls = $2 }
    $1 == "tighter" { print calls, $4, end - start }'
}

mean() {
  awk -v name="$1" '
    { calls += $1; fewer += $2; seconds += $3 }
    END { printf "%-14s %5.1f calls, %4.1f%% fewer transitions, %4.1f s\n", name, calls / NR, fewer / NR, seconds / NR }'
}

# Each fails at random calls, so that its error paths are taken too.
inject_faults() {
  local seed command
  for seed in {1..20}; do
    for command in 'ls -lR .' 'cp -a tree copy' 'rm -rf copy' 'sort -S1k tree/numbers' 'du .' 'id root' \
      'dd if=tree/numbers of=copied' 'sqlite3 db vacuum'; do
      # shellcheck disable=SC2086 # The command is meant to be split.
      timeout 20 "$MVX" run --variants 1 --flow "$work/all.flow" --report-dir "$work/reports" \
        --seed "$seed" --inject '%file:rate=0.05' --inject '%descriptor:rate=0.05' -- $command >/dev/null 2>&1 || (($? != 125))
    done
  done
  [[ ! -e $work/reports ]] || { "$MVX" report "$work/reports" && return 1; }
}

mapfile -t utilities < <(dpkg --listfiles coreutils | grep 'bin/.')
for server in "${SERVERS[@]}"; do measure "$server" | tee -a "$work/figures" | mean "$server"; done
for utility in "${utilities[@]}"; do measure "$utility"; done | tee -a "$work/figures" | mean coreutils
mean all <"$work/figures"

# One file has no room for all the utilities.
"$MVX" flow extract -o "$work/all.flow" "${SERVERS[@]}" bash sh cat chmod cp date dd df du id install ln ls \
  mkdir mkfifo mv nproc od readlink rm seq shuf sort stat sync touch truncate uname
chmod 644 "$work/all.flow"
mkdir -p "$work/files/tree"
seq 2000 >"$work/files/tree/numbers"
(cd "$work/files" && inject_faults)
IFS=,
MVX_TEST_OPTIONS="--flow $work/all.flow" "$TESTS" "${CASES[*]}"
