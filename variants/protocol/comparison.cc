#include "variants/protocol/comparison.h"

#include <algorithm>
#include <optional>

namespace protocol {
namespace {

using Verdict = Pattern::Match::Verdict;

// Fewer bytes than this would agree by chance, unless they follow a single word.
constexpr std::size_t kAgreement = 8;
constexpr std::size_t kAgreementAfterWord = 3;
// How many bytes, in both together, are searched for that.
constexpr std::size_t kReach = 384;

struct Sizes {
  std::size_t leaders;
  std::size_t followers;
};

bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }
bool is_letter_or_digit(char byte) {
  return is_digit(byte) || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
}

std::string_view from(std::string_view text, std::size_t at) {
  return {text.data() + at, text.size() - at};
}

std::size_t common_prefix(std::string_view one, std::string_view other) {
  const std::size_t both = std::min(one.size(), other.size());
  std::size_t same = 0;
  while (same + 32 <= both && __builtin_memcmp(&one[same], &other[same], 32) == 0) same += 32;
  while (same < both && one[same] == other[same]) ++same;
  return same;
}

// Whether the digits before `at` end a name, as in "sha1:", and not an hour, as in "T12:".
bool ends_name(std::string_view text, std::size_t at) {
  while (at != 0 && is_digit(text[at - 1])) --at;
  return at != 0 && text[at - 1] >= 'a' && text[at - 1] <= 'z';
}

std::size_t end_of_word(std::string_view text, std::size_t at) {
  while (is_in_word(text, at)) ++at;
  return at;
}

bool agree(std::string_view one, std::string_view other, std::size_t enough) {
  for (std::size_t i = 0; i < enough; ++i) {
    if (i == one.size() || i == other.size()) return one.size() == other.size();
    if (one[i] != other[i]) return false;
  }
  return true;
}

std::optional<Sizes> find_nearest_agreement(std::string_view leaders, std::string_view followers) {
  for (std::size_t sum = 1; sum <= std::min(kReach, leaders.size() + followers.size()); ++sum) {
    for (std::size_t i = sum - std::min(sum, followers.size()); i <= std::min(sum, leaders.size());
         ++i) {
      if (agree(from(leaders, i), from(followers, sum - i), kAgreement)) return Sizes{i, sum - i};
    }
  }
  return std::nullopt;
}

Sizes without_common_end(std::string_view leaders, std::string_view followers) {
  for (; !leaders.empty() && !followers.empty() && leaders.back() == followers.back();
       followers.remove_suffix(1))
    leaders.remove_suffix(1);
  return {leaders.size(), followers.size()};
}

Sizes measure_difference(const Comparison::Side& leader, const Comparison::Side& follower) {
  const Sizes words{end_of_word(leader.bytes, leader.at) - leader.at,
                    end_of_word(follower.bytes, follower.at) - follower.at};
  const std::string_view leaders = from(leader.bytes, leader.at);
  const std::string_view followers = from(follower.bytes, follower.at);
  if (words.leaders + words.followers != 0 &&
      agree(from(leaders, words.leaders), from(followers, words.followers), kAgreementAfterWord))
    return words;
  const std::optional<Sizes> nearest = find_nearest_agreement(leaders, followers);
  Sizes sizes = nearest ? *nearest : without_common_end(leaders, followers);
  // The rest of a word is the same in both, and belongs to the difference.
  const auto goes_on = [](const Comparison::Side& side, std::size_t size) {
    return size != 0 && is_in_word(side.bytes, side.at + size - 1) &&
           is_in_word(side.bytes, side.at + size);
  };
  for (; goes_on(leader, sizes.leaders) && goes_on(follower, sizes.followers) &&
         leaders[sizes.leaders] == followers[sizes.followers];
       ++sizes.followers)
    ++sizes.leaders;
  return sizes;
}

std::uint16_t open_end(const Pattern& pattern) {
  const std::uint16_t last = pattern.size != 0 ? pattern.tokens[pattern.size - 1] : 0;
  return last >= Pattern::kDigits ? last : 0;
}

}  // namespace

bool is_in_word(std::string_view text, std::size_t at) {
  if (at >= text.size()) return false;
  const char byte = text[at];
  if (is_letter_or_digit(byte)) return true;
  if (at == 0 || at + 1 == text.size()) return false;
  if (byte == ':' || byte == '/')
    return is_digit(text[at - 1]) && is_digit(text[at + 1]) && !ends_name(text, at);
  return (byte == '.' || byte == '_' || byte == '-' || byte == '+' || byte == '~') &&
         is_letter_or_digit(text[at - 1]) && is_letter_or_digit(text[at + 1]);
}

bool is_text(std::string_view bytes) {
  return std::ranges::all_of(bytes, [](char byte) {
    return (byte >= ' ' && byte <= '~') || byte == '\r' || byte == '\n' || byte == '\t';
  });
}

std::size_t Comparison::extend_wildcards() {
  std::size_t taken = 0;
  for (Side* side : {&leader, &follower}) {
    if (side->wildcard == 0 || side->left() == 0) continue;
    const std::size_t size =
        Pattern{1, {side->wildcard}}.match_start(from(side->bytes, side->at)).size;
    if (size < side->left()) side->wildcard = 0;
    side->at += size;
    taken += size;
  }
  return taken;
}

std::size_t Comparison::pass_agreement() {
  const std::size_t same =
      common_prefix(from(leader.bytes, leader.at), from(follower.bytes, follower.at));
  leader.at += same;
  follower.at += same;
  history = std::min(history + same, kHistory);
  return same;
}

Pattern::Match Comparison::substitute(const Pattern& leaders, const Pattern& followers,
                                      std::size_t back) {
  const Pattern::Match theirs = leaders.match_start(from(leader.bytes, leader.at - back));
  if (theirs.verdict == Verdict::kNo) return {};
  const Pattern::Match ours = followers.match_start(from(follower.bytes, follower.at - back));
  if (ours.verdict == Verdict::kNo) return {};
  if (theirs.verdict != Verdict::kYes || ours.verdict != Verdict::kYes)
    return {Verdict::kNeedsMore};
  const std::size_t longer = std::max(theirs.size, ours.size);
  if (longer <= back) return {};

  // Bytes that have agreed by chance may lie beyond the shorter match, and are then compared anew.
  leader = {leader.bytes, leader.at - back + theirs.size, open_end(leaders)};
  follower = {follower.bytes, follower.at - back + ours.size, open_end(followers)};
  history = 0;
  return {Verdict::kYes, longer - back};
}

Hunk Comparison::pass_difference() {
  const Sizes sizes = measure_difference(leader, follower);
  const auto is_within_word = [](const Side& side, std::size_t back) {
    return is_in_word(side.bytes, side.at - back - 1) && is_in_word(side.bytes, side.at - back);
  };
  std::size_t back = 0;
  while (back < history && (is_within_word(leader, back) || is_within_word(follower, back))) ++back;
  const Hunk hunk{{leader.bytes, leader.at - back, leader.at + sizes.leaders},
                  {follower.bytes, follower.at - back, follower.at + sizes.followers},
                  history - back};
  leader.at = hunk.leader.end;
  follower.at = hunk.follower.end;
  history = 0;
  return hunk;
}

}  // namespace protocol
