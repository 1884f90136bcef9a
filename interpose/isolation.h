// Guarding the monitor against the program with protection keys. The rules:
//
// - All the monitor's memory has a key that the program lacks. The gate raises the right, and
//   lowers it on the way out (isolation/gate.S).
// - No code is exempt from Syscall User Dispatch. Only the monitor can write the selector.
// - No code that the program can run changes PKRU or %gs (isolation/code_guard.cc).
// - The monitor does not use its own memory where the program has named it, and the kernel makes
//   the program's calls with the program's rights.
//
// None of this shows in a record, so a run that is isolated replays where it is not.
#pragma once

#include <sys/mman.h>

#include <span>
#include <utility>

#include "interpose/syscalls/table.h"
#include "interpose/thread.h"

namespace interpose {

[[gnu::visibility("hidden")]] extern constinit bool is_isolated asm("mvx_is_isolated");

enum class Key : std::uint8_t { kProgram, kMonitor, kReadOnly };

// For the first thread, before it has armed any trap. `kernel_stack` is as in start_program().
void start_isolation(Thread& thread, const std::uint64_t* kernel_stack);
void open_mailbox(Thread& thread);
// Whether the compiler has happened to put bytes into the monitor that would undo the isolation.
bool has_stray_key_instruction();

// These two are for a process that is isolated. The first returns 0 or an error.
long try_key(Range pages, int protection, Key key);
void set_key(Range pages, int protection, Key key);

// mmap for the monitor's own use.
long map_own_memory(Address address, std::size_t size, int protection, int flags, int file = -1,
                    std::uint64_t offset = 0);

// Lets the program use some of the monitor's memory, which has these pages to itself.
inline void lend_to_program(std::span<const std::byte> bytes) {
  if (is_isolated)
    set_key(pages_of(address_of(bytes.data()), bytes.size()), PROT_READ | PROT_WRITE,
            Key::kProgram);
}

// A byte that is zero, and that the program can read but not write.
inline constinit Address open_zero = 0;

// No lower address is guarded.
inline constinit Address lowest_guarded = UINT64_MAX;
[[gnu::noinline]] bool is_guarded_here(Range range, bool writes);

// Whether the monitor has to take this memory for unmapped, where the program may have named it.
// Only the start counts, since nothing is mapped on either side of the monitor.
inline bool is_guarded(Address address, std::size_t size, bool writes) {
  return __builtin_expect(address >= lowest_guarded, false) &&
         is_guarded_here({address, address + size}, writes);
}

// An address from the program for the kernel, in a call that has the monitor's rights.
inline Address unless_guarded(Address address) {
  return address >= lowest_guarded && overlaps_monitor({address, address + 1}) ? kAddressLimit
                                                                               : address;
}

// While one exists, the functions for the program's memory also work on some of the monitor's.
class OwnMemory {
 public:
  // All of it. No address from the program may be used meanwhile.
  OwnMemory() : OwnMemory(Range{0, UINT64_MAX}) {}
  OwnMemory(const void* start, std::size_t size)
      : OwnMemory(Range{address_of(start), address_of(start) + size}) {}
  explicit OwnMemory(Range range) {
    if (is_isolated) [[unlikely]]
      outer_ = std::exchange(current_thread().own_memory, range);
  }
  OwnMemory(const OwnMemory&) = delete;
  OwnMemory& operator=(const OwnMemory&) = delete;
  ~OwnMemory() {
    if (is_isolated) [[unlikely]]
      current_thread().own_memory = outer_;
  }

 private:
  Range outer_;
};

inline volatile std::uint8_t& selector_of(Thread& thread) {
  return *reinterpret_cast<std::uint8_t*>(address_of(&thread) + THREAD_SELECTOR);
}

// As interruptible_call(), but the kernel can use only memory that the program could.
extern "C" long mvx_call_as_program(std::uint32_t number, const syscalls::Arguments& arguments);

}  // namespace interpose
