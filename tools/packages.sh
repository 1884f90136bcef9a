# shellcheck shell=bash disable=SC2034
# The Debian 12 packages behind each verb of ./dev, which sources this file.

# Enough for `bazel build //...`, which compiles the test programs too.
BUILD_PACKAGES=(
  bazel-bootstrap bazel-bootstrap-data bazel-rules-cc bazel-rules-java bazel-skylib g++ musl-tools
  catch2 libboost1.81-dev libbz2-dev libcli11-dev libdw-dev libelf-dev libfmt-dev liblzma-dev
  libsqlite3-dev libtomlplusplus-dev liburing-dev libzstd-dev libzydis-dev nlohmann-json3-dev
  zlib1g-dev
)
SOAK_PACKAGES=(apache2-utils libmemcached-tools memcached nginx-light redis-server redis-tools)
TEST_PACKAGES=(
  "${SOAK_PACKAGES[@]}" apache2-bin beanstalkd chromium curl default-jdk-headless gdb git
  golang-go gunicorn haproxy jq libnss-wrapper lighttpd make man-db nodejs openssh-client
  openssh-server openssl postgresql-15 postgresql-client-15 procps python3 ruby ruby-beaneater
  sqlite3 strace stress-ng tcc vsftpd wrk xz-utils
  e2fsprogs ethtool iproute2 iptables libfcgi-bin libpython3.11-testsuite mariadb-server net-tools
  nscd php8.2-fpm varnish clang-19 libclang-rt-19-dev libxml2-utils
)
FUZZ_PACKAGES=(clang-19 libclang-rt-19-dev make)
FORMAT_PACKAGES=(clang-format-19)
# Earlier versions of clang-tidy also walk through all system headers, and take three times as long.
LINT_PACKAGES=("${FORMAT_PACKAGES[@]}" clang-tidy-22 shellcheck)
AFL_PACKAGES=(afl++ jq)
DEMO_PACKAGES=(curl jq nginx-light wrk)
BENCH_PACKAGES=(
  beanstalkd lighttpd memcached nginx-light openssl postgresql-15 redis-server redis-tools strace wrk
)
INSTALL_PACKAGES=(python3)
PACKAGE_TEST_PACKAGES=(debian-archive-keyring debootstrap git jq)
SYSTEMD_PACKAGES=(
  curl jq logrotate nginx-light openssh-client openssh-server postgresql-15 procps python3
  redis-server systemd
)
TRIAL_PACKAGES=(
  apache2 apache2-utils curl haproxy iproute2 jq mariadb-server nginx-light openssh-client
  openssh-server postgresql-15 procps redis-server ssl-cert
)
VM_PACKAGES=(apparmor busybox-static kmod qemu-system-x86)

# The services among them. We need only their binaries, so a fresh install leaves them disabled.
SERVICES=(
  apache2 apache-htcacheclean apparmor beanstalkd haproxy lighttpd mariadb memcached nginx nscd php8.2-fpm postgresql
  redis-server ssh varnish varnishncsa vsftpd
)
