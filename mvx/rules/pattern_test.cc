#include "variants/protocol/pattern.h"

#include <catch2/catch.hpp>
#include <random>

#include "mvx/rules/pattern_syntax.h"

namespace mvx {
namespace {

using protocol::Pattern;
using Verdict = Pattern::Match::Verdict;

constexpr long kNo = -1;
constexpr long kNeedsMore = -2;

long match(std::string_view pattern, std::string_view bytes) {
  const Pattern::Match found = parse_bytes(pattern).match_start(bytes);
  if (found.verdict == Verdict::kYes) return static_cast<long>(found.size);
  return found.verdict == Verdict::kNo ? kNo : kNeedsMore;
}

// The definition, by backtracking: the size of the match, or kNo.
long backtrack(const Pattern& pattern, int index, std::string_view bytes, bool whole) {
  if (index == pattern.size) return whole && !bytes.empty() ? kNo : 0;
  const std::uint16_t token = pattern.tokens[index];
  std::size_t most = bytes.size();
  if (token == Pattern::kDigits) most = std::min(most, bytes.find_first_not_of("0123456789"));
  if (token == Pattern::kText) most = std::min(most, bytes.find_first_of("\r\n"));
  if (token < Pattern::kDigits) most = bytes.starts_with(static_cast<char>(token)) ? 1 : 0;
  std::size_t least = token <= Pattern::kDigits ? 1 : 0;
  if (index + 1 == pattern.size) least = std::max(least, most);
  for (std::size_t size = least; size <= most; ++size) {
    const long rest = backtrack(pattern, index + 1, bytes.substr(size), whole);
    if (rest != kNo) return rest + static_cast<long>(size);
  }
  return kNo;
}

TEST_CASE("a literal pattern matches the start of the bytes") {
  CHECK(match("abc", "abcd") == 3);
  CHECK(match("abc", "abd") == kNo);
  CHECK(match("abc", "ab") == kNeedsMore);
  CHECK(match("{ff}{00}{{}", std::string_view("\xff\0{}", 4)) == 4);
  CHECK(match("", "abc") == 0);
  CHECK(match("", "") == 0);
}

TEST_CASE("a wildcard takes as few bytes as it can, but at the end as many") {
  CHECK(match("a{any}b", "a\nbb") == 3);
  CHECK(match("a{text}b", "a\nb") == kNo);
  CHECK(match("a{text}b", "axx") == kNeedsMore);
  CHECK(match("{digits}0.", "1000.0.") == 5);
  CHECK(match("v{digits}", "v123x") == 4);
  CHECK(match("v{digits}", "v123") == 4);
  CHECK(match("v{digits}", "vx") == kNo);
  CHECK(match("v{digits}", "v") == kNeedsMore);
  CHECK(match("v{text}", "v") == 1);
  CHECK(match("v{text}", "v1.2\r\n") == 4);
}

TEST_CASE("no match is longer than the limit") {
  const std::string bytes(Pattern::kLongestMatch - 1, 'x');
  CHECK(match("{any}b", bytes) == kNeedsMore);
  CHECK(match("{any}b", bytes + "b") == Pattern::kLongestMatch);
  CHECK(match("{any}b", bytes + "x") == kNo);
  CHECK(match("{any}b", bytes + "xb") == kNo);
  CHECK(match("x{text}", bytes + bytes) == Pattern::kLongestMatch);
}

TEST_CASE("a glob matches the whole name") {
  CHECK(parse_glob("*.log").matches_whole("/var/a.log.log"));
  CHECK_FALSE(parse_glob("*.log").matches_whole("/var/a.log.1"));
  CHECK(parse_glob("[::1]:*").matches_whole("[::1]:80"));
  CHECK(parse_glob("").matches_whole(""));
  CHECK_FALSE(parse_glob("").matches_whole("a"));
}

TEST_CASE("a pattern full of wildcards does not take exponential time") {
  std::string glob;
  for (int i = 0; i < 127; ++i) glob += "a*";
  const Pattern pattern = parse_glob(glob + "b");
  const std::string bytes(Pattern::kLongestMatch - 1, 'a');
  CHECK_FALSE(pattern.matches_whole(bytes));
  CHECK(pattern.match_start(bytes + "b").size == Pattern::kLongestMatch);
}

TEST_CASE("patterns match as backtracking would") {
  const char* const kPieces[] = {"a", "1", "\n", "{digits}", "{text}", "{any}"};
  std::mt19937 random(Catch::rngSeed());
  for (int round = 0; round < 20000; ++round) {
    std::string text;
    std::string bytes;
    for (auto left = random() % 6; left > 0; --left) text += kPieces[random() % 6];
    for (auto left = random() % 9; left > 0; --left) bytes += kPieces[random() % 3];
    const Pattern pattern = parse_bytes(text);
    CAPTURE(text, bytes);
    REQUIRE(std::max(match(text, bytes), kNo) == backtrack(pattern, 0, bytes, false));
    REQUIRE(pattern.matches_whole(bytes) == (backtrack(pattern, 0, bytes, true) != kNo));
  }
}

}  // namespace
}  // namespace mvx
