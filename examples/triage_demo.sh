#!/usr/bin/env bash
# Fuzzes record_parser.c with AFL++, and triages what that has found. `./dev demo-triage` runs it.
# Usage: triage_demo.sh MVX FOLDER SECONDS
set -euo pipefail

readonly MVX=$1 FOLDER=$2 SECONDS_TO_FUZZ=$3
readonly FINDINGS_STATUS=123
SOURCE=$(dirname "$(readlink -f "$0")")/record_parser.c

heading() { printf '\n== %s\n' "$*"; }

# Each demo gets a folder of its own.
mkdir -p "$FOLDER"
cd "$(mktemp -d "$FOLDER/XXXXXX")"

heading "Building the parser, for the fuzzer and as it would be shipped"
AFL_QUIET=1 afl-cc -O1 -o parser-afl "$SOURCE"
gcc -O2 -g -o parser "$SOURCE"
mkdir seeds
printf 'T\002hiU\000E\003\002okN\003bobC\004\000\000\000\000' >seeds/all-types

heading "Fuzzing for $SECONDS_TO_FUZZ s"
# These let it run without changing the kernel's settings.
AFL_NO_UI=1 AFL_SKIP_CPUFREQ=1 AFL_I_DONT_CARE_ABOUT_MISSING_CRASHES=1 AFL_NO_AFFINITY=1 \
  afl-fuzz -V "$SECONDS_TO_FUZZ" -i seeds -o afl-out -- ./parser-afl @@ >afl.log
grep -E '^(execs_done|corpus_count|saved_crashes) ' afl-out/default/fuzzer_stats

heading "mvx triage afl-out -o findings --minimize -- ./parser @@"
status=0
timeout --kill-after=5 900 "$MVX" triage afl-out -o findings --minimize -- ./parser @@ || status=$?
if ((status != FINDINGS_STATUS)); then
  echo "triage_demo: mvx has found nothing, and ended with status $status" >&2
  exit 1
fi

heading "The smallest inputs"
jq -r '.findings[] | "\(.function) \(.minimized)"' findings/triage.json | while read -r name input; do
  printf '%-18s' "$name"
  od -An -c -w64 "findings/$input"
done

"$MVX" report findings --format html >findings.html
heading "Open $PWD/findings.html"
