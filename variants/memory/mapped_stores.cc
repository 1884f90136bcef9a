#include "variants/memory/mapped_stores.h"

#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <bit>
#include <bitset>
#include <optional>
#include <utility>

#include "variants/descriptors/rules.h"
#include "variants/descriptors/table.h"
#include "variants/engine/input_buffers.h"
#include "variants/engine/mismatch.h"
#include "variants/engine/partial_output.h"
#include "variants/memory/fills.h"
#include "variants/memory/outside_stores.h"
#include "variants/memory/write_watch.h"
#include "variants/order/lookahead.h"
#include "variants/protocol/messages.h"
#include "variants/report/differences.h"
#include "variants/report/divergence.h"
#include "variants/state/buffer.h"
#include "variants/state/channel.h"

namespace variants {
namespace {

using protocol::PageStores;

// A digest of more than this would cost each blocking call too much.
constexpr std::size_t kLargestView = 256 * kKiB;

// Stores that a follower has yet to compare.
class PageList {
 public:
  struct Page {
    PageStores stores;
    std::uint64_t sequence;  // They came after the record with this number.
    bool is_done;
  };

  std::span<Page> pages() const { return list_.as<Page>(); }
  void add(const PageStores& stores, std::uint64_t sequence) {
    list_.push(Page{stores, sequence, false});
  }

  // Both variants nearly always store to pages in the same order, so this goes on from the last
  // find.
  Page* find(std::uint32_t mirror, std::uint64_t offset) {
    for (std::size_t i = 0; i < pages().size(); ++i) {
      Page& page = pages()[next_++ % pages().size()];
      if (!page.is_done && page.stores.mirror == mirror && page.stores.offset == offset)
        return &page;
    }
    return nullptr;
  }
  Page* find(const PageStores& wanted) { return find(wanted.mirror, wanted.offset); }

  void tidy() {
    while (!list_.empty() && pages().front().is_done) list_.drop_front(sizeof(Page));
    next_ = 0;
  }
  void clear() { list_.clear(); }

 private:
  Buffer list_;
  std::size_t next_ = 0;
};

struct Difference {
  PageStores leaders;
  PageStores own;
  std::size_t at;
  bool has_leaders;
};

constinit PageList own_pages;
constinit PageList leaders_pages;
constinit bool has_earlier_own_pages = false;
constinit Difference difference{};
constinit std::bitset<protocol::kMaxMirrors> in_memory_only;
// What rules and reports need to know about a mirrored file, whose descriptor may be closed by
// then.
struct MappedFile {
  protocol::Name name;
  std::uint32_t rules_generation;
  std::uint8_t policy_rule;
  bool differs;  // The user has been warned.
};
constinit std::array<MappedFile, protocol::kMaxMirrors> files{};

struct Checkpoint {
  bool has_begun = false;
  std::array<Range, 2> changed_ranges{};  // Of mappings.
  bool view_is_current = false;
  std::optional<std::uint64_t> leaders_view;
};
MVX_PER_THREAD PerThread<Checkpoint> checkpoints;

void merge(PageStores& into, const PageStores& later) {
  into.bytes = later.bytes;
  for (std::size_t i = 0; i < into.changed.size(); ++i) into.changed[i] |= later.changed[i];
}

// While a robust mutex is held, glibc and musl link it to the thread's list by two words in it.
bool is_in_link_of_robust_mutex(std::span<const std::byte> page, std::size_t at) {
  const auto is_kind = [&](std::size_t place, std::uint32_t bits, std::uint32_t optional) {
    return place < kPageSize &&
           (*reinterpret_cast<const std::uint32_t*>(&page[place]) & ~optional) == bits;
  };
  constexpr std::uint32_t kGlibcKind = 16 | 128;  // Robust and process-shared, 16 bytes in.
  constexpr std::uint32_t kMuslType = 4 | 128;    // The same, at the start.
  // These are for recursion, error checks, priority inheritance and lock elision.
  constexpr std::uint32_t kGlibcOptions = 3 | 32 | 256 | 512;
  constexpr std::uint32_t kMuslOptions = 3 | 8;
  return std::ranges::any_of(std::array<std::size_t, 2>{24, 32}, [&](std::size_t link) {
    const std::size_t mutex = interpose::align_down(at, sizeof(Address)) - link;
    return is_kind(mutex + 16, kGlibcKind, kGlibcOptions) ||
           is_kind(mutex, kMuslType, kMuslOptions);
  });
}

std::optional<std::size_t> first_difference(const PageStores& leaders, const PageStores& own) {
  const bool is_all_leaders = leaders.earlier_digest == own.earlier_digest;
  for (std::size_t word = 0; word < own.changed.size(); ++word) {
    for (std::uint64_t bits = own.changed[word] | (is_all_leaders ? leaders.changed[word] : 0);
         bits != 0; bits &= bits - 1) {
      const std::size_t at = word * 64 + std::countr_zero(bits);
      if (!bytes_agree(own.mirror, leaders.bytes, own.bytes, at)) return at;
    }
  }
  return std::nullopt;
}

// A page that this variant has not stored to.
void look_at_page(const PageStores& leaders, PageStores& own) {
  own = {.mirror = leaders.mirror,
         .offset = leaders.offset,
         .earlier_digest = 0,
         .changed = {},
         .bytes = {}};
  for_each_mirror_mapping(kAllAddresses, [&](const MirrorMapping& mapping) {
    const Address page = mapping.origin + leaders.offset;
    if (mapping.mirror == leaders.mirror && mapping.range.contains(page))
      copy_from_program(own.bytes.data(), page, kPageSize);
  });
  own.earlier_digest = digest_of(own.bytes);
}

// Returns false, and fills in `difference`, unless the two agree or a rule excuses them. `leaders`
// is null if the leader has not stored to the page.
bool settle(const Replica& replica, const PageStores* leaders, const PageStores& own) {
  std::uint64_t count = 0;
  for (std::uint64_t bits : own.changed) {
    for (; bits != 0; bits &= bits - 1) ++count;
  }
  const std::optional<std::size_t> at = leaders != nullptr ? first_difference(*leaders, own)
                                        : count != 0       ? std::optional(0UL)
                                                           : std::nullopt;
  if (!at) {
    replica.counters().bytes_compared.add(count);
  } else if (is_ignored_by_rule(own.mirror)) {
    replica.counters().bytes_ignored.add(count);
    MappedFile& file = files[own.mirror];
    const Rule& rule = *rule_numbered(file.policy_rule);
    count_hit(rule);
    if (rule.warns && !std::exchange(file.differs, true))
      send(replica, make_message(replica, Topic::kWarning, file.name.data()));
  } else {
    difference = {leaders != nullptr ? *leaders : own, own, *at, leaders != nullptr};
    return false;
  }
  return true;
}

void keep_own_stores(Replica& /*replica*/, const PageStores& stores) {
  PageList::Page* earlier = has_earlier_own_pages ? own_pages.find(stores) : nullptr;
  earlier != nullptr ? merge(earlier->stores, stores) : own_pages.add(stores, 0);
}

// At each difference, `goes_on` says whether to go on.
bool settle_all(Replica& replica, std::uint64_t sequence, auto goes_on) {
  collect_own_stores(replica);
  const std::span leaders = leaders_pages.pages();
  PageStores other;
  for (auto page = leaders.begin(); page != leaders.end() && page->sequence < sequence; ++page) {
    if (page->is_done) continue;
    // The leader may have recorded the page at several calls that another build has passed over.
    for (auto later = page + 1; page->sequence != leaders.back().sequence &&
                                later != leaders.end() && later->sequence < sequence;
         ++later) {
      if (later->stores.mirror != page->stores.mirror ||
          later->stores.offset != page->stores.offset)
        continue;
      merge(page->stores, later->stores);
      later->is_done = true;
    }
    PageList::Page* own = own_pages.find(page->stores);
    if (own == nullptr) look_at_page(page->stores, other);
    if (!settle(replica, &page->stores, own != nullptr ? own->stores : other) && !goes_on())
      return false;
    page->is_done = true;
    if (own != nullptr) own->is_done = true;
  }
  for (PageList::Page& own : own_pages.pages()) {
    if (own.is_done) continue;
    if (!settle(replica, nullptr, own.stores) && !goes_on()) return false;
    own.is_done = true;
  }
  own_pages.tidy();
  leaders_pages.tidy();
  return true;
}

std::optional<std::uint64_t> digest_of_view() {
  std::size_t size = 0;
  for_each_mirror_mapping(kAllAddresses,
                          [&](const MirrorMapping& mapping) { size += mapping.range.size(); });
  if (size > kLargestView) return std::nullopt;
  std::uint64_t digest = 0;
  alignas(8) std::array<std::byte, kPageSize> page;
  for_each_mirror_mapping(kAllAddresses, [&](const MirrorMapping& mapping) {
    for (Address at = mapping.range.start; at < mapping.range.end && !is_trapped(mapping) &&
                                           copy_from_program(page.data(), at, page.size());
         at += page.size())
      digest = digest_of(page, digest);
  });
  return digest;
}

// Whether the call could make stores known.
bool is_checkpoint(const Call& call) {
  return !call.entry().is_pseudo() && !call.for_loader &&
         (syscalls::find_syscall(call.number).family != syscalls::Family::kClock ||
          !call.description.has(syscalls::kQuick));
}

// The pages that the kernel has to see as the program has made them. Each of these calls names them
// in its first two arguments, but for those of System V, which only add or remove whole mappings.
std::array<Range, 2> ranges_changed_by(const Call& call) {
  const auto pages = [](Address start, std::size_t size) {
    return start < interpose::kAddressLimit
               ? interpose::pages_of(start, std::clamp(size, kPageSize, interpose::kAddressLimit))
               : Range{};
  };
  if (!call.description.has(syscalls::kChangesMappings) ||
      syscalls::find_syscall(call.number).family == syscalls::Family::kIpc ||
      (call.description.does(Action::kMap) && (call.integer(3) & MAP_FIXED) == 0))
    return {};
  const bool has_target =
      call.description.does(Action::kRemap) && (call.integer(3) & MREMAP_FIXED) != 0;
  return {pages(call.arguments[0], call.arguments[1]),
          has_target ? pages(call.arguments[4], call.arguments[2]) : Range{}};
}

// For the `difference`. Returns if the follower is to go on.
[[gnu::noinline]] void report_stores(const Call& call) {
  const Address own = address_of(difference.own.bytes.data());
  const MemoryDifference bytes{
      difference.leaders.bytes, {own, own + kPageSize}, difference.own.offset, difference.at};
  const Mismatch mismatch{
      .kind = DivergenceKind::kData,
      .reason = difference.has_leaders
                    ? "before it, the variants have stored different bytes to a mapped file"
                    : "before it, only the follower has stored to a page of a mapped file",
      .memory = difference.has_leaders ? &bytes : nullptr,
      .is_about_earlier_data = true,
      .mapped_file = files[difference.own.mirror].name.data()};
  protocol::Hash key;
  add_shape(key.add("mapping"), mismatch.mapped_file);
  if (!note_difference(call, mismatch, key.value())) diverge(call, mismatch);
}

bool may_be_idle_in(const Call& call) {
  return call.description.has(syscalls::kWaits) ||
         call.description.does(Action::kRead, Action::kAccept);
}

}  // namespace

void note_mirror_mapping(Replica& replica, const Backing& backing, Range pages, int descriptor) {
  // The kernel would take a mirror for anonymous memory, which goes into a core dump.
  const interpose::Mapping* mapping = interpose::address_map().find(pages.start);
  if (replica.follows() && mapping != nullptr && mapping->attributes.shared)
    sys(SYS_madvise, pages.start, pages.size(), MADV_DONTDUMP);
  note_mirror_in_use(backing.mirror.index);
  in_memory_only[backing.mirror.index] = backing.is_memory;
  MappedFile& file = files[backing.mirror.index] = {};
  if ((settings().has_other_builds || settings().continues) && descriptor >= 0) {
    const Descriptor& held = ruled_descriptor(replica, descriptor);
    copy_name(file.name, held.name.data());
    file.rules_generation = held.rules_generation;
    file.policy_rule = held.policy_rule;
  }
  if (!replica.alone()) start_using(replica, pages);
}

bool is_ignored_by_rule(std::uint32_t mirror) {
  MappedFile& file = files[mirror];
  if (const std::uint32_t latest = update_rules();
      unlikely(std::exchange(file.rules_generation, latest) != latest))
    file.policy_rule = find_policy({-1, file.name.data(), false});
  return policy_numbered(file.policy_rule) != protocol::Policy::kCompare;
}

bool bytes_agree(std::uint32_t mirror, std::span<const std::byte> leaders,
                 std::span<const std::byte> own, std::size_t at) {
  if (leaders[at] == own[at]) return true;
  return the_variant.are_window_bytes(leaders[at], own[at]) &&
         (in_memory_only[mirror] || is_in_link_of_robust_mutex(own, at));
}

void begin_checkpoint(Call& call) {
  Replica& replica = call.replica;
  Checkpoint& checkpoint = checkpoints.of(replica);
  checkpoint.has_begun = true;
  checkpoint.view_is_current = false;
  if (is_checkpoint(call)) replica.leads() ? record_stores(replica) : collect_own_stores(replica);
  if (replica.records() && settings().failover && may_be_idle_in(call)) {
    if (const auto digest = digest_of_view()) replica.writer.write<frames::View>(*digest);
  }
  if (replica.records() && fills_lazily()) {
    for_each_input_buffer(
        call, [&](Address start, std::size_t size) { reveal_to_kernel(replica, start, size); });
  }
  if (has_trapped_mirrors) {
    for_each_input_buffer(
        call, [&](Address start, std::size_t size) { expose_trapped_input(replica, start, size); });
  }
  for_each_output_buffer(call, UINT64_MAX, [&](Address start, std::size_t size) {
    expose_to_kernel(replica, start, size);
  });
  if (replica.records()) send_deferred_pages(replica);
  // The kernel has to see the mappings as the program has made them.
  checkpoint.changed_ranges = ranges_changed_by(call);
  for (const Range range : checkpoint.changed_ranges) {
    unwatch_mappings(range);
    for_each_mirror_mapping(range, [](const MirrorMapping& mapping) {
      forget_digests(mapping.mirror,
                     {mapping.range.start - mapping.origin, mapping.range.end - mapping.origin});
    });
  }
}

bool is_in_checkpoint(const Replica& replica) { return checkpoints.of(replica).has_begun; }

bool has_current_view(const Replica& replica) { return checkpoints.of(replica).view_is_current; }

void end_checkpoint(Replica& replica) {
  Checkpoint& checkpoint = checkpoints.of(replica);
  checkpoint.has_begun = false;
  end_exposure(replica);
  for (const Range range : checkpoint.changed_ranges) {
    if (range.size() != 0 && !replica.alone()) watch_mappings(replica, range);
  }
}

void collect_own_stores(Replica& replica) {
  has_earlier_own_pages = !own_pages.pages().empty();
  collect_stores(replica, keep_own_stores);
}

void record_stores(Replica& replica) {
  collect_stores(replica, [](Replica& leader, const PageStores& stores) {
    leader.writer.write<frames::Stores>(stores);
  });
}

void note_leaders_frame(Replica& replica, const Frame& frame) {
  if (frame.is<frames::View>()) checkpoints.of(replica).leaders_view = frame.as<frames::View>();
  if (frame.is_whole<frames::Fill>())
    (frame.detail == protocol::kRefill ? take_refill : take_fill)(replica,
                                                                  frame.as<frames::Fill>());
  if (frame.is_whole<frames::Trap>() && !replica.is_crossbuild())
    trap_mirror(replica, frame.as<frames::Trap>().mirror, frame.as<frames::Trap>().is_on != 0);
  if (!frame.is<frames::Stores>()) return;
  const PageStores& stores = frame.as<frames::Stores>();
  if (stores.mirror >= protocol::kMaxMirrors) return;
  // A copy of the same build has made the same stores by now, so a page that agrees need not be
  // kept.
  if (!replica.is_crossbuild()) collect_own_stores(replica);
  PageList::Page* own =
      !replica.is_crossbuild() && leaders_pages.pages().empty() ? own_pages.find(stores) : nullptr;
  if (own != nullptr && settle(replica, &stores, own->stores)) {
    own->is_done = true;
  } else {
    leaders_pages.add(stores,
                      replica.is_crossbuild() ? Lookahead::last_sequence() : replica.record_count);
  }
}

bool has_stores_to_compare() {
  return has_mirrors() || !own_pages.pages().empty() || !leaders_pages.pages().empty();
}

void compare_stores(Call& call, std::uint64_t sequence) {
  Replica& replica = call.replica;
  if (!is_checkpoint(call)) return;
  settle_all(replica, sequence, [&] {
    report_stores(call);
    return true;
  });
  Checkpoint& checkpoint = checkpoints.of(replica);
  if (const auto leaders = std::exchange(checkpoint.leaders_view, std::nullopt))
    checkpoint.view_is_current = leaders == digest_of_view();
}

bool are_stores_settled(Replica& replica) {
  return settle_all(replica, UINT64_MAX, [] { return false; });
}

const PageStores* stores_past_crash(std::uint32_t mirror, std::uint64_t offset,
                                    std::span<const std::byte> real) {
  const PageList::Page* own = own_pages.find(mirror, offset);
  if (own == nullptr) return nullptr;
  const PageList::Page* leaders = leaders_pages.find(mirror, offset);
  const bool is_sure = leaders != nullptr
                           ? leaders->stores.earlier_digest == own->stores.earlier_digest &&
                                 std::ranges::equal(leaders->stores.bytes, real)
                           : digest_of(real) == own->stores.earlier_digest;
  return is_sure ? &own->stores : nullptr;
}

void restart_store_watch(Replica& replica) {
  forget_exposures(replica);
  stop_watching_mappings();
  collect_stores(replica, [](Replica& /*replica*/, const PageStores& /*stores*/) {});
  own_pages.clear();
  leaders_pages.clear();
  for_each_mirror_mapping(kAllAddresses, [](const MirrorMapping& mapping) {
    forget_digests(mapping.mirror, kAllAddresses);
  });

  watch_mappings(replica);
}

bool is_in_memory_only(std::uint32_t mirror) { return in_memory_only[mirror]; }

void carry_mapped_files(Carrier& carrier) {
  std::size_t count = files.size();
  while (count != 0 &&
         !interpose::address_map().has_tag(MirrorUse{static_cast<std::uint32_t>(count - 1)}.tag()))
    --count;
  carrier.carry(in_memory_only);
  carrier.carry_first(files, count);
}

}  // namespace variants
