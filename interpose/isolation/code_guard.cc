#include "interpose/isolation/code_guard.h"

#include <algorithm>

#include "interpose/address_space.h"
#include "interpose/code_writer.h"
#include "interpose/handler.h"
#include "interpose/isolation/scanner.h"
#include "interpose/lock.h"
#include "interpose/program_memory.h"
#include "interpose/x86/instruction.h"

namespace interpose::guarded {
namespace {

constexpr int kReadWrite = PROT_READ | PROT_WRITE;
// Code that is not writable is scanned in pieces of this size, to save faults and mappings.
constexpr std::size_t kPieceSize = 64 * kKiB;

// The pages that are meant to be executable. The monitor's features change protections too, so this
// is not the program's view.
constinit std::array<AddressMap::Node, 64 * 1024> storage{};
constinit AddressMap code(storage);
// It is held from before a scan until the pages are executable, and for any change that could make
// them writable. It comes after the_lock.
constinit Lock code_lock;

class Held {
 public:
  Held() { code_lock.lock(); }
  Held(const Held&) = delete;
  Held& operator=(const Held&) = delete;
  ~Held() { code_lock.unlock(); }
};

Key key_of(Range pages) {
  return guest_range().contains(pages.start) ? Key::kMonitor : Key::kProgram;
}

// Code that can only be executed would get a key from the kernel.
int before_scan(int protection) {
  return (protection & PROT_EXEC) == 0 || has_lapsed ? protection
                                                     : (protection & ~PROT_EXEC) | PROT_READ;
}

void note(Range pages, int protection, bool grows_down = false) {
  if (grows_down && pages.end <= stack_top() && stack_top() - pages.end < kMostOfStack)
    pages.start = stack_top() - kMostOfStack;
  if (!code.has_room()) fail("the program has too many executable mappings");
  if ((protection & PROT_EXEC) == 0) return code.erase(pages);
  code.assign(pages,
              {.protection = static_cast<std::uint8_t>(protection & (kReadWrite | PROT_EXEC))});
  has_writable_code |= (protection & PROT_WRITE) != 0;
}

void copy_held(std::span<std::uint8_t> to, Address from) {
  for (std::size_t done = 0, step = 0; done < to.size(); done += step) {
    step = std::min(to.size() - done, kPageSize - (from + done) % kPageSize);
    if (code.find(from + done) == nullptr ||
        mvx_copy(address_of(&to[done]), from + done, step) != 0)
      std::ranges::fill(to.subspan(done, step), 0);
  }
}

// One may begin or end in a neighbour. If that changes later, it is scanned with this page's edge.
std::optional<Address> scan(Range pages) {
  constexpr std::size_t kEdge = Instruction::kMaxSize + 1;
  std::array<std::uint8_t, kPageSize + 2 * kEdge> copy;
  for (Address page = pages.start; page < pages.end; page += kPageSize) {
    copy_held(copy, page - kEdge);
    if (const auto found = find_key_instruction(copy, kEdge + 1 - kKeyInstructionSize))
      return page - kEdge + *found;
  }
  return std::nullopt;
}

// The pages are not writable.
std::optional<Address> enable_if_clean(Range pages) {
  const std::optional<Address> found = has_lapsed ? std::nullopt : scan(pages);
  if (!found && failed(try_key(pages, kCodeProtection, key_of(pages))) &&
      !map_through_file(pages, true, pages.start, {}))
    fail("cannot make the program's code executable");
  return found;
}

}  // namespace

bool lapse(std::string_view cause) {
  return has_lapsed = has_lapsed || lets_isolation_lapse(current_thread(), cause);
}

int code_protection_at(Address address) {
  const Held held;
  const Mapping* mapping = code.find(address);
  return mapping != nullptr ? mapping->attributes.protection : 0;
}

void copy_code(std::span<std::uint8_t> to, Address from) {
  const Held held;
  copy_held(to, from);
}

std::optional<Address> enable_code(Address address) {
  const Held held;
  const Mapping* mapping = code.find(address);
  const Range page = pages_of(address, 1);
  if (mapping == nullptr) return std::nullopt;
  const int protection = mapping->attributes.protection;
  if (has_lapsed && !failed(try_key(page, protection, key_of(page)))) return std::nullopt;
  if ((protection & PROT_WRITE) == 0) {
    const Address start = align_down(address, kPieceSize);
    const Range piece{std::max(start, mapping->range.start),
                      std::min(start + kPieceSize, mapping->range.end)};
    if (!has_lapsed && !scan(piece) && !failed(try_key(piece, kCodeProtection, key_of(page))))
      return std::nullopt;
  }
  set_key(page, PROT_READ, key_of(page));
  return enable_if_clean(page);
}

void open_code(Range pages) {
  const Held held;
  for (const auto& [whole, attributes] : code.overlapping(pages)) {
    if ((attributes.protection & PROT_WRITE) != 0)
      try_key({std::max(whole.start, pages.start), std::min(whole.end, pages.end)},
              before_scan(attributes.protection), key_of(pages));
  }
}

void open_for_kernel(Range range) {
  if (range.start >= range.end || range.end > kAddressLimit ||
      (code_protection_at(range.start) & PROT_WRITE) == 0)
    return;
  const Range pages = pages_of(range.start, range.size());
  rearm(pages);
  open_code(pages);
}

long map(Range pages, int protection, int flags, int file, std::uint64_t offset) {
  const Held held;
  if ((protection & PROT_EXEC) != 0 && (flags & MAP_SHARED) != 0 && !lapse(kSharedCode))
    return -EACCES;
  const long result =
      key_of(pages) == Key::kMonitor
          ? map_own_memory(pages.start, pages.size(), before_scan(protection), flags, file, offset)
          : sys(SYS_mmap, pages.start, pages.size(), before_scan(protection), flags, file, offset);
  if (!failed(result))
    note(pages_of(result, pages.size()), protection, (flags & MAP_GROWSDOWN) != 0);
  return result;
}

long protect(Range pages, int protection) {
  const Held held;
  const long result = sys(SYS_mprotect, pages.start, pages.size(), before_scan(protection));
  // With this error, a part has been changed.
  if (!failed(result) || result == -ENOMEM)
    note(pages_of(pages.start, pages.size()), protection, (protection & PROT_GROWSDOWN) != 0);
  return result;
}

void detach_from_file(Range pages, int protection) {
  if (has_lapsed) return;
  const Held held;
  const long copy = choose_address(0, pages.size(), 0);
  if (failed(copy) || failed(sys(SYS_mmap, copy, pages.size(), kReadWrite,
                                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0)))
    fail("no memory for a copy of the program's code");
  copy_readable_part(reinterpret_cast<void*>(copy), pages.start, pages.size());
  if (failed(sys(SYS_mprotect, copy, pages.size(), before_scan(protection) & kReadWrite)) ||
      failed(sys(SYS_mremap, copy, pages.size(), pages.size(), MREMAP_MAYMOVE | MREMAP_FIXED,
                 pages.start)))
    fail("no memory for a copy of the program's code");
}

void scan_anew(Range pages) {
  const Held held;
  for (const auto& [whole, attributes] : code.overlapping(pages)) {
    const Range part{std::max(whole.start, pages.start), std::min(whole.end, pages.end)};
    // The kernel may have no mapping there, and then moves none.
    const long error = try_key(part, before_scan(attributes.protection), Key::kProgram);
    if (failed(error) && error != -ENOMEM) fail("cannot give memory its protection key");
  }
}

void note_remapping(Address from, Range to) {
  const int protection = code_protection_at(from);
  const Held held;
  note(to, protection);
}

void forget(Range pages) {
  const Held held;
  note(pages, PROT_NONE);
}

// A thread that fetches from the pages meanwhile faults, and waits for the lock.
bool write_code(Address address, Code bytes) {
  const Held held;
  const Range pages = pages_of(address, bytes.size());
  if (failed(try_key(pages, kReadWrite,
                     key_of(pages) == Key::kMonitor ? Key::kMonitor : Key::kReadOnly)))
    return false;
  std::ranges::copy(bytes, reinterpret_cast<std::uint8_t*>(address));
  set_key(pages, PROT_READ, key_of(pages));
  enable_if_clean(pages);
  return true;
}

void reset_lock() { new (&code_lock) Lock; }

}  // namespace interpose::guarded

bool interpose::may_be_code(Code bytes) { return !is_isolated || !find_key_instruction(bytes); }
