#!/usr/bin/env bash
# Runs every linter, even after one has failed. With --format, reformats the sources instead.
set -euo pipefail

# find does not follow Bazel's symbolic links, and unlike git it works in an unpacked archive.
find_files() {
  find . -name .git -prune -o -type f \( "$@" \) -print
}

mapfile -t sources < <(find_files -name '*.c' -o -name '*.cc' -o -name '*.h')
mapfile -t scripts < <(find_files -name '*.sh' -o -path ./dev -o -path ./.ci/run)

if [[ ${1:-} == --format ]]; then
  exec clang-format-19 -i "${sources[@]}"
fi

failures=()
clang-format-19 --dry-run --Werror "${sources[@]}" || failures+=(clang-format)
shellcheck --external-sources "${scripts[@]}" || failures+=(shellcheck)
bazel build --config=tidy //... || failures+=(clang-tidy)

if ((${#failures[@]} > 0)); then
  echo "lint: failed: ${failures[*]}" >&2
  exit 1
fi
echo "lint: clean"
