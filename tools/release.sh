# shellcheck shell=bash disable=SC2034
# The last release, whose files `./dev test-upgrade` opens. ./dev sources this file.

RELEASE_COMMIT=eb0bc840ed6d3f7b6d36f2f6e6830cdd3104603c
