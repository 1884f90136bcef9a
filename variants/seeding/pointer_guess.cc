#include "variants/seeding/pointer_guess.h"

#include <bit>

#include "interpose/address_space.h"
#include "variants/quirks/common_addresses.h"
#include "variants/state/buffer.h"
#include "variants/state/channel.h"

namespace variants {
namespace {

using protocol::kWindowSize;

constexpr unsigned kTagShift = 48;
constexpr unsigned kManglingRotation = 17;

// A pointer may be just past its object, or before it by an index.
constexpr std::size_t kSlack = 64 * kKiB;

struct NotedWord {
  Address address : kTagShift;
  std::uint64_t form : 8;
};
constexpr std::size_t kMostNoted = std::size_t{1} << 20;
constinit Buffer noted;

void note(Address address, protocol::RareForms form) {
  if (noted.as<NotedWord>().size() < kMostNoted) noted.push(NotedWord{address, form});
}

Address without_tag(std::uint64_t word) { return word & ((Address{1} << kTagShift) - 1); }

std::span<std::uint64_t> words_in(Range range) {
  return {reinterpret_cast<std::uint64_t*>(range.start), range.size() / sizeof(std::uint64_t)};
}

bool has_byte(std::uint64_t word, std::uint64_t byte) {
  constexpr std::uint64_t kOnes = 0x0101010101010101;
  const std::uint64_t difference = word ^ byte * kOnes;
  return ((difference - kOnes) & ~difference & kOnes << 7) != 0;
}

// A block that is on one of malloc's free lists has its size before it, with flags in three bits.
bool follows_chunk_size(Address place) {
  constexpr std::uint64_t kLeast = 32;
  constexpr std::uint64_t kMost = 8 * kMiB;
  const interpose::Mapping* heap = interpose::address_map().find(place - 1);
  if (heap == nullptr || heap->attributes.shared ||
      heap->attributes.contents >= interpose::Attributes::kFile ||
      (heap->attributes.protection & PROT_READ) == 0)
    return false;
  const std::uint64_t size = reinterpret_cast<const std::uint64_t*>(place)[-1];
  return size >= kLeast && size < kMost && (size & 8) == 0;
}

// Such a table has a word for each GiB of 2^48 addresses. A window's are the last that are in use,
// and those for the addresses below the windows lie well before them.
void move_radix_root(std::span<std::uint64_t> words, std::ptrdiff_t distance) {
  constexpr std::ptrdiff_t kEntriesOfWindow = kWindowSize / interpose::kGiB;
  constexpr std::ptrdiff_t kLeastBefore = 6 * kEntriesOfWindow;
  constexpr std::ptrdiff_t kLeastAfter = 128 * kEntriesOfWindow;
  const auto is_used = [](std::uint64_t word) { return word != 0; };
  for (auto last_end = words.begin(); last_end != words.end();) {
    const auto first = std::find_if(last_end, words.end(), is_used);
    const auto end = first + std::min(kEntriesOfWindow, words.end() - first);
    const bool stands_alone = first - last_end >= kLeastBefore &&
                              words.end() - end >= kLeastAfter &&
                              std::none_of(end, end + kLeastAfter, is_used);
    if (stands_alone && first - words.begin() >= -distance) {
      std::swap_ranges(first, end, first + distance);
      return;
    }
    last_end = end;
  }
}

}  // namespace

PointerGuess::PointerGuess(Address leaders_window, std::uint64_t guard)
    : from_(leaders_window),
      distance_(the_variant.window() - leaders_window),
      guard_(guard),
      forms_(the_variant.run().descents[the_variant.id()].pointer_forms) {}

bool PointerGuess::is_pointer(std::uint64_t word) const {
  if (likely(word - from_ >= kWindowSize)) return false;
  const Address own = word + distance_;
  const auto is_meant = [own](const interpose::Mapping& mapping) {
    return !mapping.attributes.stubs || mapping.range.contains(own);
  };
  return std::ranges::any_of(interpose::address_map().overlapping({own - kSlack, own + kSlack}),
                             is_meant) ||
         own == interpose::heap_of_program().end;
}

std::uint64_t PointerGuess::moved(std::uint64_t word, Address place) const {
  if (is_pointer(word)) return word + distance_;
  // malloc mixes the number of the page into the links of its free lists.
  if (const Address old_place = place - distance_;
      old_place - from_ < kWindowSize && place % 16 == 0) {
    const std::uint64_t link = word ^ old_place / kPageSize;
    if (unlikely(link == 0) && follows_chunk_size(place)) return place / kPageSize;
    if (link % 16 == 0 && is_pointer(link) && follows_chunk_size(place))
      return (link + distance_) ^ place / kPageSize;
  }
  // setjmp and atexit mangle theirs.
  const std::uint64_t plain = std::rotr(word, kManglingRotation) ^ guard_;
  if (is_pointer(plain)) return std::rotl((plain + distance_) ^ guard_, kManglingRotation);
  return place != 0 ? moved_index(word, place) : word;
}

std::uint64_t PointerGuess::moved_index(std::uint64_t word, Address near) const {
  const Address lowest = near - distance_ - kSlack;
  for (const int shift : {2, 3}) {
    if (unlikely(word - (lowest >> shift) < 2 * kSlack >> shift) && is_pointer(word << shift))
      return word + (static_cast<std::int64_t>(distance_) >> shift);
  }
  return word;
}

// Random bytes are hardly ever beside a zero or another pointer.
bool PointerGuess::is_among_pointers(const std::uint64_t* word, Range range) const {
  return std::ranges::any_of(std::array{word - 1, word + 1}, [&](const std::uint64_t* beside) {
    const Address window =
        range.contains(address_of(beside)) ? without_tag(*beside) & ~(kWindowSize - 1) : 0;
    return window == 0 || window == from_ || window == from_ + distance_;
  });
}

void PointerGuess::look_at_tagged(std::uint64_t& word, Range range) const {
  if (!is_pointer(without_tag(word))) return;
  // An allocator's table has the class of each block above the pointer to its state.
  const bool is_expected = (forms_ & protocol::kTaggedPointers) != 0 ||
                           (has_address_keyed_allocator() && word >> kTagShift <= UINT8_MAX);
  if (is_expected && is_among_pointers(&word, range)) {
    word += distance_;
  } else if ((forms_ & protocol::kTaggedPointers) == 0) {
    note(without_tag(word), protocol::kTaggedPointers);
  }
}

// For the pointers that end in the word at this address.
void PointerGuess::look_for_unaligned(Address word, Range range, bool is_code) const {
  for (Address place = word - sizeof(Address) + 1; place < word; ++place) {
    auto* bytes = reinterpret_cast<std::uint64_t*>(place);
    if (place < range.start || !is_pointer(*bytes)) continue;
    const protocol::RareForms form = 1U << place % sizeof(Address);
    if (is_code || (forms_ & form) != 0) {
      *bytes += distance_;
    } else {
      note(*bytes, form);
    }
  }
}

void PointerGuess::move_pointers(Range range, bool continues, bool is_code) const {
  if (distance_ == 0) return;
  const std::uint64_t window_byte = from_ / kWindowSize;
  const Range known{range.start - (continues ? sizeof(Address) : 0), range.end};
  bool had_byte = continues;
  for (std::uint64_t& word : words_in(range)) {
    const std::uint64_t given = word;
    if (const std::uint64_t own = given != 0 ? moved(given, address_of(&word)) : 0; own != given) {
      word = own;
      had_byte = false;
      continue;
    }
    const bool has_window_byte = has_byte(given, window_byte);
    if (has_window_byte) look_at_tagged(word, known);
    if (std::exchange(had_byte, has_window_byte) || has_window_byte)
      look_for_unaligned(address_of(&word), known, is_code);
  }
}

// The table is a static variable, so it lies in the anonymous memory after a file's data.
void PointerGuess::move_radix_roots() const {
  if (distance_ == 0 || !has_address_keyed_allocator()) return;
  using interpose::Attributes;
  for (const auto [range, attributes] : interpose::address_map().all()) {
    const interpose::Mapping* before = interpose::address_map().find(range.start - 1);
    if (before != nullptr && before->attributes.contents == Attributes::kChangedFile &&
        attributes.contents == Attributes::kAnonymous &&
        attributes.protection == (PROT_READ | PROT_WRITE) && !attributes.shared)
      move_radix_root(words_in(range), static_cast<std::ptrdiff_t>(distance_) /
                                           static_cast<std::ptrdiff_t>(interpose::kGiB));
  }
}

void own_up_to_missed_pointer(const Call& call) {
  // A replay has no second try.
  if (settings().is_replay) return;
  std::uint32_t forms = 0;
  Address nearest = kPageSize;
  const auto consider = [&](Address used) {
    for (const NotedWord word : noted.as<NotedWord>()) {
      if (used - word.address < nearest) forms = 0;
      nearest = std::min<Address>(nearest, used - word.address);
      if (used - word.address == nearest && nearest < kPageSize) forms |= word.form;
    }
  };
  if (call.entry().is(protocol::Pseudo::kFault)) consider(call.arguments[2]);
  for (const int i : call.description.in_memory) consider(call.arguments[i]);
  if (forms == 0) return;
  send(call.replica, make_message(call.replica, Topic::kMissedPointer, forms));
  for (;;) sys(SYS_pause);
}

}  // namespace variants
