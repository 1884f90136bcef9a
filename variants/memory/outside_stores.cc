#include "variants/memory/outside_stores.h"

#include <fcntl.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <utility>

#include "variants/memory/access_limits.h"
#include "variants/memory/fills.h"
#include "variants/memory/mapped_stores.h"
#include "variants/memory/write_watch.h"

namespace variants {
namespace {

constexpr std::size_t kCheckedSize = protocol::PageDigests{}.size() * kPageSize;

// A trapped access costs several microseconds. These are about a tenth of a second, and two
// seconds.
constexpr std::uint64_t kAccessesOnSuspicion = 10'000;
constexpr std::uint32_t kAccessesAfterStore = 200'000;

// Checking a page takes about a fortieth of this.
constexpr Nanoseconds kTimePerCheck = 10 * kMicrosecond;
constexpr Nanoseconds kLongestCredit = 4096 * kTimePerCheck;

// A digest has this bit while the run may be storing to the page.
constexpr std::uint32_t kOpen = 1;
constexpr std::uint32_t kUnknown = 0;

using Page = std::array<std::byte, kPageSize>;

constinit Nanoseconds next_check_at = 0;
constinit bool may_have_checked_mirrors = false;

protocol::Mirror& mirror_at(std::uint32_t index) { return the_variant.run().mirrors[index]; }

std::uint32_t* find_digest(std::uint32_t mirror, std::uint64_t offset) {
  return the_variant.leads() && mirror_at(mirror).is_checked && offset < kCheckedSize
             ? &the_variant.run().page_digests[mirror][offset / kPageSize]
             : nullptr;
}

std::uint32_t shorten(std::uint64_t digest) { return std::max<std::uint32_t>(digest & ~kOpen, 2); }

bool is_to_be_trapped(const protocol::Mirror& mirror) {
  // Another build makes other accesses, and the tools look at any memory.
  if (the_variant.has_other_build_following() || settings().tools.has_any()) return false;
  return mirror.accesses_to_trap != 0 ||
         (mirror.expects_outsiders && the_variant.run().trapped_accesses < kAccessesOnSuspicion);
}

// Calls `visit(offset, bytes)` with a copy of each page that can be read.
void for_each_page(const MirrorMapping& mapping, auto wants, auto visit) {
  alignas(8) Page copy;
  for (Address page = mapping.range.start; page < mapping.range.end; page += kPageSize) {
    if (wants(page - mapping.origin) && copy_from_program(copy.data(), page, kPageSize))
      visit(page - mapping.origin, copy);
  }
}

void refill_all(Replica& replica, const MirrorMapping& mapping) {
  for_each_page(
      mapping, [](std::uint64_t) { return true; },
      [&](std::uint64_t offset, const Page& page) {
        refill(replica, mapping.mirror, offset, page);
      });
}

void check(Replica& replica, MirrorMapping mapping) {
  mapping.range.end = std::min(mapping.range.end, mapping.origin + kCheckedSize);
  const auto wants = [&](std::uint64_t offset) {
    return (*find_digest(mapping.mirror, offset) & kOpen) == 0 &&
           first_fill_run(mapping.mirror, {offset, offset + kPageSize}).is_filled &&
           !is_hidden_page(mapping, mapping.origin + offset);
  };
  for_each_page(mapping, wants, [&](std::uint64_t offset, const Page& page) {
    next_check_at += kTimePerCheck;
    std::uint32_t& digest = *find_digest(mapping.mirror, offset);
    digest == kUnknown ? void(digest = shorten(digest_of(page)))
                       : refill(replica, mapping.mirror, offset, page);
  });
}

void change_trapping(Replica& replica, const MirrorMapping& mapping) {
  const std::uint32_t mirror = mapping.mirror;
  const bool traps = !is_trapped(mapping);
  // A change may have gone unnoticed, so each page is sent again before it is used.
  if (traps) forget_digests(mirror, {0, kCheckedSize});
  if (!traps) {
    for_each_mirror_mapping(kAllAddresses, [&](const MirrorMapping& part) {
      if (part.mirror != mirror) return;
      unwatch_mappings(part.range);
      refill_all(replica, part);
    });
  }
  trap_mirror(replica, mirror, traps);
  replica.writer.write<frames::Trap>({mirror, traps ? 1U : 0U});
}

bool is_locked(int descriptor) {
  // This sees the locks of the caller's own process too.
  flock whole{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = 0, .l_len = 0, .l_pid = 0};
  return sys(SYS_fcntl, descriptor, F_OFD_GETLK, &whole) == 0 && whole.l_type != F_UNLCK;
}

}  // namespace

void start_checking(const Backing& backing, int descriptor) {
  protocol::Mirror& mirror = mirror_at(backing.mirror.index);
  struct stat status{};
  sys(SYS_fstat, descriptor, &status);
  const bool is_read_only = (sys(SYS_fcntl, descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY;
  mirror.is_checked = backing.file_size <= kCheckedSize && (status.st_nlink != 0 || is_read_only);
  // A recording has to serve another build, unless an outsider rules that out anyway.
  mirror.expects_outsiders =
      mirror.is_checked && !settings().has_other_builds && (is_read_only || is_locked(descriptor));
  forget_digests(backing.mirror.index, {0, kCheckedSize});
}

void note_mirror_in_use(std::uint32_t mirror) {
  // A follower cannot tell yet, and needs to know only if it comes to lead.
  may_have_checked_mirrors |= !the_variant.leads() || mirror_at(mirror).is_checked;
}

void note_page_opened(std::uint32_t mirror, std::uint64_t offset) {
  if (std::uint32_t* digest = find_digest(mirror, offset)) *digest |= kOpen;
}

// If the page had changed before, the old digest stays, and so the next check sends it.
void note_stores(const protocol::PageStores& stores) {
  std::uint32_t* digest = find_digest(stores.mirror, stores.offset);
  if (digest != nullptr && (*digest &= ~kOpen) == shorten(stores.earlier_digest))
    *digest = shorten(digest_of(stores.bytes));
}

void forget_digests(std::uint32_t mirror, Range offsets) {
  for (std::uint64_t offset = interpose::align_down(offsets.start);
       offset < offsets.end && find_digest(mirror, offset) != nullptr; offset += kPageSize)
    *find_digest(mirror, offset) = kUnknown;
}

void look_for_outside_stores(Call& call) {
  Replica& replica = call.replica;
  if (!may_have_checked_mirrors || has_open_pages() || access_is_limited ||
      the_variant.run().leases.count != 0 || call.ends_thread ||
      replica.thread.process->borrows_memory)
    return;
  const Nanoseconds now = ringbuf::monotonic_now();
  next_check_at = std::max(next_check_at, now - kLongestCredit);
  const bool has_time = next_check_at <= now;
  if (!has_time && !has_trapped_mirrors) return;
  may_have_checked_mirrors = false;
  for_each_mirror_mapping(kAllAddresses, [&](const MirrorMapping& mapping) {
    const protocol::Mirror& mirror = mirror_at(mapping.mirror);
    may_have_checked_mirrors |= mirror.is_checked;
    if (has_time) next_check_at += kTimePerCheck / 8;
    if (!mirror.is_checked || mapping.protection == PROT_NONE ||
        (mapping.protection & PROT_EXEC) != 0)
      return;
    if (has_time && !is_trapped(mapping) && !is_to_be_trapped(mirror)) check(replica, mapping);
    if (is_trapped(mapping) != is_to_be_trapped(mirror)) change_trapping(replica, mapping);
  });
}

void refill(Replica& replica, std::uint32_t mirror, std::uint64_t offset,
            std::span<const std::byte> page) {
  if (std::uint32_t* digest = find_digest(mirror, offset)) {
    const std::uint32_t before = std::exchange(*digest, shorten(digest_of(page)));
    if (before == *digest) return;
    if (before != kUnknown && (before & kOpen) == 0)
      mirror_at(mirror).accesses_to_trap = kAccessesAfterStore;
  }
  replica.writer.write_in_place<frames::Fill>(
      [&](protocol::PageFill& fill) {
        fill.mirror = mirror;
        fill.generation = mirror_at(mirror).generation;
        fill.offset = offset;
        __builtin_memcpy(fill.bytes.data(), page.data(), kPageSize);
      },
      protocol::kRefill);
}

void note_trapped_store(std::uint32_t mirror, std::uint64_t offset,
                        std::span<const std::byte> page) {
  if (std::uint32_t* digest = find_digest(mirror, offset)) *digest = shorten(digest_of(page));
}

void count_trapped_access(std::uint32_t mirror) {
  std::uint32_t& left = mirror_at(mirror).accesses_to_trap;
  left != 0 ? void(--left) : void(++the_variant.run().trapped_accesses);
}

void expose_trapped_input(Replica& replica, Address start, std::size_t size) {
  if (size == 0 || start >= interpose::kAddressLimit) return;
  const Range pages = interpose::pages_of(start, std::min(size, interpose::kAddressLimit));
  for_each_mirror_mapping(pages, [&](const MirrorMapping& mapping) {
    if (!is_trapped(mapping)) return;
    expose_to_kernel(replica, mapping.range.start, mapping.range.size());
    if (replica.records()) refill_all(replica, mapping);
  });
}

// The follower keeps its own pointers.
void take_refill(const Replica& replica, const protocol::PageFill& fill) {
  if (fill.mirror >= protocol::kMaxMirrors) return;
  const int file = mirror_descriptor(replica, fill.mirror, fill.generation);
  std::array<Address, kPageSize / sizeof(Address)> words{};
  sys(SYS_pread64, file, words.data(), kPageSize, fill.offset);
  const auto* leaders = reinterpret_cast<const Address*>(fill.bytes.data());
  for (std::size_t i = 0; i < words.size(); ++i) {
    const bool is_same_pointer =
        the_variant.corresponds(leaders[i], words[i]) &&
        bytes_agree(fill.mirror, fill.bytes, std::as_bytes(std::span(words)),
                    i * sizeof(Address) + kWindowByte);
    if (!is_same_pointer) words[i] = leaders[i];
  }
  if (sys(SYS_pwrite64, file, words.data(), kPageSize, fill.offset) != kPageSize)
    fail("no memory for a follower's copy of a file");
}

}  // namespace variants
