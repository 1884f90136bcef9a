#!/usr/bin/env bash
# Usage: cpython.sh MVX [MODULE...]
#
# Runs modules of CPython's own tests natively and under mvx, by default those of cpython_modules.txt. Each
# test must have the same result in both, and no follower may diverge.
set -euo pipefail

mvx=$(readlink -f "$1")
shift
if (($# == 0)); then
  mapfile -t modules < <(grep -o 'test_[a-z0-9_]*' "$(dirname "$0")/cpython_modules.txt")
  set -- "${modules[@]}"
fi
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# Runs a module behind the other arguments, and prints the result of each of its tests. Those of
# VSOCK would listen to a virtual machine's host, and those of UDP-Lite break the runner where the
# kernel lacks it.
list_results() {
  rm -f results.xml
  timeout --kill-after=5 900 "${@:2}" /usr/bin/python3 -m test --junit-xml results.xml \
    --ignore '*VSOCK*' --ignore '*UDPLITE*' "$1" </dev/null >log 2>&1 || true
  /usr/bin/python3 - <<'END'
from xml.etree import ElementTree
for case in ElementTree.parse("results.xml").iter("testcase"):
    print(case.get("name"), *[part.tag for part in case if not part.tag.startswith("system-")])
END
}

passed=0 failed=0
for module; do
  SECONDS=0
  list_results "$module" >native || true
  native_seconds=$SECONDS
  echo '{}' >summary.json
  list_results "$module" "$mvx" run --summary summary.json --report-dir reports -- >watched || true
  if [[ -s native ]] && diff native watched >differences &&
    jq --exit-status '.divergences == 0 and .variants[1].state == "exited"' summary.json >/dev/null; then
    ((++passed))
    echo "$module: $(wc -l <native) tests agree ($native_seconds s, $((SECONDS - native_seconds)) s under mvx)"
  else
    ((++failed))
    echo "FAILED: $module"
    { grep --text '^mvx:' log; grep '^[<>]' differences | head; } || true
  fi
done
echo "$passed passed, $failed failed"
((failed == 0))
