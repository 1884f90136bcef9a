#include "mvx/report/differing_bytes.h"

#include <algorithm>
#include <bit>
#include <charconv>

#include "mvx/base/text.h"

namespace mvx {
namespace {

constexpr std::size_t kAddressBytes = 6;
constexpr int kSafeLinkShift = 12;

Area area_of(std::uint64_t offset) {
  return offset < protocol::kCodePartOfWindow       ? Area::kCode
         : offset < protocol::kEndOfHeapInWindow    ? Area::kHeap
         : offset < protocol::kStartOfStackInWindow ? Area::kData
                                                    : Area::kStack;
}

// What the follower adds to an offset in the area.
std::uint64_t shift_of(const Finding& finding, Area area) {
  const protocol::Displacement by = finding.displacement.value_or(protocol::Displacement{});
  return std::array{-by.code, by.heap, -by.data, -by.stack}.at(static_cast<std::size_t>(area));
}

bool are_one_address(const Finding& finding, std::uint64_t leaders, std::uint64_t followers) {
  const std::uint64_t offset = leaders - finding.leader_window;
  const std::uint64_t own = followers - finding.follower_window;
  if (leaders == followers || offset >= protocol::kWindowSize) return false;
  // A perturbed follower places its memory itself, and so only roughly where the leader has it.
  constexpr std::uint64_t kRoughly = std::uint64_t{256} << 20;
  const std::uint64_t error = own - followers_offset(finding, offset);
  return finding.displacement || finding.has_heap_fill ? error + kRoughly < 2 * kRoughly
                                                       : error == 0;
}

// Each side's value, as it is written in one way.
struct Reading {
  std::uint64_t leaders;
  std::uint64_t followers;
  bool is_text = false;
  Stretch stretch{};
};

std::uint64_t number_in(std::string_view text, int base) {
  const bool is_negative = text.starts_with('-');
  std::uint64_t value = 0;
  std::from_chars(text.begin() + (is_negative ? 1 : 0), text.end(), value, base);
  return is_negative ? -value : value;
}

std::size_t first_index(const protocol::Divergence& divergence) {
  return divergence.first_difference - divergence.excerpt_offset;
}

std::string_view part_of(const protocol::Excerpt& excerpt, Stretch stretch) {
  const std::string_view text = text_of(excerpt);
  return text.substr(std::min(stretch.start, text.size()), stretch.size);
}

// With a base of 0 the bytes are raw. A stretch that starts before the excerpts gives zeroes.
Reading read(const protocol::Divergence& divergence, Stretch stretch, int base) {
  const auto value = [&](const protocol::Excerpt& excerpt) {
    const std::string_view part = part_of(excerpt, stretch);
    return base == 0 ? value_in<std::uint64_t>(part) : number_in(part, base);
  };
  return {value(divergence.leader_bytes), value(divergence.follower_bytes), base != 0, stretch};
}

// The whole number that the first difference is in.
Reading read_number(const protocol::Divergence& divergence, int base) {
  const std::string_view digits = base == 16 ? "0123456789abcdefABCDEF" : "-0123456789";
  const std::string_view text = text_of(divergence.follower_bytes);
  const std::size_t start = text.substr(0, first_index(divergence)).find_last_not_of(digits) + 1;
  Reading reading = read(divergence, {start, SIZE_MAX}, base);
  reading.stretch.size = std::min(text.find_first_not_of(digits, start), text.size()) - start;
  return reading;
}

// The values of the argument that differs, if it is they that do.
Reading read_argument(const protocol::Divergence& divergence) {
  const auto index = static_cast<std::size_t>(divergence.argument);
  if (index >= divergence.leader.arguments.size()) return {};
  return {divergence.leader.arguments[index], divergence.follower.arguments[index]};
}

std::vector<Reading> read_numbers(const protocol::Divergence& divergence) {
  if (!divergence.has_excerpts) return {read_argument(divergence)};
  return {read_number(divergence, 16), read_number(divergence, 10)};
}

std::optional<Leak> find_whole_address(const Finding& finding) {
  const protocol::Divergence& divergence = finding.divergence;
  std::vector readings = read_numbers(divergence);
  // Windows differ in the last of an address's six bytes, and in the first of its digits.
  for (std::size_t back = 0; back < kAddressBytes && divergence.has_excerpts; ++back) {
    const std::size_t start = first_index(divergence) - back;
    readings.push_back(read(divergence, {start, kAddressBytes}, 0));
    readings.push_back(read(divergence, {start, 12}, 16));
    readings.push_back(read(divergence, {start, 14}, 10));
  }
  for (const auto& [leaders, followers, is_text, stretch] : readings) {
    if (are_one_address(finding, leaders, followers))
      return Leak{area_of(leaders - finding.leader_window), leaders, followers, is_text, stretch};
  }
  return std::nullopt;
}

// The low bits of an address differ by the displacement of its area.
std::optional<Leak> find_low_bits(const Finding& finding) {
  // Above these, the alignment of large mappings blurs the displacement.
  constexpr int kMostBits = 20;
  const protocol::Divergence& divergence = finding.divergence;
  std::vector<std::pair<Reading, int>> readings;
  for (const Reading& number : read_numbers(divergence)) {
    const int bits = (std::bit_width(number.leaders | number.followers) + 3) / 4 * 4;
    readings.emplace_back(number, std::clamp(bits, 8, kMostBits));
  }
  if (divergence.has_excerpts) {
    const std::size_t first = first_index(divergence);
    readings.emplace_back(read(divergence, {first, 2}, 0), 16);
    readings.emplace_back(read(divergence, {first - 1, 2}, 0), 16);
    readings.emplace_back(read(divergence, {first, 1}, 0), 8);
  }
  for (const auto& [reading, bits] : readings) {
    const std::uint64_t mask = (std::uint64_t{1} << bits) - 1;
    const std::uint64_t distance = (reading.followers - reading.leaders) & mask;
    for (const Area area : {Area::kCode, Area::kHeap, Area::kData, Area::kStack}) {
      if (distance != 0 && distance == (shift_of(finding, area) & mask))
        return Leak{area, 0, 0, reading.is_text, reading.stretch};
    }
  }
  return std::nullopt;
}

}  // namespace

std::uint64_t followers_offset(const Finding& finding, std::uint64_t leaders_offset) {
  return leaders_offset + shift_of(finding, area_of(leaders_offset));
}

std::optional<Leak> find_leak(const Finding& finding) {
  if (const std::optional<Leak> leak = find_whole_address(finding)) return leak;
  return finding.displacement ? find_low_bits(finding) : std::nullopt;
}

bool shows_fill(const protocol::Divergence& divergence, std::uint8_t fill) {
  const std::uint64_t word = fill * (UINT64_MAX / UINT8_MAX);
  for (const Reading& number : read_numbers(divergence)) {
    for (const int unused_bits : {0, 32, 48, 56}) {
      // A small number could be any.
      const bool is_telling = unused_bits <= 32 || (number.is_text && number.leaders == 0);
      const auto extended = static_cast<std::int64_t>(word << unused_bits) >> unused_bits;
      if (is_telling && (number.followers == word >> unused_bits ||
                         number.followers == static_cast<std::uint64_t>(extended)))
        return true;
    }
  }
  const Stretch stretch = first_stretch(divergence);
  const std::string_view bytes =
      part_of(divergence.follower_bytes, {stretch.start, std::min(stretch.size, sizeof(int))});
  return !bytes.empty() && bytes.find_first_not_of(static_cast<char>(fill)) == std::string::npos;
}

// glibc starts a free block with its own address, shifted, XOR that of the next if there is one.
bool shows_free_list(const Finding& finding) {
  const protocol::Divergence& divergence = finding.divergence;
  const auto link_of = [](std::uint64_t window) { return window ^ window >> kSafeLinkShift; };
  for (std::size_t back = 0; back < kAddressBytes && divergence.has_excerpts; ++back) {
    const auto [first, second, is_text, stretch] =
        read(divergence, {first_index(divergence) - back, kAddressBytes}, 0);
    const bool is_last =
        are_one_address(finding, first << kSafeLinkShift, second << kSafeLinkShift);
    const std::uint64_t windows = finding.leader_window ^ finding.follower_window;
    if (is_last || (windows != 0 && (first ^ second) == link_of(windows))) return true;
  }
  return false;
}

Stretch first_stretch(const protocol::Divergence& divergence) {
  if (!divergence.has_excerpts) return {};
  const Stretch rest{first_index(divergence), SIZE_MAX};
  const std::string_view leaders = part_of(divergence.leader_bytes, rest);
  const std::string_view followers = part_of(divergence.follower_bytes, rest);
  std::size_t size = 0;
  while (size < followers.size() && (size >= leaders.size() || leaders[size] != followers[size]))
    ++size;
  return {rest.start, size};
}

}  // namespace mvx
