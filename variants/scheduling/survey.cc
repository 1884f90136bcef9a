#include "variants/scheduling/survey.h"

#include <sys/mman.h>

#include <algorithm>
#include <bit>

#include "variants/engine/call.h"
#include "variants/engine/partial_output.h"
#include "variants/memory/write_watch.h"
#include "variants/scheduling/conditions.h"
#include "variants/scheduling/state_digest.h"
#include "variants/state/buffer.h"

namespace variants {
namespace {

using interpose::align_down;
using protocol::RangeDigest;

// A page takes about 3 µs. The clock matters only if pages have to come from a disk, since a survey
// that merely loses its core must not be cut short.
constexpr std::size_t kMostPages = 512;
constexpr std::size_t kPagesOfBriefSurvey = 128;
constexpr Nanoseconds kLongestSurvey = 12 * kMillisecond;
// A page may change and change back, so it is still recorded for this many surveys afterwards.
constexpr std::uint32_t kSurveysToSettle = 8;

constexpr std::size_t kRedZone = 128;
constexpr std::size_t kWord = sizeof(std::uint64_t);

// What earlier surveys have found in a page.
struct KnownPage {
  Address page;
  std::uint64_t digest;
  std::uint32_t queued_in;
  std::uint32_t changed_in;
  std::uint32_t copy;
  bool has_digest;
};

struct PageCopy {
  Address page;
  PageWords words;
};

// The threads of an address space share these, since only the one with the turn surveys.
constinit std::uint32_t survey_count = 0;
constinit std::uint32_t walk_count = 0;
constinit std::array<KnownPage, 16 * kMostPages> known_pages{};
constinit std::size_t known_count = 0;
// They show which words count something. There is one for each page that a survey can come to.
constinit std::array<PageCopy, kMostPages> copies{};
constinit std::array<std::uint32_t, kMostPages> copied_in{};

// The pages that pointers have led to in this survey, as far as there is room.
constinit std::array<std::uint64_t, 2048> followed{};
constinit Buffer queue;
constinit Buffer holes;
constinit Buffer digests;

std::size_t hash_of(Address page) { return page * 0x9e3779b97f4a7c15 >> 40; }

KnownPage& find_known(Address page) {
  for (std::size_t at = hash_of(page);; ++at) {
    KnownPage& known = known_pages[at % known_pages.size()];
    if (known.page == 0) ++known_count;
    if (known.page == 0 || known.page == page) {
      known.page = page;
      return known;
    }
  }
}

bool has_changed_lately(const KnownPage& known) {
  return known.changed_in != 0 && survey_count - known.changed_in <= kSurveysToSettle;
}

class Survey {
 public:
  Survey(Replica& replica, const interpose::SiteChooser& chooser, std::size_t most_pages);

  void copy_pages();
  void record_pages(const Normaliser& normaliser, ConditionChooser& conditions);

 private:
  void find_holes();
  void enqueue(Address page);
  void follow(Address pointer);
  void follow_to_globals(Address code);
  // Calls `visit(known, words, is_root)` for the nearest pages.
  void walk(auto visit);

  Replica& replica_;
  std::size_t most_pages_;
  Nanoseconds deadline_ = ringbuf::monotonic_now() + kLongestSurvey;
  Address lowest_ = (*interpose::address_map().all()).range.start;
  // The address map has only the part of the first stack that it began with.
  Range first_stack_ = live_part_of_first_stack(replica_);
  std::size_t root_count_ = 0;
};

// The kernel may have stored there for a thread that is in a call, and a follower gets those bytes
// only once that thread has the turn.
void Survey::find_holes() {
  holes.clear();
  for_each_sibling(replica_, [&](Replica& sibling) {
    if (&sibling == &replica_ || sibling.thread.event != interpose::Event::kCall) return;
    const protocol::Entry entry = as_made(sibling.thread);
    const Call call(sibling, static_cast<std::uint32_t>(entry.number), entry.arguments);
    for_each_output_buffer(call, UINT64_MAX, [](Address start, std::size_t size) {
      if (size != 0) holes.push(Range{align_down(start, kWord), align_up(start + size, kWord)});
    });
  });
  const Address live = align_down(replica_.thread.registers.rsp - kRedZone, kWord);
  holes.push(Range{align_down(live), live});
  std::ranges::sort(holes.as<Range>(), {}, &Range::end);
}

void Survey::enqueue(Address page) {
  if (queue.as<Address>().size() >= most_pages_) return;
  if (std::exchange(find_known(page).queued_in, walk_count) != walk_count) queue.push(page);
}

// A module's globals are in the first writable mapping after its code, and those that start as zero
// may be in one that adjoins it. Its largest arrays are usually in the middle of either.
void Survey::follow_to_globals(Address code) {
  constexpr std::size_t kFromEachEnd = 8 * kPageSize;
  constexpr std::size_t kLargestModule = 512 * kMiB;
  std::optional<Address> end_of_data;
  for (const auto [range, attributes] :
       interpose::address_map().overlapping({code, code + kLargestModule})) {
    const bool is_data = (attributes.protection & (PROT_WRITE | PROT_EXEC)) == PROT_WRITE;
    if (end_of_data && (!is_data || range.start != *end_of_data)) return;
    if (!is_data) continue;
    for (std::size_t at = 0; at < std::min(range.size(), kFromEachEnd) && !attributes.shared;
         at += kPageSize) {
      enqueue(range.start + at);
      enqueue(range.end - kPageSize - at);
    }
    if (std::exchange(end_of_data, range.end)) return;
  }
}

void Survey::follow(Address pointer) {
  if (pointer - lowest_ >= interpose::kAddressLimit - lowest_) return;
  const Address page = align_down(pointer);
  const std::uint64_t mark = page | walk_count % kPageSize;
  if (std::exchange(followed[hash_of(page) % followed.size()], mark) == mark) return;
  const interpose::Mapping* mapping = interpose::address_map().find(page);
  const int protection = mapping != nullptr ? mapping->attributes.protection : 0;
  if ((protection & PROT_EXEC) != 0) {
    // Code may hold patches, which differ between variants. Only the stack says what is running.
    if (queue.as<Address>().size() < most_pages_ / 2) follow_to_globals(page);
  } else if (first_stack_.contains(pointer) ||
             ((protection & PROT_WRITE) != 0 && is_known_to_followers(*mapping, page))) {
    enqueue(page);
  }
}

void record(const Normaliser& normaliser, Address page, const PageWords& words,
            std::size_t part_size) {
  const std::span<const Range> all = holes.as<Range>();
  auto hole = std::ranges::upper_bound(all, page, {}, &Range::end);
  for (Address start = page; start < page + kPageSize;) {
    if (hole != all.end() && hole->start <= start) {
      start = std::max(start, hole++->end);
      continue;
    }
    const Address end = std::min(align_down(start, part_size) + part_size,
                                 hole != all.end() ? hole->start : UINT64_MAX);
    const std::span part = std::span(words).subspan((start - page) / kWord, (end - start) / kWord);
    digests.push(RangeDigest{start, end - start, normaliser.digest(part, page)});
    start = end;
  }
}

void keep_copy(KnownPage& known, const PageWords& words) {
  if (copies[known.copy].page != known.page)
    known.copy = std::ranges::min_element(copied_in) - copied_in.begin();

  copied_in[known.copy] = walk_count;
  copies[known.copy].page = known.page;
  copies[known.copy].words = words;
}

// Beside a word that differs between variants for good, a digest says nothing. So the numbers that
// have changed are also recorded one by one, unless they are so many that any of them would do.
void record_changed_words(const PageCopy& copy, const PageWords& words,
                          ConditionChooser& conditions, bool is_recent) {
  using Part = interpose::Condition::Part;
  constexpr std::size_t kMostInPage = 24;
  const std::span<const Range> all = holes.as<Range>();
  std::size_t count = 0;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (copy.words[i] == words[i]) continue;
    const interpose::Change change{interpose::Condition::Source::kMemory, copy.page + i * kWord,
                                   copy.words[i], words[i]};
    const auto hole = std::ranges::upper_bound(all, change.where, {}, &Range::end);
    if (hole != all.end() && hole->contains(change.where)) continue;
    // An older copy also shows what other threads have changed, which counts nothing now.
    if (is_recent) conditions.offer_counter(change);
    for (const std::optional<interpose::Condition>& safe : conditions.safe_parts(change)) {
      if (!safe || count++ >= kMostInPage) continue;
      digests.push(RangeDigest{change.where + (safe->part == Part::kHigh32 ? 4 : 0),
                               safe->part == Part::kLow16 ? 2U : 4U, safe->value});
    }
  }
}

Survey::Survey(Replica& replica, const interpose::SiteChooser& chooser, std::size_t most_pages)
    : replica_(replica), most_pages_(most_pages) {
  constexpr std::size_t kStackPages = 4;
  ++walk_count;
  if (known_count > known_pages.size() / 2) {
    known_pages = {};
    known_count = 0;
  }
  queue.clear();
  const interpose::Registers& registers = replica_.thread.registers;
  for (std::size_t i = 0; i < kStackPages; ++i) follow(registers.rsp + i * kPageSize);
  follow(registers.rsp - kRedZone);
  for (const interpose::Change& word : chooser.used_words()) follow(word.where);
  for (const std::uint64_t value : interpose::general_registers(registers)) follow(value);
  follow(interpose::thread_pointer() - 1);
  root_count_ = queue.as<Address>().size();
  for (const PageCopy& copy : copies) {
    if (copy.page != 0 && has_changed_lately(find_known(copy.page))) follow(copy.page);
  }
  follow(registers.rip);
}

void Survey::walk(auto visit) {
  PageWords words;
  for (std::size_t i = 0; i < queue.as<Address>().size(); ++i) {
    const Address page = queue.as<Address>()[i];
    if (i > kPagesOfBriefSurvey && i % 16 == 0 && ringbuf::monotonic_now() > deadline_) return;
    if (!copy_from_program(words.data(), page, kPageSize)) continue;
    visit(find_known(page), words, i < root_count_);
    for (std::size_t at = 0; at < words.size() && queue.size() < most_pages_ * sizeof page; ++at)
      follow(words[at]);
  }
}

void Survey::copy_pages() {
  walk([](KnownPage& known, const PageWords& words, bool /*is_root*/) { keep_copy(known, words); });
}

void Survey::record_pages(const Normaliser& normaliser, ConditionChooser& conditions) {
  constexpr std::size_t kMostHotPages = 48;
  ++survey_count;
  digests.clear();
  find_holes();
  walk([&, hot = 0UL](KnownPage& known, const PageWords& words, bool is_root) mutable {
    const std::uint64_t digest = digest_of(std::as_bytes(std::span(words)));
    const bool is_new = !std::exchange(known.has_digest, true);
    const bool has_copy = copies[known.copy].page == known.page;
    const bool has_changed = (std::exchange(known.digest, digest) != digest && !is_new) ||
                             (has_copy && copies[known.copy].words != words);
    if (has_changed) known.changed_in = survey_count;
    const bool is_hot = (has_changed || (is_new && is_root)) && hot++ < kMostHotPages;
    if (is_hot && has_copy)
      record_changed_words(copies[known.copy], words, conditions,
                           copied_in[known.copy] + 1 == walk_count);
    if (is_hot) keep_copy(known, words);
    if (is_new || has_changed_lately(known))
      record(normaliser, known.page, words,
             is_hot && has_copy ? RangeDigest::kPartSize : kPageSize);
  });
}

}  // namespace

void copy_nearest_pages(Replica& replica, const interpose::SiteChooser& chooser) {
  Survey(replica, chooser, kMostPages).copy_pages();
}

void record_exact_point(Replica& replica, const interpose::SiteChooser& chooser, bool is_brief) {
  const Thread& thread = replica.thread;
  protocol::ExactPoint point{.registers = interpose::general_registers(thread.registers),
                             .vectors = interpose::vector_registers(),
                             .forms = Normaliser::own_forms(),
                             .conditions = {},
                             .code = {},
                             .code_size = static_cast<std::uint8_t>(chooser.code().size()),
                             .condition_count = 0,
                             .is_in_repetition = chooser.is_repeating(),
                             .is_in_loop = chooser.is_in_loop(),
                             .has_counter = false,
                             .unused = 0,
                             .flags = static_cast<std::uint16_t>(thread.registers.rflags)};
  std::ranges::copy(chooser.code(), point.code.begin());

  ConditionChooser conditions(Normaliser(point.forms), chooser.is_in_loop());
  chooser.for_each_change(thread, [&](const interpose::Change& change) {
    // Below the red zone, a follower may have anything.
    if (thread.registers.rsp - kRedZone - change.where - 1 >= kMiB) conditions.offer_recent(change);
  });
  Survey(replica, chooser, is_brief ? kPagesOfBriefSurvey : kMostPages)
      .record_pages(Normaliser(point.forms), conditions);
  // A follower meets a repetition at its start, when the memory that it fills is still different.
  if (!chooser.is_repeating()) conditions.put_in(point);

  replica.writer.write<frames::Point>(point);
  const std::span<const std::byte> bytes(digests.data(), digests.size());
  replica.writer.write_pieces<frames::Digests>(
      bytes.size(),
      [&](std::byte* to, std::size_t done, std::size_t count) {
        __builtin_memcpy(to, &bytes[done], count);
        return count;
      },
      [](std::size_t, std::size_t) { return false; });
}

}  // namespace variants
