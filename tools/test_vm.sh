#!/usr/bin/env bash
# Runs end-to-end tests on Debian's own kernel under QEMU, and ends with a count of test cases.
set -euo pipefail

readonly CORE_TOPICS=(interposition replication processes signals threads disjoint apparmor)
# The cloud kernel lacks 9p, through which the guest sees this machine's programs.
readonly KERNEL_PACKAGE=linux-image-amd64 ISOLATING_KERNEL_PACKAGE=linux-image-6.12-amd64
readonly MODULES=(virtio_pci 9pnet_virtio 9p)
readonly CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/mvx
readonly SECONDS_PER_TOPIC=1200

usage() {
  cat <<END
Usage: ./dev test-vm [--mode MODE] [--case NAME] [--isolate] [--kvm] [TOPIC...]

Runs //tests:TOPIC_test on Debian's kernel, with AppArmor on. The guest has no network, and sees this
machine's files read-only. The topics default to:
${CORE_TOPICS[*]}.
Without a topic or --isolate, they run again with --isolate, and so does the topic isolation.

  --mode MODE  A value of MVX_TEST_MODE, or all. The default is user.
  --case NAME  Only the cases with this name; * is a wildcard.
  --isolate    On Linux 6.12, with --isolate for every run.
  --kvm        Faster than emulation, but in some virtual machines the guest never boots.
END
}

# Unpacks the kernel once, without installing it, and prints its folder.
fetch_kernel() {
  local package folder
  package=$(apt-cache depends "$1" | awk '$1 == "Depends:" { print $2; exit }')
  folder=$CACHE/${package:?apt does not know $1; run apt-get update}
  if [[ ! -d $folder ]]; then
    (cd "$work" && apt-get download --quiet -o APT::Sandbox::User="$(id -un)" "$package") >&2
    mkdir -p "$folder.partial"
    dpkg-deb --fsys-tarfile "$work/$package"_*.deb |
      tar --extract --directory="$folder.partial" --wildcards './boot/vmlinuz-*' \
        '*/kernel/drivers/virtio' '*/kernel/net/9p' '*/kernel/fs'
    find "$folder.partial" -name '*.ko.xz' -exec unxz {} +
    mv "$folder.partial" "$folder"
  fi
  echo "$folder"
}

# Prints the file of each module after those that it depends on.
list_modules() {
  local name file dependencies
  for name; do
    file=$(find "$kernel" -name "$name.ko")
    [[ $file ]] || continue # It is built in.
    IFS=, read -ra dependencies < <(modinfo --field=depends "$file")
    list_modules "${dependencies[@]}"
    echo "$file"
  done
}

make_initramfs() {
  local root=$work/initramfs file
  rm -rf "$root"
  install -D /bin/busybox "$root/bin/busybox"
  install tools/vm_init.sh "$root/init"
  while read -r file; do
    cp "$file" "$root"
    basename "$file"
  done < <(list_modules "${MODULES[@]}" | awk '!seen[$0]++') >"$root/modules"
  (cd "$root" && find . | busybox cpio -o -H newc 2>/dev/null) >"$work/initramfs.cpio"
}

# Copies, because the guest has a /tmp of its own and Bazel's files may be in ours.
stage_tests() {
  local topic
  mkdir "$share"
  cp -RL "bazel-bin/tests/${topics[0]}_test.runfiles/mvx" "$share/runfiles"
  for topic in "${topics[@]}"; do cp "bazel-bin/tests/${topic}_test" "$share"; done
  chmod -R u+w "$share"
  [[ $mode == all ]] || echo "$mode" >"$share/mode"
  echo "$case_name" >"$share/case"
}

# Each topic gets a boot of its own, so a hung or crashed guest costs only that topic.
boot() {
  # With SMAP, Debian's QEMU 7.2 faults on the monitor's iretq as if the kernel had read the stack.
  local topic=$1 machine=(-accel tcg -cpu 'max,smap=off')
  local options='console=ttyS0 quiet panic=-1 mitigations=off cryptomgr.notests apparmor=1'
  ! $kvm || machine=(-accel kvm -cpu max)
  timeout --foreground --signal=KILL "$SECONDS_PER_TOPIC" qemu-system-x86_64 "${machine[@]}" \
    -smp 2 -m 1G -nodefaults -nic none -display none -no-reboot -serial "file:$work/console" \
    -kernel "$kernel"/boot/vmlinuz-* -initrd "$work/initramfs.cpio" \
    -append "$options topic=$topic isolate=$isolate" \
    -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap \
    -virtfs "local,path=$share,mount_tag=share,security_model=none" </dev/null
}

run_topics() {
  (($# > 2)) || return 0
  kernel=$(fetch_kernel "$1") isolate=$2
  shift 2
  make_initramfs
  for topic; do
    log=$share/$topic.log verdict=FAILED SECONDS=0
    : >"$log"
    rm -f "$share/$topic.passed"
    boot "$topic" || echo "test-vm: QEMU ended with status $?" >&2
    [[ ! -e $share/$topic.passed ]] || verdict=PASSED
    if [[ $verdict == PASSED ]]; then
      grep --text '^SKIPPED: ' "$log" || true
    else
      cat "$work/console" "$log" || true
    fi
    echo "${topic}_test $verdict in $SECONDS s on $(head -n 1 "$log")"
    counts=$(awk -v verdict="$verdict" -f tools/count_cases.awk "$log")
    read -r log_passed log_failed log_skipped <<<"$counts"
    ((passed += log_passed, failed += log_failed, skipped += log_skipped, 1))
  done
}

mode=user case_name='*' kvm=false isolate=false topics=()
while (($# > 0)); do
  case $1 in
    --mode) mode=${2:?needs a value} && shift ;;
    --case) case_name=${2:?needs a value} && shift ;;
    --isolate) isolate=true ;;
    --kvm) kvm=true ;;
    -h | --help) usage && exit ;;
    -*) usage >&2 && exit 2 ;;
    *) topics+=("$1") ;;
  esac
  shift
done
# The topics for each kernel.
plain=() isolated=()
if ((${#topics[@]} == 0)); then
  topics=("${CORE_TOPICS[@]}" isolation)
  isolated=("${topics[@]}")
  $isolate || plain=("${CORE_TOPICS[@]}")
elif $isolate; then
  isolated=("${topics[@]}")
else
  plain=("${topics[@]}")
fi

targets=("${topics[@]/#///tests:}")
bazel build "${targets[@]/%/_test}"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
share=$work/share
stage_tests
passed=0 failed=0 skipped=0
run_topics "$KERNEL_PACKAGE" false "${plain[@]}"
run_topics "$ISOLATING_KERNEL_PACKAGE" true "${isolated[@]}"

echo "$passed passed, $failed failed, $skipped skipped"
((failed == 0 && passed + skipped > 0))
