#include "variants/seeding/saved_memory.h"

#include "interpose/address_space.h"
#include "interpose/protection.h"
#include "interpose/rewriter.h"
#include "variants/memory/backing.h"
#include "variants/memory/file_contents.h"
#include "variants/memory/fills.h"
#include "variants/memory/mapped_stores.h"
#include "variants/memory/marks.h"
#include "variants/memory/write_watch.h"
#include "variants/proc/own_memory.h"
#include "variants/state/channel.h"

namespace variants {
namespace {

using interpose::Attributes;
using interpose::Mapping;

bool is_mirror(const Attributes& attributes) { return attributes.tag - 1U < protocol::kMaxMirrors; }

bool is_frozen_by_fork(const Attributes& attributes) {
  return !attributes.shared && (attributes.marks & (kNotForked | kWipedOnFork)) == 0;
}

// The first stack, with what the kernel has grown it by. The address map does not have that part.
Mapping grown_part_of_stack(const Replica& replica) {
  const interpose::AddressMap& map = interpose::address_map();
  const Mapping* lowest = map.find(interpose::stack_top() - 1);
  while (lowest != nullptr && map.find(lowest->range.start - 1) != nullptr)
    lowest = map.find(lowest->range.start - 1);
  if (lowest == nullptr) return {};
  const Address end = lowest->range.start;
  Address start = std::min(end, interpose::align_down(live_part_of_first_stack(replica).start));
  // Stale bytes count too, since a program may send them as padding.
  for (char state = 0; map.find(start - 1) == nullptr &&
                       sys(SYS_mincore, start - kPageSize, kPageSize, &state) == 0;)
    start -= kPageSize;
  return {{start, end}, lowest->attributes};
}

class PageSaver {
 public:
  PageSaver(Carrier& carrier, const Replica& replica, Nanoseconds longest)
      : carrier_(carrier), replica_(replica), deadline_(ringbuf::monotonic_now() + longest) {}

  // Those of `pages` that hold anything. They are part of `mapping`.
  void save(const Mapping& mapping, Range pages) {
    const Attributes& attributes = mapping.attributes;
    const bool is_closed =
        (attributes.protection & PROT_READ) == 0 || (has_trapped_mirrors && is_mirror(attributes));
    if (is_closed) interpose::protect_pages(pages, attributes.protection | PROT_READ);
    for (Address start = pages.start; start < pages.end && !is_late(); start += kBatch * kPageSize)
      save_batch(attributes, {start, std::min(start + kBatch * kPageSize, pages.end)});
    if (!is_closed) return;
    interpose::protect_pages(pages, attributes.protection);
    if (has_mirrors() && attributes.shared) close_pages(replica_, pages);
  }

  void save_run(Range run) {
    if (run.size() == 0) return;
    carrier_.carry(run);
    carrier_.carry_bytes({reinterpret_cast<std::byte*>(run.start), run.size()});
  }

  bool finish() {
    Range none;
    carrier_.carry(none);
    return !carrier_.has_failed() && !is_late();
  }

 private:
  static constexpr std::size_t kBatch = 4096;

  bool is_late() const { return ringbuf::monotonic_now() > deadline_; }

  // Looking at a page that has never been used would make the kernel allocate it or its tables.
  void save_batch(const Attributes& attributes, Range pages) {
    const bool is_file = attributes.contents >= Attributes::kFile;
    std::array<std::uint8_t, kBatch> residence;
    const bool goes_by_residence =
        (!is_file || attributes.shared) && !the_variant.run().gathering.has_swap &&
        sys(SYS_mincore, pages.start, pages.size(), residence.data()) == 0;
    Range run{pages.start, pages.start};
    for (Address page = pages.start; page < pages.end; page += kPageSize) {
      const bool exists = goes_by_residence
                              ? (residence[(page - pages.start) / kPageSize] & 1) != 0
                              : (!is_file && !attributes.shared) || lies_within_file(page);
      if (!exists || !load<char>(page) ||
          is_all_zero({reinterpret_cast<const std::byte*>(page), kPageSize}))
        continue;
      if (page != run.end) save_run(std::exchange(run, {page, page}));
      run.end += kPageSize;
    }
    save_run(run);
  }

  Carrier& carrier_;
  const Replica& replica_;
  Nanoseconds deadline_;
};

// Of all processes that have mapped the same pages, one saves them.
bool claim(Replica& replica, const Mapping& mapping) {
  const Attributes& attributes = mapping.attributes;
  Message request = make_message(replica, Topic::kClaimPages,
                                 (mapping.range.start - attributes.origin) / kPageSize,
                                 mapping.range.size() / kPageSize);
  request.offset = is_mirror(attributes) ? attributes.tag : key_of_shared_memory(attributes.tag);
  ask(replica, request);
  return replica.counters().offset_answer != 0;
}

// The coordinator copies a mirror from its file. But one that is only memory may hold pointers.
void save_shared(PageSaver& saver, Replica& replica, const Mapping& mapping) {
  const std::uint32_t mirror = mapping.attributes.tag - 1;
  if (!is_mirror(mapping.attributes)) {
    if (claim(replica, mapping)) saver.save(mapping, mapping.range);
    return;
  }
  if (!is_in_memory_only(mirror) || !claim(replica, mapping)) return;
  const Address origin = mapping.attributes.origin;
  for (Range rest{mapping.range.start - origin, mapping.range.end - origin}; rest.size() != 0;) {
    const FillRun run = first_fill_run(mirror, rest);
    if (run.is_filled) saver.save(mapping, {origin + run.offsets.start, origin + run.offsets.end});
    rest.start = run.offsets.end;
  }
}

// Whether a follower gets the pages by mapping the same.
bool is_unchanged(const Attributes& attributes) {
  const bool is_known = attributes.contents >= Attributes::kFirstKnownFile ||
                        (is_mirror(attributes) && attributes.contents == Attributes::kFile);
  return attributes.contents == Attributes::kUntouched || (is_known && !has_opened_own_memory);
}

}  // namespace

void save_mappings(Carrier& carrier, const Replica& replica) {
  const Mapping grown = grown_part_of_stack(replica);
  SavedMapping saved{grown, 0, true};
  if (grown.range.size() != 0) carrier.carry(saved);
  for (const Mapping mapping : interpose::address_map().all()) {
    saved = {mapping, key_of_shared_memory(mapping.attributes.tag),
             mapping.range.start == grown.range.end};
    carrier.carry(saved);
  }
  carrier.carry(saved = {});
}

bool save_unfrozen_pages(Carrier& carrier, Replica& replica, Nanoseconds longest) {
  PageSaver saver(carrier, replica, longest);
  for (const Mapping mapping : interpose::address_map().all()) {
    const Attributes& attributes = mapping.attributes;
    // The helper could no longer trust the arena about this.
    if (is_mirror(attributes))
      key_of_shared_memory(attributes.tag) =
          the_variant.run().mirrors[attributes.tag - 1].generation;
    if (attributes.shared) {
      save_shared(saver, replica, mapping);
    } else if (!is_frozen_by_fork(attributes) && !is_unchanged(attributes)) {
      saver.save(mapping, mapping.range);
    }
  }
  return saver.finish();
}

bool save_frozen_pages(Carrier& carrier, const Replica& replica, Nanoseconds longest) {
  PageSaver saver(carrier, replica, longest);
  const Mapping grown = grown_part_of_stack(replica);
  saver.save(grown, grown.range);
  for (const Mapping mapping : interpose::address_map().all()) {
    if (is_frozen_by_fork(mapping.attributes) && !is_unchanged(mapping.attributes))
      saver.save(mapping, mapping.range);
  }
  interpose::for_each_patched_range(&saver, [](void* context, Range patched) {
    const Mapping* mapping = interpose::address_map().find(patched.start);
    if (mapping != nullptr && is_unchanged(mapping->attributes))
      static_cast<PageSaver*>(context)->save_run(patched);
  });
  return saver.finish();
}

}  // namespace variants
