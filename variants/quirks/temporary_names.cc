#include "variants/quirks/temporary_names.h"

#include <linux/limits.h>

#include <algorithm>
#include <array>
#include <climits>
#include <string_view>

namespace variants {
namespace {

MVX_PER_THREAD PerThread<NameSearch> searches;
// The leader delivers no signals during such draws, so they must not go on for ever.
constexpr std::uint8_t kMaxSkippableDraws = 16;
// One draw gives ten characters. An address in hexadecimal differs in two.
constexpr std::size_t kLongestRandomPart = 10;
constexpr std::size_t kShortestRandomPart = 3;

// Returns whether the follower has answered a draw that the leader did not make.
bool follow_draws(Call& call) {
  Replica& replica = call.replica;
  const auto is_skippable = [&] {
    return next_is<frames::Entry>(replica) &&
           (next_frame(replica).detail & protocol::kSkippable) != 0;
  };
  if (!is_draw(call)) {
    for (; is_skippable(); pop_end(replica)) {
      skip_to<frames::End>(replica);
      replica.counters().calls.add(1);
    }
    return false;
  }
  call.skippable = is_skippable();
  if (next_is<frames::Entry>(replica) &&
      next_frame(replica).as<frames::Entry>().number == call.number)
    return false;
  // Any value will do, since the follower is going to take the leader's name. With 0, glibc does
  // not draw again.
  call.thread().registers.rax =
      store(call.arguments[0], std::uint64_t{0}) ? sizeof(std::uint64_t) : -EFAULT;
  return true;
}

bool is_letter_or_digit(char character) {
  const char lower = static_cast<char>(character | 0x20);
  return (character >= '0' && character <= '9') || (lower >= 'a' && lower <= 'z');
}

}  // namespace

NameSearch& name_search(const Replica& replica) { return searches.of(replica); }

bool align_name_draws(Call& call) {
  if (call.follows()) return !call.replica.is_crossbuild() && follow_draws(call);
  std::uint8_t& draws = name_search(call.replica).draws;
  call.skippable = draws < kMaxSkippableDraws;
  if (call.skippable) ++draws;
  return false;
}

bool adopt_temporary_name(Call& call, int argument, std::span<const std::byte> leaders,
                          Address own) {
  std::array<char, PATH_MAX> storage;
  if (name_search(call.replica).calls_left == 0 || !creates_exclusively(call) || argument < 0 ||
      leaders.size() > storage.size() || !copy_from_program(storage.data(), own, leaders.size())) {
    return false;
  }
  std::string_view ours(storage.data(), leaders.size());
  std::string_view theirs(reinterpret_cast<const char*>(leaders.data()), leaders.size());
  while (ours.back() == theirs.back()) {
    ours.remove_suffix(1);
    theirs.remove_suffix(1);
  }
  const std::size_t start = std::ranges::mismatch(ours, theirs).in1 - ours.begin();
  ours.remove_prefix(start);
  theirs.remove_prefix(start);
  return ours.size() >= kShortestRandomPart && ours.size() <= kLongestRandomPart &&
         std::ranges::all_of(ours, is_letter_or_digit) &&
         std::ranges::all_of(theirs, is_letter_or_digit) &&
         copy_to_program(own + start, theirs.data(), theirs.size());
}

}  // namespace variants
