#!/usr/bin/env bash
# Builds the fuzzers in tests/fuzz/ with Clang, and runs one after the other.
# Usage: tools/fuzz.sh [SECONDS [NAME...]]
set -euo pipefail
shopt -s extglob
cd "$(dirname "$0")/.."

# Objects, corpora and findings stay here between runs.
WORK=$(realpath --canonicalize-missing -- "${MVX_FUZZ_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/mvx/fuzz}")
readonly WORK
readonly FUZZERS=(loader elf recording rules report flow extract evidence)
readonly STORED=tests/data/stored
readonly FLAGS=(-std=c++20 -I. -gline-tables-only '-fsanitize=fuzzer,address,undefined'
  -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS)
readonly LIBRARIES=(-ldw -lelf -lfmt -luring -lz -lzstd -lZydis)

# Sets `sources` to the code that a fuzzer tests, and `seeds` to its first inputs.
describe() {
  local calls=(interpose/syscalls/{equivalents,layouts,operations,table}.cc)
  case $1 in
    loader)
      sources=(interpose/{elf_image,exec_target}.cc)
      seeds=("$WORK"/seeds/{library,script})
      ;;
    elf)
      sources=(mvx/elf/{detour_finder,elf_file,function_table,site_finder,string_uses}.cc mvx/quirks/table.cc)
      seeds=("$WORK"/seeds/{library,function})
      ;;
    recording)
      sources=(mvx/base/{error,event_loop,outer_filter}.cc ringbuf/{ring,spill}.cc
        mvx/recording/{entries,feeder,format,kept_bytes,reader,replay_ring,version1}.cc
        variants/protocol/!(*_test).cc)
      seeds=("$STORED"/*.mvx)
      ;;
    rules)
      sources=(mvx/base/error.cc mvx/rules/{pattern_syntax,rule_calls,rule_tables,rules_file}.cc mvx/toml/toml_file.cc
        variants/protocol/pattern.cc "${calls[@]}")
      seeds=("$STORED"/*.toml examples/rules/*.toml)
      ;;
    report)
      sources=(mvx/base/error.cc mvx/view/!(report_command).cc)
      seeds=("$STORED"/*.json tests/data/reports/*.json)
      ;;
    flow)
      sources=(mvx/base/error.cc mvx/flow/policy_file.cc "${calls[@]}")
      seeds=("$STORED"/*.flow)
      ;;
    extract)
      sources=(mvx/base/error.cc mvx/extract/!(command|libraries).cc mvx/flow/policy_file.cc "${calls[@]}")
      seeds=("$WORK"/seeds/{fixed,movable})
      ;;
    evidence)
      sources=(mvx/report/thread_dump.cc)
      seeds=("$WORK/seeds/zeroes")
      ;;
    *) fail "there is no fuzzer \"$1\"; there are: ${FUZZERS[*]}" ;;
  esac
}

fail() {
  echo "fuzz: $1" >&2
  exit 2
}

make_seeds() {
  mkdir -p "$WORK/seeds"
  clang++-19 -shared -nostdlib -Wl,--eh-frame-hdr,-z,noseparate-code,-z,norelro \
    -o "$WORK/seeds/library" tests/fuzz/elf_seed.s
  objcopy --output-target=binary --only-section=.text "$WORK/seeds/library" "$WORK/seeds/function"
  truncate --size=-5 "$WORK/seeds/function" # Its table is not code.
  local program=(clang-19 -nostdlib -fexceptions -s tests/fuzz/extract_seed.c
    '-Wl,--entry=start,--unresolved-symbols=ignore-all,-z,noseparate-code')
  "${program[@]}" -fno-pic -static -o "$WORK/seeds/fixed"
  "${program[@]}" -fPIC -shared -Wl,-z,pack-relative-relocs -o "$WORK/seeds/movable"
  echo '#! /usr/bin/env -S sh -e ' >"$WORK/seeds/script"
  head --bytes=12K /dev/zero >"$WORK/seeds/zeroes"
}

# Make knows which objects are current, and Clang tells it the headers of each.
build() {
  local objects=("tests/fuzz/$1_fuzzer.cc" "${sources[@]}")
  make --silent --jobs="${MVX_FUZZ_JOBS:-$(nproc)}" --file=- "$WORK/$1_fuzzer" <<END
objects = $(printf "${WORK//%/%%}/objects/%s.o " "${objects[@]}")
$WORK/$1_fuzzer: \$(objects)
	clang++-19 ${FLAGS[*]} -o \$@ \$^ ${LIBRARIES[*]}
$WORK/objects/%.o: %
	mkdir -p \$(@D)
	clang++-19 ${FLAGS[*]} ${MVX_FUZZ_OPTIMISE:--O1} -MMD -MP -c -o \$@ \$<
-include \$(objects:.o=.d)
END
}

run() {
  local name=$1 corpus=$WORK/corpus/$1 log=$WORK/$1.log
  mkdir -p "$corpus" "$WORK/findings"
  cp -- "${seeds[@]}" "$corpus"
  if ASAN_OPTIONS=allow_addr2line=1 UBSAN_OPTIONS=allow_addr2line=1:print_stacktrace=1 \
    "$WORK/${name}_fuzzer" -max_total_time="$seconds" -max_len=32768 -timeout=20 \
    -artifact_prefix="$WORK/findings/$name-" "$corpus" >"$log" 2>&1; then
    echo "$name: no finding; $(tail --lines=1 "$log" | tr D d)"
    return
  fi
  grep --text --invert-match '^#[0-9]' "$log" | tail --lines=60 | cut --characters=-200
  echo "$name: FAILED; the log is $log"
  return 1
}

seconds=${1:-600}
[[ $seconds =~ ^[1-9][0-9]*$ ]] || fail "\"$seconds\" is not a number of seconds"
[[ $WORK != *[[:space:]]* ]] || fail "Make cannot work in \"$WORK\"; set MVX_FUZZ_DIR"
names=("${@:2}")
((${#names[@]} > 0)) || names=("${FUZZERS[@]}")
for name in "${names[@]}"; do describe "$name"; done

make_seeds
status=0
for name in "${names[@]}"; do
  describe "$name"
  build "$name"
  run "$name" || status=1
done
exit "$status"
