// The program's memory. The monitor places whatever the program leaves to the kernel, inside a
// window of addresses that it is given. Everything here needs the lock.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "interpose/address_map.h"
#include "interpose/carrier.h"
#include "interpose/kernel.h"

namespace interpose {

inline constexpr std::size_t kWindowSize = std::size_t{1} << 40;
inline constexpr std::size_t kCodePartOfWindow = 384 * kGiB;
inline constexpr std::size_t kEndOfHeapInWindow = 516 * kGiB;
inline constexpr std::size_t kStartOfStackInWindow = 984 * kGiB;

// The first stack is not taken to grow larger.
inline constexpr std::size_t kMostOfStack = 16 * kGiB;

// Whether memory is placed where its addresses are least like other data.
inline constinit bool prefers_quiet_addresses = true;

using Randomness = std::array<std::uint64_t, 5>;

// How far the heap is moved up, and each other area down. Code and data move by whole pages.
struct Shifts {
  std::size_t code = 0;
  std::size_t heap = 0;
  std::size_t data = 0;
  std::size_t stack = 0;
};

// Equal `randomness` and `shifts` give equal offsets in any window. Hints into `other_windows`,
// which may include the own one, are not followed.
void start_address_space(Address window, std::span<const Address> other_windows,
                         const Randomness& randomness, const Shifts& shifts = {});

// The areas and the break, after start_address_space(). The mappings are left to the caller.
void carry_address_space(Carrier& carrier);

// From now on, only code is placed in the own window. The heap and the stack move too, unless the
// program has started.
void place_data_in(Address window);

// It counts the mappings with each tag below this.
inline constexpr std::size_t kCountedTags = 2048;
AddressMap& address_map();
Address stack_top();
// Where the first stack's contents end, in its last page.
Address stack_contents_end();
Range heap_of_program();
// Whether the rewriter may take this page.
bool is_spare(Range pages);

enum class Use {
  kData,
  kCode,    // Gets room for stubs around it.
  kCommon,  // Lies outside the window.
  kCommonCode,
};

// Chooses the address for an mmap. Returns it or -ENOMEM.
long choose_address(Address hint, std::size_t size, int flags, Use use = Use::kData);

// mmap at exactly `address`, over what is there only with MAP_FIXED. `file` is the
// Attributes::Contents of a descriptor.
long map_memory(Address address, std::size_t size, int protection, int flags, int descriptor,
                std::uint64_t offset, std::uint16_t tag = 0,
                std::uint16_t file = Attributes::kFile);
// shmat at exactly `address`.
long attach_memory(Address address, std::size_t size, int id, int flags, std::uint16_t tag);
long unmap_memory(Address address, std::size_t size);
long protect_memory(Address address, std::size_t size, int protection);
inline constexpr int kDontNeedLocked = 24;  // MADV_DONTNEED_LOCKED
long advise_memory(Address address, std::size_t size, int advice);

// Chooses where an mremap without MREMAP_FIXED ends up. Returns it or -ENOMEM.
long choose_remap_address(Address address, std::size_t old_size, std::size_t new_size, int flags);
// mremap to exactly `target`, which may be `address`.
long remap_memory(Address address, std::size_t old_size, std::size_t new_size, int flags,
                  Address target);

// brk.
Address set_break(Address wanted);

}  // namespace interpose
