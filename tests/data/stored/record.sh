#!/usr/bin/env bash
# Records program.c, and learns its flow policy, into /tmp/stored. The files in this folder stand for
# those that users have kept, so a new format adds files and replaces none.
# Usage: record.sh ABSOLUTE_PATH_OF_MVX
set -euo pipefail

mkdir /tmp/stored
gcc -Os -static -nostdlib -ffreestanding -fno-stack-protector -fno-ident -s \
  -Wl,--build-id,-z,noseparate-code -o /tmp/stored/program "$(dirname "$0")/program.c"
echo 'mapped file' >/tmp/stored/text

# A recording holds the environment and the working folder.
cd /
env -i "$1" flow learn -o /tmp/stored/policy.flow -- /tmp/stored/program >/dev/null || (($? == 7))
env -i "$1" run --variants 1 --record /tmp/stored/recording.mvx --summary /tmp/stored/summary.json \
  -- /tmp/stored/program </dev/null 2>&1 | cat || (($? == 7))
