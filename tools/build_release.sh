#!/usr/bin/env bash
# Builds mvx as it was at a commit, unless that has been done before, and prints the folder that has
# the result: the binary `mvx`, and the tree `source`.
# Usage: build_release.sh COMMIT
set -euo pipefail

readonly COMMIT=$1
CACHE=$(realpath --canonicalize-missing -- "${XDG_CACHE_HOME:-$HOME/.cache}/mvx/releases")
readonly CACHE

mkdir -p "$CACHE"
# Checkouts share the cache, so one builds while the others wait.
exec {lock}>"$CACHE/$COMMIT.lock"
flock "$lock"

if [[ ! -x $CACHE/$COMMIT/mvx ]]; then
  echo "upgrade: building the release, commit $COMMIT, into $CACHE" >&2
  work=$(mktemp -d "$CACHE/build.XXXXXX")
  # Bazel makes its outputs read-only.
  trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT
  mkdir -p "$work/result/source"
  git archive "$COMMIT" | tar -x -C "$work/result/source"
  (
    cd "$work/result/source"
    # With --batch no server stays behind. Only the monitor, which asks for it, is optimised.
    bazel --batch --output_base="$work/bazel" build --symlink_prefix="$work/bazel-" \
      --copt=-O0 --copt=-U_FORTIFY_SOURCE --noshow_progress //mvx >&2 {lock}>&-
  )
  cp "$work/bazel-bin/mvx/mvx" "$work/result/mvx"
  rm -rf "${CACHE:?}/$COMMIT"
  mv "$work/result" "$CACHE/$COMMIT"
fi
echo "$CACHE/$COMMIT"
