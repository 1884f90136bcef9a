#!/usr/bin/env bash
# Runs every linter, even after one has failed. With --format, reformats the sources instead.
set -euo pipefail

# find does not follow Bazel's symbolic links, and unlike git it works in an unpacked archive.
find_files() {
  find . -name .git -prune -o -type f \( "$@" \) -print
}

mapfile -t sources < <(find_files -name '*.c' -o -name '*.cc' -o -name '*.h')
mapfile -t scripts < <(find_files -name '*.sh' -o -path ./dev -o -path ./.ci/run)
# For //..., a Bazel with other outputs would follow those links.
mapfile -t packages < <(find_files -name BUILD.bazel | sed -E 's|^\./|//|; s|/?BUILD.bazel$|:all|; s|^/:|//:|')

if [[ ${1:-} == --format ]]; then
  exec clang-format-19 -i "${sources[@]}"
fi

failures=()
clang-format-19 --dry-run --Werror "${sources[@]}" || failures+=(clang-format)
shellcheck --external-sources "${scripts[@]}" || failures+=(shellcheck)
# With outputs of its own, it need not wait for a build or a test to end.
bazel --batch --output_user_root="${XDG_CACHE_HOME:-$HOME/.cache}/mvx/lint" \
  build --config=tidy --symlink_prefix=/ "${packages[@]}" || failures+=(clang-tidy)

if ((${#failures[@]} > 0)); then
  echo "lint: failed: ${failures[*]}" >&2
  exit 1
fi
echo "lint: clean"
