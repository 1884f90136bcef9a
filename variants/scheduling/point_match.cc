#include "variants/scheduling/point_match.h"

#include <algorithm>
#include <bit>

#include "interpose/x86/instruction.h"

namespace variants {
namespace {

using protocol::RangeDigest;

// memcpy leaves pointers at any offset in a vector register. Each is known by its window's byte,
// with two zeroes above it and something below.
bool differs_in_pointers(std::span<const std::byte> leaders, std::span<const std::byte> own,
                         std::size_t start) {
  for (std::size_t at = start; at < start + sizeof(std::uint64_t); ++at) {
    if (leaders[at] == own[at]) continue;
    const std::span above = own.subspan(at + 1, std::min<std::size_t>(2, 15 - at % 16));
    if (!the_variant.are_window_bytes(leaders[at], own[at]) || at % 16 == 0 ||
        own[at - 1] == std::byte{} || std::ranges::count(above, std::byte{}) != std::ssize(above))
      return false;
  }
  return true;
}

}  // namespace

void PointMatch::set_point(const protocol::ExactPoint& point) {
  point_ = point;
  normaliser_ = Normaliser(point.forms);
  digests_.clear();
  numbers_.clear();
}

void PointMatch::add_digests(std::span<const std::byte> digests) {
  for (const RangeDigest& range : std::span(reinterpret_cast<const RangeDigest*>(digests.data()),
                                            digests.size() / sizeof(RangeDigest)))
    (range.size < sizeof(std::uint64_t) ? numbers_ : digests_).push(range);
}

PointMatch::Rounds PointMatch::rounds_to_point(const Thread& thread) const {
  const auto instruction = point_.is_in_repetition ? interpose::decode(point_.code) : std::nullopt;
  const std::uint64_t left = point_.registers[interpose::kRcx];
  if (!instruction || thread.registers.rcx < left) return {};
  return {instruction->is_copy(), instruction->repeated_size(), thread.registers.rcx - left};
}

bool PointMatch::agree(std::uint64_t leaders, std::uint64_t own) const {
  return leaders == own || normaliser_.normalise(leaders) == normaliser_.normalise(own);
}

bool PointMatch::is_excused(std::uint64_t leaders, std::uint64_t own) {
  constexpr std::uint64_t kOdd = 0x9e3779b97f4a7c15;
  const std::uint64_t hash = (std::rotl(leaders * kOdd, 32) ^ own) * kOdd;
  std::uint64_t& entry = excused_[(hash >> 32) % excused_.size()];
  if (is_learning_) entry = hash;
  return entry == hash;
}

std::uint32_t PointMatch::count_registers(const Thread& thread, Rounds rounds,
                                          std::uint32_t limit) {
  interpose::GeneralRegisters general = interpose::general_registers(thread.registers);
  general[interpose::kRcx] -= rounds.count;
  general[interpose::kRdi] += rounds.count * rounds.size;
  general[interpose::kRsi] += rounds.is_copy ? rounds.count * rounds.size : 0;
  const auto differ = [&](std::uint64_t leaders, std::uint64_t own) {
    return !agree(leaders, own) && !is_excused(leaders, own);
  };
  std::uint32_t count = 0;
  for (std::size_t i = 0; i < general.size(); ++i)
    count += differ(point_.registers[i], general[i]) ? 1 : 0;
  // A repetition that does not lead to the leader's place must not be made.
  if (rounds.count != 0 && !agree(point_.registers[interpose::kRdi], general[interpose::kRdi]))
    return UINT32_MAX;
  if (count >= limit) return count;
  const interpose::VectorRegisters vectors = interpose::vector_registers();
  for (std::size_t i = 0; i < vectors.size(); ++i) {
    if (vectors[i] == point_.vectors[i]) continue;
    const bool is_explained =
        differs_in_pointers(std::as_bytes(std::span(point_.vectors)),
                            std::as_bytes(std::span(vectors)), i * sizeof vectors[i]);
    count += !is_explained && differ(point_.vectors[i], vectors[i]) ? 1 : 0;
  }
  return count;
}

// Returns how many halves of the digest differ.
std::uint32_t PointMatch::count_in_range(const RangeDigest& range, Range skipped) {
  const Address start = the_variant.from_leader(range.address);
  const std::size_t size = std::min<std::size_t>(range.size, kPageSize);
  PageWords words;
  words[0] = 0;
  if (skipped.overlaps({start, start + size}) || !copy_from_program(words.data(), start, size))
    return 0;
  const std::uint64_t own = size < sizeof words[0]
                                ? words[0]
                                : normaliser_.digest(std::span(words).first(size / sizeof words[0]),
                                                     interpose::align_down(start));
  std::uint32_t count = 0;
  for (const std::uint64_t half : {std::uint64_t{UINT32_MAX}, ~std::uint64_t{UINT32_MAX}}) {
    if (((own ^ range.digest) & half) != 0 &&
        !is_excused((range.digest & half) ^ start << 16, own & half))
      ++count;
  }
  if (is_learning_ && own != range.digest)
    differing_pages_[range.address / kPageSize % differing_pages_.size()] =
        range.address / kPageSize;
  return count;
}

// What differs at one visit is likely to at the next, so it moves to the front.
std::uint32_t PointMatch::count_ranges(Buffer& ranges, Range skipped, std::uint32_t limit) {
  const std::span all = ranges.as<RangeDigest>();
  std::uint32_t count = 0;
  differing_count_ = 0;
  for (std::size_t i = 0; i < all.size() && count < limit; ++i) {
    const std::uint32_t halves = count_in_range(all[i], skipped);
    if (halves != 0) std::swap(all[differing_count_++], all[i]);
    count += halves;
  }
  return count;
}

// Most visits end at the registers or the numbers, since only a few of those can differ for good.
std::optional<std::uint32_t> PointMatch::count_if_fewer(const Thread& thread, std::uint32_t limit) {
  constexpr std::uint32_t kTooManyRegisters = 8;
  const Rounds rounds = rounds_to_point(thread);
  std::uint32_t count = count_registers(thread, rounds, std::min(limit, kTooManyRegisters));
  if (count >= std::min(limit, kTooManyRegisters)) return std::nullopt;

  const Address filled = rounds.count != 0 ? thread.registers.rdi : 0;
  const Range skipped{filled, filled + rounds.count * rounds.size};
  const std::uint32_t too_many =
      std::min<std::uint32_t>(4 + numbers_.as<RangeDigest>().size() / 8, limit - count);
  const std::uint32_t numbers = count_ranges(numbers_, skipped, too_many);
  if (numbers >= too_many) return std::nullopt;
  count += numbers;
  differs_in_values_ = count != 0;

  count += count_ranges(digests_, skipped, limit - count);
  if (count >= limit) return std::nullopt;
  has_mismatches_ = count != 0;
  return count;
}

// A page that keeps differing cannot tell two visits apart, but the numbers that have changed in it
// do, if they all agree.
bool PointMatch::is_conclusive() const {
  const auto has_differed = [&](const RangeDigest& range) {
    const Address page = range.address / kPageSize;
    return range.size <= RangeDigest::kPartSize &&
           differing_pages_[page % differing_pages_.size()] == page;
  };
  return !differs_in_values_ && (differing_count_ == 0 || point_.has_counter) &&
         std::ranges::all_of(digests_.as<RangeDigest>().first(differing_count_), has_differed);
}

void PointMatch::accept(Thread& thread) {
  const Rounds rounds = rounds_to_point(thread);
  interpose::repeat_partly(thread.registers, rounds.is_copy, rounds.size, rounds.count);
  is_learning_ = true;
  if (has_mismatches_) count_if_fewer(thread, UINT32_MAX);
  is_learning_ = false;
}

}  // namespace variants
