#include "mvx/view/byte_rows.h"

#include <algorithm>

#include "mvx/view/escape.h"

namespace mvx::view {
namespace {

constexpr std::uint64_t kRowSize = 16;
constexpr std::uint64_t kRowsBefore = 3;
constexpr std::uint64_t kDiffRows = 8;
constexpr int kAbsent = -1;

int byte_at(const Excerpt& excerpt, std::uint64_t offset) {
  const std::uint64_t index = offset - excerpt.offset;
  return index < excerpt.bytes.size() ? static_cast<unsigned char>(excerpt.bytes[index]) : kAbsent;
}

bool is_visible(int byte) { return byte >= ' ' && byte <= '~'; }

std::uint64_t row_start(std::uint64_t offset) { return offset - offset % kRowSize; }

void append(ByteRow& row, const std::string& text, bool differs = false) {
  if (row.spans.empty() || row.spans.back().differs != differs) row.spans.push_back({"", differs});
  row.spans.back().text += text;
}

ByteRow row_at(std::uint64_t start, const Excerpt& own, const Excerpt& other) {
  const auto differs = [&](std::uint64_t at) {
    return byte_at(own, at) != byte_at(other, at) && at >= std::max(own.offset, other.offset);
  };
  ByteRow row{to_hex(start, 4), {}};
  for (std::uint64_t at = start; at < start + kRowSize; ++at) {
    const int byte = byte_at(own, at);
    append(row, at == start + kRowSize / 2 ? "  " : " ");
    append(row, byte != kAbsent ? to_hex(byte, 2) : differs(at) ? "--" : "  ", differs(at));
  }
  append(row, "  ");
  for (std::uint64_t at = start; at < start + kRowSize; ++at) {
    const int byte = byte_at(own, at);
    const char shown = byte == kAbsent ? ' ' : is_visible(byte) ? static_cast<char>(byte) : '.';
    append(row, {shown}, differs(at));
  }
  return row;
}

bool reaches(const Excerpt& excerpt, std::uint64_t start) {
  return !excerpt.bytes.empty() && excerpt.offset < start + kRowSize &&
         start < excerpt.offset + excerpt.bytes.size();
}

}  // namespace

bool ByteRow::differs() const { return spans.size() > 1; }

ByteDiff diff_of(const Report& report) {
  const Excerpt& leaders = report.leader.excerpt;
  const Excerpt& followers = report.follower.excerpt;
  const Excerpt& either = leaders.bytes.empty() ? followers : leaders;
  std::uint64_t centre = row_start(report.first_difference.value_or(either.offset));
  if (!reaches(leaders, centre) && !reaches(followers, centre))
    centre = row_start(std::clamp(centre, either.offset, either.offset + either.bytes.size()));
  const std::uint64_t first = centre - std::min(centre, kRowsBefore * kRowSize);
  ByteDiff diff;
  for (std::uint64_t start = first; start < first + kDiffRows * kRowSize; start += kRowSize) {
    if (!reaches(leaders, start) && !reaches(followers, start)) continue;
    diff.leader.push_back(row_at(start, leaders, followers));
    diff.follower.push_back(row_at(start, followers, leaders));
  }
  return diff;
}

std::vector<ByteRow> rows_of(const Input& input) {
  const Excerpt& excerpt = input.excerpt;
  const bool is_text = std::all_of(excerpt.bytes.begin(), excerpt.bytes.end(), [](char c) {
    return is_visible(c) || c == '\n' || c == '\r' || c == '\t';
  });
  std::vector<ByteRow> rows;
  if (is_text && !excerpt.text.empty()) return rows;
  for (std::uint64_t start = row_start(excerpt.offset); reaches(excerpt, start); start += kRowSize)
    rows.push_back(row_at(start, excerpt, excerpt));
  return rows;
}

}  // namespace mvx::view
