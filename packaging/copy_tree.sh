#!/usr/bin/env bash
# Copies what stage.sh has laid out to a prefix. Folders that exist keep their owners and modes,
# and files are replaced rather than rewritten, so a running mvx is not disturbed.
# Usage: copy_tree.sh FOLDER PREFIX
set -euo pipefail
umask 022

readonly TREE=$1 PREFIX=$2

while IFS= read -rd '' file; do
  mkdir -p "$(dirname "$PREFIX/$file")"
  cp --no-dereference --remove-destination "$TREE/$file" "$PREFIX/$file"
done < <(find "$TREE" ! -type d -printf '%P\0')
