#!/usr/bin/env bash
# Runs coreutils under seeded fault injection, and lists the crashes and hangs. Each comes with the
# command that repeats it, and has been repeated by that command. See docs/injection.md.
set -euo pipefail

usage() {
  cat <<'END'
Usage: inject_campaign.sh [--seeds N] [--inject SPEC] [--time-limit SECONDS] [-- PROGRAM ARG...]

Runs PROGRAM, or else a set of coreutils, N times each (50), with a new seed each time.
A run that takes longer than the time limit (5) is a hang. MVX names the binary to use.

Exit status: 0 if nothing was found, 1 if all findings repeated, 2 if one did not, 125 for an error.
END
}

fail() {
  echo "inject_campaign: $*" >&2
  exit 125
}

# None of these changes a file, so each run starts from the same state.
readonly INPUT=/etc/passwd
readonly COREUTILS=(
  "base64 $INPUT" "cat $INPUT" "cp $INPUT /dev/null" "cut -d: -f1 $INPUT" "date -d @0"
  "dd if=$INPUT bs=64" "du $INPUT" "head $INPUT" "id" "ls -l $INPUT" "od $INPUT"
  "sha256sum $INPUT" "sort $INPUT" "stat $INPUT" "tac $INPUT" "tail $INPUT" "uniq $INPUT"
  "wc $INPUT"
)
readonly TIMED_OUT=124 MVX_FAILED=125

seeds=50
spec=%file,%descriptor,%memory:rate=3%
time_limit=5
while (($# > 0)); do
  case $1 in
    --seeds) seeds=${2:-} ;;
    --inject) spec=${2:-} ;;
    --time-limit) time_limit=${2:-} ;;
    -h | --help) usage && exit ;;
    --) shift && break ;;
    *) fail "there is no option $1; see --help" ;;
  esac
  shift 2 || fail "$1 needs a value"
done
for number in "$seeds" "$time_limit"; do
  [[ $number =~ ^[1-9][0-9]*$ ]] || fail "'$number' is not a positive whole number"
done

built=$(dirname "$0")/../bazel-bin/mvx/mvx
[[ -x $built ]] || built=mvx
mvx=$(command -v "${MVX:-$built}") || fail "cannot find mvx; run ./dev build, or set MVX"
mvx=$(realpath --no-symlinks "$mvx")

log=$(mktemp)
trap 'rm -f "$log"' EXIT
ulimit -c 0

runs=0 injections=0 crashes=0 hangs=0 not_repeated=0

quoted() {
  local word words=()
  for word; do
    [[ $word =~ ^[[:alnum:]%+,./:=@_-]+$ ]] || word=${word@Q}
    words+=("$word")
  done
  echo "${words[*]}"
}

# Runs a command line, and sets `status` and `faults`. The program may have left a line unfinished.
attempt() {
  status=0
  { eval "$1" || status=$?; } 2>"$log"
  faults=$(grep --text --only-matching 'mvx: injected .*' "$log" || true)
}

# The environment and the streams decide which calls a program makes, so the line fixes them.
try_seed() {
  local seed=$1 line finding
  line="$(quoted timeout -k 1 "$time_limit" env -i PATH=/usr/bin:/bin LC_ALL=C "$mvx" run \
    --variants 1 --inject "$spec" --seed "$seed" -- "${@:2}") </dev/null >/dev/null"
  attempt "$line"
  ((++runs))
  [[ -z $faults ]] || ((injections += $(wc -l <<<"$faults")))
  if ((status >= MVX_FAILED && status < 128)) && [[ -z $faults ]]; then
    fail "$(<"$log")"
  elif ((status == TIMED_OUT || status == 128 + 9)); then
    finding=hang
    ((++hangs))
  elif ((status > 128 && status <= 128 + 64)); then
    finding="crash (SIG$(kill -l "$status"))"
    ((++crashes))
  else
    return 0
  fi

  # A hang may go on injecting until it is ended, so one log need only start with the other.
  local first_status=$status first_faults=$faults verdict=repeats
  attempt "$line"
  if ((status != first_status)) ||
    [[ $faults != "$first_faults"* && $first_faults != "$faults"* ]]; then
    verdict="DOES NOT REPEAT"
    ((++not_repeated))
  fi
  printf '%s of %s, %s\n  last fault: %s\n  %s\n' "$finding" "$2" "$verdict" \
    "${first_faults##*mvx: injected }" "$line"
}

for ((seed = 1; seed <= seeds; ++seed)); do
  if (($# > 0)); then
    try_seed "$seed" "$@"
    continue
  fi
  # Programs start with the same calls, so under one seed all would meet the same fault there.
  for index in "${!COREUTILS[@]}"; do
    read -ra words <<<"${COREUTILS[index]}"
    try_seed $((seed * 100 + index)) "${words[@]}"
  done
done

echo "runs: $runs, injections: $injections, crashes: $crashes, hangs: $hangs," \
  "not repeated: $not_repeated"
((not_repeated == 0)) || exit 2
((crashes + hangs == 0))
