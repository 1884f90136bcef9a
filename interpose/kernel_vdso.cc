#include "interpose/kernel_vdso.h"

#include <elf.h>
#include <sys/time.h>

#include <atomic>
#include <ctime>
#include <string_view>

#include "interpose/program_memory.h"

namespace interpose {
namespace {

using GetTime = int (*)(clockid_t, timespec*);

// Many programs never read a clock, so the function is looked up when it is first needed.
constinit std::atomic<Address> vdso = 0;
constinit std::atomic<GetTime> get_time = nullptr;

// The image is linked at 0, and its hash table's second word is the number of symbols.
[[gnu::noinline]] GetTime look_up(Address image) {
  const auto& header = *reinterpret_cast<const Elf64_Ehdr*>(image);
  Address tables[DT_SYMTAB + 1] = {};
  for (const auto& segment :
       std::span(reinterpret_cast<const Elf64_Phdr*>(image + header.e_phoff), header.e_phnum)) {
    if (segment.p_type != PT_DYNAMIC) continue;
    for (const auto* entry = reinterpret_cast<const Elf64_Dyn*>(image + segment.p_offset);
         entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag <= DT_SYMTAB) tables[entry->d_tag] = image + entry->d_un.d_ptr;
    }
  }
  if (tables[DT_HASH] == 0) return nullptr;
  const std::uint32_t count = reinterpret_cast<const std::uint32_t*>(tables[DT_HASH])[1];
  for (const Elf64_Sym& symbol :
       std::span(reinterpret_cast<const Elf64_Sym*>(tables[DT_SYMTAB]), count)) {
    if (std::string_view(reinterpret_cast<const char*>(tables[DT_STRTAB] + symbol.st_name)) ==
        "__vdso_clock_gettime") {
      return reinterpret_cast<GetTime>(image + symbol.st_value);
    }
  }
  return nullptr;
}

std::optional<timespec> now(clockid_t clock) {
  constexpr unsigned kServed = 1 << CLOCK_REALTIME | 1 << CLOCK_MONOTONIC |
                               1 << CLOCK_MONOTONIC_RAW | 1 << CLOCK_REALTIME_COARSE |
                               1 << CLOCK_MONOTONIC_COARSE | 1 << CLOCK_BOOTTIME | 1 << CLOCK_TAI;
  if (clock < 0 || clock > CLOCK_TAI || (kServed >> clock & 1) == 0) return std::nullopt;
  if (vdso.load(std::memory_order_relaxed) != 0) [[unlikely]] {
    if (const Address image = vdso.exchange(0)) get_time = look_up(image);
  }
  const GetTime function = get_time.load(std::memory_order_relaxed);
  timespec time{};
  if (function == nullptr || function(clock, &time) != 0) return std::nullopt;
  return time;
}

}  // namespace

void set_kernel_vdso(Address image) { vdso = image; }

void stop_using_kernel_vdso() { get_time = nullptr; }

std::optional<long> read_clock(std::uint32_t number, const syscalls::Arguments& arguments) {
  if (number == SYS_clock_gettime) {
    const std::optional<timespec> time = now(static_cast<clockid_t>(arguments[0]));
    if (time && store(arguments[1], *time)) return 0;
  } else if (number == SYS_gettimeofday && arguments[1] == 0) {
    const std::optional<timespec> time = now(CLOCK_REALTIME);
    if (time && store(arguments[0], timeval{time->tv_sec, time->tv_nsec / 1000})) return 0;
  } else if (number == SYS_time) {
    const std::optional<timespec> time = now(CLOCK_REALTIME_COARSE);
    if (time && (arguments[0] == 0 || store(arguments[0], time->tv_sec))) return time->tv_sec;
  }
  return std::nullopt;
}

}  // namespace interpose
