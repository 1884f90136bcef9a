#include "variants/memory/write_watch.h"

#include <linux/futex.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "variants/engine/exchange.h"
#include "variants/engine/robust_mutexes.h"
#include "variants/state/buffer.h"

namespace variants {
namespace {

static_assert(protocol::PageStores::kSize == kPageSize);

struct OpenPage {
  Address address;
  std::uint32_t mirror;
  std::uint64_t offset;
  std::array<std::byte, kPageSize> before;
};

constinit Buffer mapping_list;
constinit Buffer open_list;
constinit Range last_opened;
constinit bool may_watch = true;
// The hull of what the kernel may store to during the thread's call.
MVX_PER_THREAD PerThread<Range> exposed;

const MirrorMapping* find_watched(Address address) {
  const std::span mappings = mirror_mappings();
  const auto found = std::ranges::upper_bound(
      mappings, address, {}, [](const MirrorMapping& mapping) { return mapping.range.end; });
  return found != mappings.end() && found->is_watched && found->range.contains(address) ? &*found
                                                                                        : nullptr;
}

Range common_part(Range one, Range other) {
  return {std::max(one.start, other.start), std::min(one.end, other.end)};
}

// Calls `visit` with each watched part of the range.
template <typename Visit>
void for_each_watched(Range range, Visit visit) {
  for (const MirrorMapping& mapping : mirror_mappings()) {
    if (mapping.is_watched && mapping.range.overlaps(range))
      visit(common_part(mapping.range, range));
  }
}

long make_writable(Range pages) {
  return sys(SYS_mprotect, pages.start, pages.size(), PROT_READ | PROT_WRITE);
}

// The lowest range that overlaps `pages` and in which the kernel may store, or an empty one.
Range first_in_use_by_kernel(const Replica& replica, Range pages) {
  Range first{pages.end, pages.end};
  const auto consider = [&](Range range) {
    if (range.overlaps(pages) && range.start < first.start) first = range;
  };
  for_each_sibling(replica, [&](const Replica& sibling) {
    consider(exposed.of(sibling));
    for_each_robust_mutex(sibling.thread,
                          [&](Address word) { consider(interpose::pages_of(word, sizeof(int))); });
  });
  return first;
}

bool is_exposed(const Replica& replica, Range page) {
  bool found = false;
  for_each_sibling(replica,
                   [&](const Replica& sibling) { found |= exposed.of(sibling).overlaps(page); });
  return found;
}

void close_pages(const Replica& replica, Range pages) {
  while (pages.start < pages.end) {
    const Range spared = first_in_use_by_kernel(replica, pages);
    if (pages.start < spared.start)
      sys(SYS_mprotect, pages.start, spared.start - pages.start, PROT_READ);
    pages.start = spared.end;
  }
}

// This may run in the signal handler, where a fault would be fatal. So the kernel is asked first
// whether a page lies within its file, and leaves out those that do not.
void keep_copies(const MirrorMapping& mapping, Range pages) {
  for (Address address = pages.start; address < pages.end; address += kPageSize) {
    if (sys(SYS_futex, address, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0, address, 0) == -EFAULT) return;
    auto* page = reinterpret_cast<OpenPage*>(open_list.extend(sizeof(OpenPage)));
    page->address = address;
    page->mirror = mapping.mirror;
    page->offset = address - mapping.origin;
    copy_from_program(page->before.data(), address, kPageSize);
  }
}

void describe_stores(const OpenPage& page, protocol::PageStores& stores) {
  stores.mirror = page.mirror;
  stores.offset = page.offset;
  stores.earlier_digest = digest_of(page.before);
  stores.changed = {};
  if (!copy_from_program(stores.bytes.data(), page.address, kPageSize)) stores.bytes = page.before;
  const auto* before = reinterpret_cast<const std::uint64_t*>(page.before.data());
  const auto* after = reinterpret_cast<const std::uint64_t*>(stores.bytes.data());
  for (std::size_t word = 0; word < kPageSize / sizeof *before; ++word) {
    std::size_t byte = word * sizeof *before;
    for (std::uint64_t bits = before[word] ^ after[word]; bits != 0; bits >>= 8, ++byte)
      stores.changed[byte / 64] |= static_cast<std::uint64_t>((bits & 0xff) != 0) << byte % 64;
  }
}

}  // namespace

std::span<const MirrorMapping> mirror_mappings() { return mapping_list.as<MirrorMapping>(); }

void watch_mappings(const Replica& replica) {
  mapping_list.clear();
  const bool watches = !settings().relaxed && may_watch;
  for (const interpose::Mapping& mapping : interpose::address_map().all()) {
    const interpose::Attributes& attributes = mapping.attributes;
    const std::uint32_t mirror = attributes.tag - 1;
    if (mirror >= protocol::kMaxMirrors || !attributes.shared) continue;
    const bool is_watched =
        watches && (attributes.protection & (PROT_WRITE | PROT_EXEC)) == PROT_WRITE;
    mapping_list.push(MirrorMapping{mapping.range, attributes.origin, mirror, is_watched});
    if (is_watched) close_pages(replica, mapping.range);
  }
  process_has_mirrors = watches && !mapping_list.empty();
}

void never_watch_mappings() { may_watch = false; }

void stop_watching_mappings() {
  if (!std::exchange(process_has_mirrors, false)) return;
  for_each_watched({0, interpose::kAddressLimit}, make_writable);
  mapping_list.clear();
}

void expose_to_kernel(Replica& replica, Address start, std::size_t size) {
  if (likely(!has_mirrors()) || size == 0 || start >= interpose::kAddressLimit) return;
  for_each_watched(interpose::pages_of(start, size), [&](Range pages) {
    make_writable(pages);
    Range& hull = exposed.of(replica);
    hull = hull.size() == 0
               ? pages
               : Range{std::min(hull.start, pages.start), std::max(hull.end, pages.end)};
  });
}

void end_exposure(Replica& replica) {
  for_each_watched(std::exchange(exposed.of(replica), {}),
                   [&](Range pages) { close_pages(replica, pages); });
}

void forget_exposures(const Replica& replica) {
  for_each_sibling(replica, [](Replica& sibling) { exposed.of(sibling) = {}; });
}

void collect_stores(Replica& replica, void (*take)(Replica&, const protocol::PageStores&)) {
  last_opened = {};
  const std::size_t count = open_list.as<OpenPage>().size();
  Range run;
  for (std::size_t i = 0; i < count; ++i) {
    const Address address = open_list.as<OpenPage>()[i].address;
    protocol::PageStores stores;
    describe_stores(open_list.as<OpenPage>()[i], stores);
    take(replica, stores);
    const MirrorMapping* mapping = find_watched(address);
    if (mapping == nullptr) continue;
    const Range page{address, address + kPageSize};
    // The page stays writable and will not fault again, so its next copy is made now.
    if (first_in_use_by_kernel(replica, page).size() != 0 && !is_exposed(replica, page))
      keep_copies(*mapping, page);
    if (address != run.end) close_pages(replica, std::exchange(run, page));
    run.end = page.end;
  }
  close_pages(replica, run);
  open_list.drop_front(count * sizeof(OpenPage));
}

std::uint64_t digest_of(std::span<const std::byte> page, std::uint64_t seed) {
  constexpr std::uint64_t kOdd = 0x9e3779b97f4a7c15;
  std::array<std::uint64_t, 4> lanes{seed};
  const auto* words = reinterpret_cast<const std::uint64_t*>(page.data());
  for (std::size_t i = 0; i < page.size() / sizeof *words; ++i) {
    std::uint64_t& lane = lanes[i % lanes.size()];
    lane = std::rotl((lane ^ words[i]) * kOdd, 29);
  }
  for (const std::uint64_t lane : lanes) seed = std::rotl((seed ^ lane) * kOdd, 29);
  return seed;
}

}  // namespace variants

bool interpose::claim_write_fault(Address address) {
  using namespace variants;
  constexpr std::size_t kLongestRun = 256 * kKiB;
  const MirrorMapping* mapping = find_watched(address);
  if (mapping == nullptr) return false;
  // A program that fills a mapping from front to back gets more pages each time.
  const Address start = align_down(address);
  const std::size_t size =
      start == last_opened.end ? std::min(2 * last_opened.size(), kLongestRun) : kPageSize;
  last_opened = common_part({start, start + size}, mapping->range);
  keep_copies(*mapping, last_opened);
  if (!failed(make_writable(last_opened))) return true;
  // The process has as many separate mappings as the kernel allows.
  keep_copies(*mapping, mapping->range);
  return !failed(make_writable(mapping->range));
}
