#include "interpose/address_space.h"

#include <sys/mman.h>
#include <sys/shm.h>

#include <algorithm>

#include "interpose/handler.h"
#include "interpose/memory_locks.h"
#include "interpose/protection.h"
#include "interpose/rewriter.h"
#include "interpose/thread.h"

namespace interpose {
namespace {

// The areas of a window. Each fills from a random distance below its top, but the heap.
constexpr Range kCodeArea{4 * kGiB, kCodePartOfWindow};
constexpr Range kHeapArea{388 * kGiB, kEndOfHeapInWindow};
constexpr Range kDataArea{520 * kGiB, 980 * kGiB};
constexpr Range kStackArea{kStartOfStackInWindow, 1020 * kGiB};
constexpr std::size_t kRandomDistance = 16 * kGiB;
constexpr std::size_t kWideRandomDistance = 64 * kGiB;

// Two 32-bit numbers side by side easily look like an address in a window, and a seeded follower
// has to tell them from one. The lower is nearly always small, or text, or a little below zero. So
// of each 4 GiB, the part that is none of those is used first.
constexpr std::size_t kStride = 4 * kGiB;
constexpr Range kQuietPart{0x8100'0000, 0xfe00'0000};
constexpr std::size_t kQuietRoom = kGiB;  // What is left of it wherever an area begins.

// Outside any window, and so the same in every variant.
constexpr Range k32BitArea{kGiB, 2 * kGiB};
constexpr Range kCommonArea{Address{2} << 40, Address{16} << 40};

// What is too large for that goes between the windows, or above them. The kernel puts the monitor
// higher than this, even with the most randomness that it can be set to.
constexpr Address kEndOfReservations = Address{0x6e} << 40;
constexpr Address kLowestAddress = 64 * kKiB;
// A punned jump may land this far from its site.
constexpr std::size_t kJumpReach = 2 * kGiB;

// Twice the kernel's usual limit on mappings.
constinit std::array<AddressMap::Node, 128 * 1024> mappings{};
constinit std::array<std::uint32_t, kCountedTags> tag_counts{};
constinit AddressMap the_map(mappings, tag_counts);

constinit Address own_window = 0;
constinit Address heap_window = 0;  // It has the first stack too.
constinit std::span<const Address> all_windows;
constinit Range code_area;
constinit Range data_area;
constinit Range common_area;
constinit Range heap;  // Ends at the break.
constinit Address stack_end = 0;
// The parts of the shifts that alignment would lose. Only a follower that never leads has any.
constinit std::size_t code_skew = 0;
constinit std::size_t stack_skew = 0;

Range in_window(Address window, Range area) { return {window + area.start, window + area.end}; }

bool is_valid(Address address, std::size_t size) {
  return address % kPageSize == 0 && size <= kAddressLimit && address <= kAddressLimit - size;
}

bool is_used_by_program(Range range) {
  return std::ranges::any_of(the_map.overlapping(range),
                             [](const Mapping& mapping) { return !mapping.attributes.stubs; });
}

// Where the heap and the stack will grow.
bool is_kept_free(Range range) {
  return range.overlaps(in_window(heap_window, kHeapArea)) ||
         range.overlaps(in_window(heap_window, kStackArea));
}

bool is_available(Address address, std::size_t size) {
  const Range range{address, address + size};
  const auto is_foreign = [&](Address window) {
    const Range other{window, window + kWindowSize};
    return other.overlaps(range) && (window != own_window || !other.contains(range));
  };
  return address >= kLowestAddress && is_valid(address, size) && !overlaps_monitor(range) &&
         !is_kept_free(range) && std::ranges::none_of(all_windows, is_foreign) &&
         !is_used_by_program(range);
}

// How far from its edge an area begins. Its quiet part starts at `quiet` in each stride from there.
std::size_t choose_distance(std::uint64_t random, std::size_t limit, std::size_t quiet) {
  if (!prefers_quiet_addresses) return align_down(random % kRandomDistance);
  const std::size_t strides = random % limit / kStride;
  return strides * kStride + quiet + align_down(random / limit % (kQuietPart.size() - kQuietRoom));
}

// What is larger than a stride's quiet room begins with that.
std::optional<Address> find_room_for_data(std::size_t size, std::size_t alignment) {
  for (Range area = data_area; prefers_quiet_addresses;) {
    const std::optional<Address> place = the_map.find_room(area, size, alignment);
    if (!place) break;
    const std::size_t depth = area.end - (*place + size);
    if (depth % kStride < alignment || depth % kStride + size <= kQuietRoom) return place;
    area.end -= align_up(depth, kStride);
    if (area.end <= area.start) break;
  }
  return the_map.find_room(data_area, size, alignment);
}

std::optional<Address> find_room_beside_windows(std::size_t size, std::size_t alignment) {
  for (Address end = kEndOfReservations; end > kCommonArea.start;) {
    Address start = kCommonArea.start;
    for (const Address window : all_windows) {
      if (window < end) start = std::max(start, window + kWindowSize);
    }
    const std::optional<Address> place = the_map.find_room({start, end}, size, alignment);
    if (place && !overlaps_monitor({*place, *place + size}) &&
        !is_kept_free({*place, *place + size}))
      return place;
    end = start - kWindowSize;
  }
  return std::nullopt;
}

// Nothing says any more which files these pages are of.
void detach_new_code(Range range, int protection) {
  for (const auto& [whole, attributes] : the_map.overlapping(range)) {
    if (attributes.contents >= Attributes::kFile && !attributes.shared &&
        (attributes.protection & PROT_EXEC) == 0 && (attributes.tag == 0 || !fills_tagged_files()))
      guarded::detach_from_file(
          {std::max(whole.start, range.start), std::min(whole.end, range.end)}, protection);
  }
}

// The pages of a file's code may be a copy, which has nothing to fall back on.
long discard_guarded_pages(Range range, int advice) {
  Address from = range.start;
  for (const auto& [whole, attributes] : the_map.overlapping(range)) {
    if (attributes.contents < Attributes::kFile || (attributes.protection & PROT_EXEC) == 0)
      continue;
    if (from < whole.start) sys(SYS_madvise, from, whole.start - from, advice);
    from = whole.end;
  }
  return from < range.end ? sys(SYS_madvise, from, range.end - from, advice) : 0;
}

// Readies a range for a new mapping.
long clear_the_way(Address address, std::size_t size, bool replace) {
  if (size == 0 || address % kPageSize != 0) return -EINVAL;
  if (!is_valid(address, size) || !the_map.has_room()) return -ENOMEM;
  const Range range = pages_of(address, size);
  if (overlaps_monitor(range)) return replace ? -ENOMEM : -EEXIST;
  // A load of %gs makes its base 0, and the gate has to fault then.
  if (is_isolated && address < kLowestAddress) return -EPERM;
  if (!replace && is_used_by_program(range)) return -EEXIST;
  withdraw_from(range, true);
  return 0;
}

}  // namespace

void start_address_space(Address window, std::span<const Address> other_windows,
                         const Randomness& randomness, const Shifts& shifts) {
  own_window = heap_window = window;
  all_windows = other_windows;
  const auto down = [&](int i, std::size_t limit) {
    return choose_distance(randomness[i], limit, kStride - kQuietPart.end);
  };
  code_skew = -shifts.code % kHugePageSize;
  stack_skew = shifts.stack % kPageSize;
  code_area = in_window(window, {kCodeArea.start, kCodeArea.end - down(0, kWideRandomDistance) -
                                                      shifts.code - code_skew});
  data_area = in_window(
      window, {kDataArea.start, kDataArea.end - down(1, kWideRandomDistance) - shifts.data});
  common_area = {kCommonArea.start, kCommonArea.end - align_down(randomness[4] % kWindowSize)};
  heap.start = heap.end = window + kHeapArea.start +
                          choose_distance(randomness[2], kRandomDistance, kQuietPart.start) +
                          shifts.heap;
  stack_end = window + kStackArea.end - down(3, kRandomDistance) - align_down(shifts.stack);
}

void carry_address_space(Carrier& carrier) {
  carrier.carry_moved(heap_window, code_area, data_area, common_area, heap, stack_end);
}

void place_data_in(Address window) {
  data_area = in_window(window, {kDataArea.start, data_area.end % kWindowSize});
  if (the_map.find(stack_end - 1) != nullptr) return;
  heap_window = window;
  heap.start = heap.end = window + heap.start % kWindowSize;
  stack_end = window + stack_end % kWindowSize;
}

AddressMap& address_map() { return the_map; }

Address stack_top() { return stack_end; }
Address stack_contents_end() { return stack_end - stack_skew; }
Range heap_of_program() { return heap; }

bool is_spare(Range pages) {
  // Stubs stay clear of where a null pointer with an offset would land.
  return pages.start >= kMiB && pages.start < pages.end && pages.end <= kAddressLimit &&
         !overlaps_monitor(pages) && !is_kept_free(pages) && !is_used_by_program(pages);
}

long choose_address(Address hint, std::size_t size, int flags, Use use) {
  const bool code = use == Use::kCode || use == Use::kCommonCode;
  if (size > kAddressLimit) return -ENOMEM;
  size = align_up(size);
  const bool huge = (flags & MAP_HUGETLB) != 0;
  hint = huge ? align_up(hint, kHugePageSize) : align_down(hint);
  // A runtime's random hint may fall in the own window, where its data would not be common.
  const Range own{own_window, own_window + kWindowSize};
  const bool is_misplaced = !code && own.contains(hint) && !own.contains(data_area);
  if (hint != 0 && !is_misplaced && is_available(hint, size)) return static_cast<long>(hint);

  std::optional<Address> place;
  if ((flags & MAP_32BIT) != 0) {
    place = the_map.find_room(k32BitArea, size, kPageSize);
  } else {
    // ELF segments ask for up to this alignment, and the kernel gives it to huge pages.
    const std::size_t alignment =
        code || huge || size % kHugePageSize == 0 ? kHugePageSize : kPageSize;
    if (code)
      place = the_map.find_room(use == Use::kCode ? code_area : common_area, size, alignment,
                                kJumpReach);
    // The room that is kept around code is far larger than this.
    if (place && !huge) *place += code_skew;
    if (!place && use != Use::kCommon) place = find_room_for_data(size, alignment);
    if (!place) place = the_map.find_room(common_area, size, alignment);
    if (!place) place = find_room_beside_windows(size, alignment);
  }
  return place ? static_cast<long>(*place) : -ENOMEM;
}

long map_memory(Address address, std::size_t size, int protection, int flags, int descriptor,
                std::uint64_t offset, std::uint16_t tag, std::uint16_t file) {
  const bool replace = (flags & MAP_FIXED) != 0 && (flags & MAP_FIXED_NOREPLACE) == 0;
  const bool is_shared = (flags & MAP_SHARED) != 0;
  const bool is_file = (flags & MAP_ANONYMOUS) == 0;
  const bool is_guarded_code = is_isolated && (protection & PROT_EXEC) != 0;
  if (const long error = is_guarded_code ? guarded::check_new_code(protection, is_shared,
                                                                   is_file ? descriptor : -1)
                                         : 0;
      failed(error))
    return error;
  if (const long error = clear_the_way(address, size, replace); failed(error)) return error;
  // With MAP_SHARED_VALIDATE the kernel rejects MAP_FIXED_NOREPLACE, and the range is known free.
  const bool validates = (flags & MAP_TYPE) == MAP_SHARED_VALIDATE;
  const long result = map_pages({address, address + size}, protection,
                                flags | (replace || validates ? MAP_FIXED : MAP_FIXED_NOREPLACE),
                                descriptor, offset);
  if (failed(result)) return result;
  if ((flags & MAP_HUGETLB) != 0) size = align_up(size, kHugePageSize);
  if (const long error = lock_if_asked(pages_of(address, size)); failed(error)) {
    unmap_memory(address, size);
    return error;
  }
  Attributes attributes{.shared = is_shared,
                        .tag = tag,
                        .contents = is_file ? file : std::uint16_t{Attributes::kUntouched},
                        .origin = is_file    ? address - offset
                                  : tag != 0 ? address
                                             : 0};
  attributes.protect(protection);
  the_map.assign(pages_of(address, size), attributes);
  if (is_guarded_code && is_file && !is_shared && (tag == 0 || !fills_tagged_files()) &&
      !guarded::is_trusted(descriptor))
    guarded::detach_from_file(pages_of(address, size), protection);
  return result;
}

long attach_memory(Address address, std::size_t size, int id, int flags, std::uint16_t tag) {
  if (const long error =
          is_isolated && (flags & SHM_EXEC) != 0 ? guarded::check_new_code(PROT_EXEC, true) : 0;
      failed(error))
    return error;
  if (const long error = clear_the_way(address, size, (flags & SHM_REMAP) != 0); failed(error)) {
    return -EINVAL;
  }
  const long result = sys(SYS_shmat, id, address, flags);
  if (is_isolated && !failed(result)) guarded::forget(pages_of(address, size));
  const std::uint8_t protection = PROT_READ | ((flags & SHM_RDONLY) != 0 ? 0 : PROT_WRITE) |
                                  ((flags & SHM_EXEC) != 0 ? PROT_EXEC : 0);
  if (!failed(result))
    the_map.assign(pages_of(address, size),
                   {.protection = protection, .shared = true, .tag = tag, .origin = address});
  return result;
}

long unmap_memory(Address address, std::size_t size) {
  // Nothing is mapped down there, but the range may start there.
  if (is_isolated && address < kLowestAddress && address % kPageSize == 0 && size != 0)
    return address + size <= kLowestAddress
               ? 0
               : unmap_memory(kLowestAddress, address + size - kLowestAddress);
  if (failed(clear_the_way(address, size, true))) return -EINVAL;
  const long result = sys(SYS_munmap, address, size);
  if (!failed(result)) the_map.erase(pages_of(address, size));
  if (!failed(result) && is_isolated) guarded::forget(pages_of(address, size));
  return result;
}

long protect_memory(Address address, std::size_t size, int protection) {
  if (!is_valid(address, size)) return address % kPageSize != 0 ? -EINVAL : -ENOMEM;
  const Range range = pages_of(address, size);
  if (overlaps_monitor(range) || !the_map.has_room()) return -ENOMEM;
  const bool is_guarded_code = is_isolated && (protection & PROT_EXEC) != 0;
  if (const long error = is_guarded_code ? guarded::check_change_to_code(range, protection) : 0;
      failed(error))
    return error;
  withdraw_from(range);
  if ((protection & PROT_EXEC) != 0) unpatch_copied_code(range);
  const long result = protect_pages(range, protection);
  if (is_guarded_code && (!failed(result) || result == -ENOMEM)) detach_new_code(range, protection);
  // A failure may leave part of the range changed. Code of unknown protection is not patched.
  the_map.protect(range, failed(result) ? PROT_NONE : protection);
  return result;
}

long advise_memory(Address address, std::size_t size, int advice) {
  if (!is_valid(address, size)) return -EINVAL;
  const Range range = pages_of(address, size);
  if (overlaps_monitor(range)) return -ENOMEM;
  if (advice == MADV_DONTNEED) withdraw_from(range);
  if (is_isolated && (advice == MADV_DONTNEED || advice == kDontNeedLocked))
    return discard_guarded_pages(range, advice);
  return sys(SYS_madvise, address, size, advice);
}

long choose_remap_address(Address address, std::size_t old_size, std::size_t new_size, int flags) {
  if (!is_valid(address, old_size) || new_size > kAddressLimit) return -EINVAL;
  old_size = align_up(old_size);
  new_size = align_up(new_size);
  const bool must_move = old_size == 0 || (flags & MREMAP_DONTUNMAP) != 0;
  if (!must_move &&
      (new_size <= old_size || is_available(address + old_size, new_size - old_size))) {
    return static_cast<long>(address);
  }
  return (flags & MREMAP_MAYMOVE) != 0 ? choose_address(0, new_size, 0) : -ENOMEM;
}

long remap_memory(Address address, std::size_t old_size, std::size_t new_size, int flags,
                  Address target) {
  if (!is_valid(address, old_size) || !is_valid(target, new_size)) return -EINVAL;
  const Range from = pages_of(address, old_size);
  const Range to = pages_of(target, new_size);
  if (overlaps_monitor(from) || overlaps_monitor(to)) return -EFAULT;
  if (is_isolated && target < kLowestAddress) return -EPERM;
  if (!the_map.has_room()) return -ENOMEM;
  withdraw_from(from);
  withdraw_from(to, !from.overlaps(to));
  const Mapping* source = the_map.find(address);
  Attributes attributes = source != nullptr ? source->attributes : Attributes{};
  if (attributes.origin != 0) attributes.origin += target - address;

  if (target != address) {
    flags |= MREMAP_FIXED;
  } else if ((flags & MREMAP_FIXED) == 0) {
    flags &= ~MREMAP_MAYMOVE;
  }
  if (is_isolated) guarded::scan_anew(from);
  const long result = sys(SYS_mremap, address, old_size, new_size, flags, target);
  if (failed(result)) return result;
  if (is_isolated) guarded::note_remapping(address, to);
  if ((flags & MREMAP_DONTUNMAP) == 0) the_map.erase(from);
  if (the_map.has_room()) the_map.assign(to, attributes);
  if ((attributes.protection & PROT_EXEC) != 0) unpatch_copied_code(to);
  return result;
}

Address set_break(Address wanted) {
  if (wanted < heap.start || wanted > heap_window + kHeapArea.end) return heap.end;
  // An empty heap has no page, even if it starts in the middle of one.
  const auto mapped_end = [](Address end) {
    return end == heap.start ? align_down(end) : align_up(end);
  };
  const Address old_end = mapped_end(heap.end);
  const Address new_end = mapped_end(wanted);
  long result = 0;
  if (new_end > old_end) {
    result = map_memory(old_end, new_end - old_end, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  } else if (new_end < old_end) {
    result = unmap_memory(new_end, old_end - new_end);
  }
  if (!failed(result)) heap.end = wanted;
  return heap.end;
}

}  // namespace interpose
