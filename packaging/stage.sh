#!/usr/bin/env bash
# Lays out all that an installation holds in a new folder, as it goes under a prefix.
# Usage: stage.sh MVX FOLDER, from the root of the checkout
set -euo pipefail
umask 022

readonly MVX=$1 TREE=$2
readonly DOC=$TREE/share/doc/mvx

generate() {
  mkdir -p "$(dirname "$TREE/$2")"
  packaging/from_help.py "$TREE/bin/mvx" "$1" >"$TREE/$2"
}

install -D --strip "$MVX" "$TREE/bin/mvx"
install -D --mode=644 include/mvx/plugin.h "$TREE/include/mvx/plugin.h"

generate man share/man/man1/mvx.1
gzip --best --no-name "$TREE/share/man/man1/mvx.1"
generate bash share/bash-completion/completions/mvx
generate zsh share/zsh/site-functions/_mvx

# The pages keep their places, so that their links to examples and to the header work.
mkdir -p "$DOC/include/mvx"
cp -R README.md CHANGELOG.md docs examples "$DOC"
find "$DOC" -name BUILD.bazel -delete
ln -sr "$TREE/include/mvx/plugin.h" "$DOC/include/mvx/plugin.h"
chmod -R u=rwX,go=rX "$TREE"
