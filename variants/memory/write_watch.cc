#include "variants/memory/write_watch.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <bitset>
#include <utility>

#include "interpose/protection.h"
#include "variants/engine/exchange.h"
#include "variants/engine/robust_mutexes.h"
#include "variants/memory/access_limits.h"
#include "variants/memory/file_contents.h"
#include "variants/memory/fills.h"
#include "variants/memory/mapped_stores.h"
#include "variants/memory/outside_stores.h"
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

constinit Buffer deferred_list;  // Of Range.
constinit Buffer open_list;
constinit Range last_opened;
// The same pages as in that list, as far as there is room.
constinit std::array<interpose::AddressMap::Node, 4096> open_range_storage{};
constinit interpose::AddressMap open_ranges(open_range_storage);
constinit bool may_watch = true;
constinit std::bitset<protocol::kMaxMirrors> trapped_mirrors;
// The hull of what the kernel may store to during the thread's call.
MVX_PER_THREAD PerThread<Range> exposed;

bool is_watched(int protection) { return (protection & (PROT_WRITE | PROT_EXEC)) == PROT_WRITE; }

bool hides_unfilled_pages() { return the_variant.leads() && fills_lazily(); }

Range common_part(Range one, Range other) {
  return {std::max(one.start, other.start), std::min(one.end, other.end)};
}

// As far as the process has the same access to it.
std::optional<MirrorMapping> find_mapping(Address address) {
  std::optional<MirrorMapping> found;
  if (const interpose::Mapping* whole = interpose::address_map().find(address))
    for_each_mirror_mapping(common_part(whole->range, access_limit_at(address).range),
                            [&](const MirrorMapping& mapping) { found = mapping; });
  return found;
}

Range offsets_of(const MirrorMapping& mapping, Range pages) {
  return {pages.start - mapping.origin, pages.end - mapping.origin};
}

// Calls `visit(pages, is_filled)` for each run of `pages`.
void for_each_fill_run(const MirrorMapping& mapping, Range pages, auto visit) {
  while (pages.start < pages.end) {
    const FillRun run = first_fill_run(mapping.mirror, offsets_of(mapping, pages));
    visit(Range{pages.start, pages.start + run.offsets.size()}, run.is_filled);
    pages.start += run.offsets.size();
  }
}

long make_writable(Range pages) { return interpose::protect_pages(pages, PROT_READ | PROT_WRITE); }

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

// Returns false if the process has as many separate mappings as the kernel allows.
bool close_part(const Replica& replica, const MirrorMapping& mapping, Range pages) {
  const int closed = is_trapped(mapping)              ? PROT_NONE
                     : is_watched(mapping.protection) ? PROT_READ
                                                      : mapping.protection;
  bool has_worked = true;
  const auto protect = [&](Range run, bool is_filled) {
    has_worked &= !failed(interpose::protect_pages(run, is_filled ? closed : PROT_NONE));
  };
  while (pages.start < pages.end) {
    const Range spared = first_in_use_by_kernel(replica, pages);
    if (const Range before{pages.start, spared.start}; before.start < before.end)
      hides_unfilled_pages() ? for_each_fill_run(mapping, before, protect) : protect(before, true);
    pages.start = spared.end;
  }
  return has_worked;
}

// Sends those of the pages that followers lack. `mapping` is the whole that they are in.
bool send_pages(Replica& replica, const MirrorMapping& mapping, Range pages) {
  bool has_worked = true;
  for_each_fill_run(mapping, pages, [&](Range run, bool is_filled) {
    if (is_filled) return;
    has_worked &= !failed(interpose::protect_pages(run, PROT_READ));
    if (has_worked)
      fill_from_memory(replica, mapping.mirror, offsets_of(mapping, run), mapping.origin);
  });
  replica.writer.publish();
  return has_worked && close_part(replica, mapping, pages);
}

// Makes `wanted` readable, and some pages around it. The more of a file has been sent in pieces,
// the more those are, which bounds the number of separate mappings.
void reveal(Replica& replica, const MirrorMapping& mapping, Range wanted) {
  constexpr std::uint64_t kFillsPerDoubling = 512;
  const std::uint64_t fills = the_variant.run().mirrors[mapping.mirror].fill_count;
  const std::size_t unit = 64 * kKiB << std::min<std::uint64_t>(fills / kFillsPerDoubling, 16);
  const Range around = common_part(
      {interpose::align_down(wanted.start, unit), align_up(wanted.end, unit)}, mapping.range);
  if (send_pages(replica, mapping, around)) return;
  // One protection for all merges its parts again.
  interpose::protect_pages(mapping.range, PROT_READ);
  send_pages(replica, mapping, mapping.range);
}

// This may run in the signal handler, so it leaves out the pages that would fault.
void keep_copies(const MirrorMapping& mapping, Range pages) {
  if (open_ranges.has_room()) open_ranges.assign(pages, {});

  for (Address address = pages.start; address < pages.end && lies_within_file(address);
       address += kPageSize) {
    auto* page = reinterpret_cast<OpenPage*>(open_list.extend(sizeof(OpenPage)));
    page->address = address;
    page->mirror = mapping.mirror;
    page->offset = address - mapping.origin;
    note_page_opened(page->mirror, page->offset);

    copy_from_program(page->before.data(), address, kPageSize);
  }
}

// Returns whether the store to `page` can be repeated.
bool open_for_stores(const MirrorMapping& mapping, Address page) {
  constexpr std::size_t kLongestRun = 256 * kKiB;
  // A program that fills a mapping from front to back gets more pages each time.
  const std::size_t size =
      page == last_opened.end ? std::min(2 * last_opened.size(), kLongestRun) : kPageSize;
  last_opened =
      common_part({page, page + (open_ranges.has_room() ? size : kPageSize)}, mapping.range);
  // A page must not be listed twice, since the variants do not open the same runs.
  if (const auto open = open_ranges.overlapping({page + kPageSize, last_opened.end});
      last_opened.size() > kPageSize && !open.empty())
    last_opened.end = std::max((*open).range.start, page + kPageSize);

  if (hides_unfilled_pages()) {
    const FillRun run = first_fill_run(mapping.mirror, offsets_of(mapping, last_opened));
    last_opened.end = page + (run.is_filled ? run.offsets.size() : kPageSize);
  }
  if (failed(make_writable(last_opened))) {
    // The process has as many separate mappings as the kernel allows.
    last_opened = mapping.range;
    if (failed(make_writable(last_opened))) return false;
    if (hides_unfilled_pages()) deferred_list.push(last_opened);
  }
  keep_copies(mapping, last_opened);
  return true;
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

bool is_watched(const interpose::Mapping& mapping) {
  const interpose::Attributes& attributes = mapping.attributes;
  return has_mirrors() && attributes.shared && attributes.tag - 1U < protocol::kMaxMirrors &&
         is_watched(attributes.protection);
}

bool is_known_to_followers(const interpose::Mapping& mapping, Address page) {
  const std::uint32_t mirror = mapping.attributes.tag - 1;
  const std::uint64_t offset = page - mapping.attributes.origin;
  return mirror >= protocol::kMaxMirrors ||
         (!trapped_mirrors[mirror] &&
          first_fill_run(mirror, {offset, offset + kPageSize}).is_filled);
}

void close_pages(const Replica& replica, Range pages) {
  for_each_mirror_mapping(pages, [&](const MirrorMapping& mapping) {
    const bool may_hide =
        hides_unfilled_pages() && the_variant.run().mirrors[mapping.mirror].unsent_end != 0;
    if (is_watched(mapping.protection) || may_hide || is_trapped(mapping))
      close_part(replica, mapping, mapping.range);
  });
}

// Another process may have sent a page that is still hidden in this one, so the kernel is asked.
bool is_hidden_page(const MirrorMapping& mapping, Address page) {
  return hides_unfilled_pages() && !is_trapped(mapping) && mapping.protection != PROT_NONE &&
         page - mapping.origin < the_variant.run().mirrors[mapping.mirror].unsent_end &&
         !lies_within_file(page);
}

bool is_trapped(const MirrorMapping& mapping) {
  return trapped_mirrors[mapping.mirror] && mapping.protection != PROT_NONE &&
         (mapping.protection & PROT_EXEC) == 0;
}

void trap_mirror(const Replica& replica, std::uint32_t mirror, bool traps) {
  if (mirror >= trapped_mirrors.size() || trapped_mirrors[mirror] == traps) return;
  trapped_mirrors[mirror] = traps;
  has_trapped_mirrors = trapped_mirrors.any();
  for_each_mirror_mapping(kAllAddresses, [&](const MirrorMapping& mapping) {
    if (mapping.mirror != mirror) return;
    unwatch_mappings(mapping.range);
    close_pages(replica, mapping.range);
  });
}

std::optional<MirrorMapping> find_trapped_mapping(Address address, int access) {
  const std::optional<MirrorMapping> mapping =
      has_trapped_mirrors ? find_mapping(address) : std::nullopt;
  return mapping && is_trapped(*mapping) &&
                 (access == PROT_READ || (mapping->protection & access) != 0)
             ? mapping
             : std::nullopt;
}

void start_using(Replica& replica, Range range) {
  for (const auto [whole, attributes] : interpose::address_map().with_tags(range)) {
    const std::uint32_t mirror = attributes.tag - 1;
    if (!replica.records() || mirror >= protocol::kMaxMirrors ||
        (attributes.shared && fills_lazily()))
      continue;
    const Range pages = common_part(whole, range);
    const bool is_readable = attributes.protection != PROT_NONE;
    if (!is_readable) interpose::protect_pages(pages, PROT_READ);
    fill_from_memory(replica, mirror,
                     {pages.start - attributes.origin, pages.end - attributes.origin},
                     attributes.origin);
    if (!is_readable) interpose::protect_pages(pages, PROT_NONE);
  }
  watch_mappings(replica, range);
}

void watch_mappings(const Replica& replica, Range range) {
  if (settings().relaxed || !may_watch) return;
  for_each_mirror_mapping(range, [](const MirrorMapping&) { process_has_mirrors = true; });
  close_pages(replica, range);
  // A process whose last mirror has gone need not look at its calls any more.
  const auto is_mirror = [](const interpose::Mapping& mapping) {
    return mapping.attributes.tag <= protocol::kMaxMirrors;
  };
  for (std::uint32_t mirror = 0; has_trapped_mirrors && mirror < trapped_mirrors.size(); ++mirror) {
    if (!interpose::address_map().has_tag(MirrorUse{mirror}.tag()))
      trap_mirror(replica, mirror, false);
  }
  process_has_mirrors &= std::ranges::any_of(interpose::address_map().with_tags(), is_mirror);
}

void unwatch_mappings(Range range) {
  for_each_mirror_mapping(range, [](const MirrorMapping& mapping) {
    interpose::protect_pages(mapping.range, mapping.protection);
  });
}

void stop_watching_mappings() {
  if (std::exchange(process_has_mirrors, false)) unwatch_mappings(kAllAddresses);
  trapped_mirrors.reset();
  has_trapped_mirrors = false;
}

void never_watch_mappings() { may_watch = false; }

bool claim_mirror_fault(Thread& thread, Address address, int access, bool in_monitor) {
  const std::optional<MirrorMapping> mapping = has_mirrors() ? find_mapping(address) : std::nullopt;
  if (!mapping || (mapping->protection & (access == PROT_READ ? ~0 : access)) == 0) return false;
  const Range page = interpose::pages_of(address, 1);
  if (is_trapped(*mapping)) {
    // Outside a call, the monitor only looks around, and can do without the page.
    if (!in_monitor || !is_in_checkpoint(Replica::of(thread))) return false;
    expose_to_kernel(Replica::of(thread), page.start, kPageSize);
    return true;
  }
  if (!is_hidden_page(*mapping, page.start))
    return access == PROT_WRITE && is_watched(mapping->protection) &&
           open_for_stores(*mapping, page.start);
  if (!in_monitor) {
    reveal(Replica::of(thread), *mapping, page);
    return true;
  }
  deferred_list.push(page);
  return !failed(interpose::protect_pages(
      page, is_watched(mapping->protection) ? PROT_READ : mapping->protection));
}

void send_deferred_pages(Replica& replica) {
  for (const Range pages : deferred_list.as<Range>()) {
    for_each_mirror_mapping(pages, [&](const MirrorMapping& mapping) {
      fill_from_memory(replica, mapping.mirror, offsets_of(mapping, mapping.range), mapping.origin);
    });
  }
  deferred_list.clear();
}

void reveal_to_kernel(Replica& replica, Address start, std::size_t size) {
  if (!hides_unfilled_pages() || size == 0 || start >= interpose::kAddressLimit) return;
  for_each_mirror_mapping(
      interpose::pages_of(start, std::min(size, interpose::kAddressLimit)),
      [&](const MirrorMapping& part) {
        for (Address page = part.range.start; page < part.range.end; page += kPageSize) {
          if (is_hidden_page(part, page))
            return reveal(replica, find_mapping(page).value_or(part), {page, part.range.end});
        }
      });
}

void expose_to_kernel(Replica& replica, Address start, std::size_t size) {
  if (likely(!has_mirrors()) || size == 0 || start >= interpose::kAddressLimit) return;
  reveal_to_kernel(replica, start, size);
  for_each_mirror_mapping(interpose::pages_of(start, size), [&](const MirrorMapping& mapping) {
    if (!is_watched(mapping.protection) && !is_trapped(mapping)) return;
    const Range pages = mapping.range;
    interpose::protect_pages(pages, mapping.protection | PROT_READ);
    for (Address page = pages.start; page < pages.end; page += kPageSize)
      note_page_opened(mapping.mirror, page - mapping.origin);
    Range& hull = exposed.of(replica);
    hull = hull.size() == 0
               ? pages
               : Range{std::min(hull.start, pages.start), std::max(hull.end, pages.end)};
  });
}

void end_exposure(Replica& replica) {
  const Range hull = std::exchange(exposed.of(replica), {});
  if (!has_mirrors()) return;
  close_pages(replica, hull);
  for_each_mirror_mapping(hull, [](const MirrorMapping& mapping) {
    forget_digests(mapping.mirror, offsets_of(mapping, mapping.range));
  });
}

bool has_open_pages() { return !open_list.empty(); }

void undo_uncollected_stores() {
  const std::span pages = open_list.as<OpenPage>();
  for (std::size_t i = pages.size(); i-- > 0;)
    copy_to_program(pages[i].address, pages[i].before.data(), kPageSize);
}

void forget_exposures(const Replica& replica) {
  for_each_sibling(replica, [](Replica& sibling) { exposed.of(sibling) = {}; });
}

void collect_stores(Replica& replica, void (*take)(Replica&, const protocol::PageStores&)) {
  last_opened = {};
  if (has_open_pages()) open_ranges.erase(kAllAddresses);

  const std::size_t count = open_list.as<OpenPage>().size();
  Range run;
  for (std::size_t i = 0; i < count; ++i) {
    const Address address = open_list.as<OpenPage>()[i].address;
    protocol::PageStores stores;
    describe_stores(open_list.as<OpenPage>()[i], stores);
    note_stores(stores);
    take(replica, stores);

    const std::optional<MirrorMapping> mapping =
        has_mirrors() ? find_mapping(address) : std::nullopt;
    if (!mapping || !is_watched(mapping->protection) || is_trapped(*mapping)) continue;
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

void carry_trapped_mirrors(Carrier& carrier) {
  carrier.carry(trapped_mirrors, has_trapped_mirrors);
}

}  // namespace variants
