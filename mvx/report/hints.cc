#include "mvx/report/hints.h"

#include <algorithm>
#include <charconv>
#include <csignal>
#include <optional>

#include "mvx/base/text.h"
#include "variants/protocol/arena.h"

namespace mvx {
namespace {

constexpr std::size_t kAddressBytes = 6;
constexpr std::uint64_t kUsualStackSize = std::uint64_t{8} << 20;
constexpr std::uint64_t kBelowStackPointer = std::uint64_t{64} << 10;  // Frames that have returned.
constexpr char kAsanFill = '\xbe';
constexpr int kSafeLinkShift = 12;

bool are_one_address(const Finding& finding, std::uint64_t leaders, std::uint64_t followers) {
  const std::uint64_t offset = leaders - finding.leader_window;
  return leaders != followers && offset < protocol::kWindowSize &&
         followers - finding.follower_window == offset;
}

std::uint64_t number_in(std::string_view text, std::size_t digits, int base) {
  std::uint64_t value = 0;
  text = text.substr(0, digits);
  std::from_chars(text.begin(), text.end(), value, base);
  return value;
}

std::uint64_t raw_address_in(std::string_view bytes) {
  return value_in<std::uint64_t>(bytes.substr(0, kAddressBytes));
}

// Both sides' bytes, from `back` before the first difference. Empty if the excerpts start later.
std::pair<std::string_view, std::string_view> bytes_from(const protocol::Divergence& divergence,
                                                         std::size_t back) {
  if (!divergence.has_excerpts) return {};
  const std::size_t start = divergence.first_difference - divergence.excerpt_offset - back;
  const auto rest = [start](std::string_view text) {
    return text.substr(std::min(start, text.size()));
  };
  return {rest(text_of(divergence.leader_bytes)), rest(text_of(divergence.follower_bytes))};
}

// The values of the argument that differs, if it is they that do.
std::pair<std::uint64_t, std::uint64_t> values_of(const protocol::Divergence& divergence) {
  const auto index = static_cast<std::size_t>(divergence.argument);
  if (divergence.has_excerpts || index >= divergence.leader.arguments.size()) return {};
  return {divergence.leader.arguments[index], divergence.follower.arguments[index]};
}

// If what differs is one address as each variant has it, raw, in hexadecimal or in decimal, this
// is the leader's.
std::optional<std::uint64_t> leaked_address(const Finding& finding) {
  std::vector candidates = {values_of(finding.divergence)};
  // Windows differ in the last of an address's six bytes, and in the first of its digits.
  for (std::size_t back = 0; back < kAddressBytes; ++back) {
    const auto [leaders, followers] = bytes_from(finding.divergence, back);
    candidates.emplace_back(raw_address_in(leaders), raw_address_in(followers));
    candidates.emplace_back(number_in(leaders, 12, 16), number_in(followers, 12, 16));
    candidates.emplace_back(number_in(leaders, 14, 10), number_in(followers, 14, 10));
  }
  for (const auto& [leaders, followers] : candidates) {
    if (are_one_address(finding, leaders, followers)) return leaders;
  }
  return std::nullopt;
}

std::string what_is_at(std::uint64_t address, DumpView view) {
  if (view.dump == nullptr) return "the program's memory";
  const protocol::Evidence& evidence = view.dump->evidence;
  if (address >= evidence.heap_start && address < evidence.heap_end) return "the heap";
  if (const Frame symbol = view.symbols->symbol_at(address); !symbol.module.empty())
    return place_of(symbol);
  const bool is_on_stack = evidence.first_stack_end - address <= kUsualStackSize ||
                           address - (evidence.stack_start - kBelowStackPointer) <
                               kBelowStackPointer + view.dump->stack.size();
  return is_on_stack ? "the stack" : "mapped memory, such as a large block or a thread's heap";
}

// A pointer into the other variant's window that the crash involves.
std::optional<std::uint64_t> foreign_pointer(const protocol::Entry& entry, DumpView view,
                                             std::uint64_t others_window) {
  if (!is_fault(entry) || others_window == 0) return std::nullopt;
  std::vector suspects = {entry.arguments[1], entry.arguments[2]};
  // A general protection fault has no address.
  const int signal = crash_signal(entry);
  if ((signal == SIGSEGV || signal == SIGBUS) && entry.arguments[2] == 0 && view.dump != nullptr) {
    std::ranges::copy(view.dump->evidence.registers, std::back_inserter(suspects));
  }
  for (const std::uint64_t suspect : suspects) {
    if (suspect - others_window < protocol::kWindowSize) return suspect;
  }
  return std::nullopt;
}

Hint foreign_pointer_hint(const std::string& user, std::uint64_t pointer, const std::string& owner,
                          const std::string& target) {
  return {kForeignPointer, "The " + user + " crashed on " + to_hex(pointer) +
                               ", which is valid only in the " + owner + ", where it points to " +
                               target + ". It has probably come in with the input."};
}

bool shows_asan_fill(const protocol::Divergence& divergence) {
  if (static_cast<std::uint32_t>(values_of(divergence).second) == 0xbebebebe) return true;
  const auto [leaders, followers] = bytes_from(divergence, 0);
  const std::size_t size = std::min({leaders.size(), followers.size(), sizeof(int)});
  for (std::size_t i = 0; i < size; ++i) {
    if (leaders[i] != followers[i] && followers[i] != kAsanFill) return false;
  }
  return size != 0 && followers[0] == kAsanFill;
}

// glibc starts a free block with its own address, shifted, XOR that of the next if there is one.
bool shows_free_list(const Finding& finding) {
  const std::uint64_t windows = finding.leader_window ^ finding.follower_window;
  for (std::size_t back = 0; back < kAddressBytes && windows != 0; ++back) {
    const auto [leaders, followers] = bytes_from(finding.divergence, back);
    const std::uint64_t first = raw_address_in(leaders);
    const std::uint64_t second = raw_address_in(followers);
    if (are_one_address(finding, first << kSafeLinkShift, second << kSafeLinkShift) ||
        (first ^ second) == (windows ^ windows >> kSafeLinkShift)) {
      return true;
    }
  }
  return false;
}

}  // namespace

Hint hint_for(const Finding& finding, DumpView leader, DumpView follower) {
  const protocol::Divergence& divergence = finding.divergence;
  // Copies have the same things at the same offsets, so either can tell what is at one.
  const auto target = [&](std::uint64_t offset, bool is_leaders) {
    const bool asks_leader = is_leaders ? leader.dump != nullptr : follower.dump == nullptr;
    if (asks_leader != is_leaders && divergence.follows_rules) return what_is_at(0, {});
    return asks_leader ? what_is_at(finding.leader_window + offset, leader)
                       : what_is_at(finding.follower_window + offset, follower);
  };
  if (const auto address = leaked_address(finding)) {
    return {kAddressLeak,
            "The program reveals an address: the leader's " + to_hex(*address) + " points to " +
                target(*address - finding.leader_window, true) + ".",
            *address - finding.leader_window >= protocol::kCodePartOfWindow};
  }
  if (finding.leader_window != finding.follower_window) {
    if (const auto pointer =
            foreign_pointer(divergence.follower, follower, finding.leader_window)) {
      return foreign_pointer_hint("follower", *pointer, "leader",
                                  target(*pointer - finding.leader_window, true));
    }
    if (const auto pointer = foreign_pointer(divergence.leader, leader, finding.follower_window)) {
      return foreign_pointer_hint("leader", *pointer, "follower",
                                  target(*pointer - finding.follower_window, false));
    }
  }
  if (shows_free_list(finding)) {
    return {kUninitialised,
            "The bytes are a link of malloc's free list, so the memory is uninitialised or has "
            "been freed.",
            true};
  }
  if (shows_asan_fill(divergence)) {
    return {kUninitialised,
            "The follower's bytes are 0xbe, with which AddressSanitizer fills new heap blocks, so "
            "the memory is uninitialised."};
  }
  return {};
}

}  // namespace mvx
