#!/usr/bin/env bash
# Runs `bazel test` and ends with a count of test cases, where Bazel counts only binaries.
set -euo pipefail

targets=(//...)
for argument; do
  [[ $argument != //* ]] || targets=()
done

events=$(mktemp)
trap 'rm -f "$events"' EXIT

status=0
bazel test --keep_going --build_event_json_file="$events" "${targets[@]}" "$@" || status=$?

# Bazel's events name this run's logs; its folder of logs also holds those of earlier runs.
list_results() {
  jq --raw-output '.testResult // empty
    | .status + " " + (.testActionOutput[]? | select(.name == "test.log").uri | ltrimstr("file://"))
  ' "$events"
}

passed=0 failed=0 skipped=0
while read -r verdict uri_path; do
  log=$(printf '%b' "${uri_path//%/\\x}")
  counts=$(awk -v verdict="$verdict" -f tools/count_cases.awk "$log")
  read -r log_passed log_failed log_skipped <<<"$counts"
  ((passed += log_passed, failed += log_failed, skipped += log_skipped, 1))
  grep --text '^SKIPPED: ' "$log" || true
  [[ $verdict != PASSED ]] || continue
  echo "FAILED: $(basename "$(dirname "$log")"): $verdict"
  awk -f tools/failed_cases.awk "$log"
done < <(list_results)

# A target that did not build has no log, and the last line must not read as a success.
if ((status != 0 && failed == 0)); then failed=1; fi

echo "$passed passed, $failed failed, $skipped skipped"
exit "$status"
