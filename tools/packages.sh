# shellcheck shell=bash disable=SC2034
# The Debian 12 packages behind each verb of ./dev, which sources this file.

# Enough for `bazel build //...`, which compiles the test programs too.
BUILD_PACKAGES=(
  bazel-bootstrap bazel-bootstrap-data bazel-rules-cc bazel-rules-java bazel-skylib g++ musl-tools
  catch2 libboost1.81-dev libcli11-dev libelf-dev libfmt-dev liburing-dev libzydis-dev
  nlohmann-json3-dev zlib1g-dev
)
TEST_PACKAGES=(curl golang-go jq lighttpd nginx-light procps tcc wrk)
FORMAT_PACKAGES=(clang-format-19)
LINT_PACKAGES=("${FORMAT_PACKAGES[@]}" clang-tidy-19 shellcheck)
DEMO_PACKAGES=(curl jq nginx-light wrk)
BENCH_PACKAGES=(nginx-light wrk)

# The services among them. We need only their binaries, so a fresh install leaves them disabled.
SERVICES=(lighttpd nginx)
