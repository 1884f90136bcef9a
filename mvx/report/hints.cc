#include "mvx/report/hints.h"

#include <algorithm>
#include <csignal>
#include <optional>

#include "mvx/base/text.h"
#include "mvx/report/differing_bytes.h"
#include "variants/protocol/arena.h"

namespace mvx {
namespace {

constexpr std::uint64_t kUsualStackSize = std::uint64_t{8} << 20;
constexpr std::uint64_t kBelowStackPointer = std::uint64_t{64} << 10;  // Frames that have returned.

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

Hint fill_hint(const Finding& finding) {
  if (finding.has_heap_fill && shows_fill(finding.divergence, protocol::kFreedFill)) {
    return {kUseAfterFree,
            "The follower's bytes are 0xdf, with which mvx fills a heap block when it is freed."};
  }
  if (!shows_fill(finding.divergence, protocol::kFreshFill)) return {};
  return {kUninitialised,
          fmt::format("The follower's bytes are 0xbe, with which {} fills new heap blocks, so the "
                      "memory is uninitialised.",
                      finding.has_heap_fill ? "mvx" : "AddressSanitizer")};
}

Hint partial_leak_hint(Area area) {
  constexpr std::array kAreas = {"the program's code or static data", "the heap", "mapped memory",
                                 "the stack"};
  return {kAddressLeak,
          fmt::format("The program reveals the low bits of an address in {}.",
                      kAreas.at(static_cast<std::size_t>(area))),
          false, true};
}

}  // namespace

Hint hint_for(const Finding& finding, DumpView leader, DumpView follower) {
  const protocol::Divergence& divergence = finding.divergence;
  // Copies have the same things at corresponding offsets, so either can tell what is at one.
  const auto target = [&](std::uint64_t offset, bool is_leaders) {
    const bool asks_leader = is_leaders ? leader.dump != nullptr : follower.dump == nullptr;
    if (asks_leader != is_leaders && divergence.follows_rules) return what_is_at(0, {});
    if (is_leaders && !asks_leader) offset = followers_offset(finding, offset);
    return asks_leader ? what_is_at(finding.leader_window + offset, leader)
                       : what_is_at(finding.follower_window + offset, follower);
  };
  // The fill could pass for the low bits of an address.
  if (Hint hint = finding.has_heap_fill ? fill_hint(finding) : Hint{}; !hint.name.empty())
    return hint;
  const std::optional<Leak> leak = find_leak(finding);
  if (leak && leak->leaders != 0) {
    return {kAddressLeak,
            "The program reveals an address: the leader's " + to_hex(leak->leaders) +
                " points to " +
                (leader.dump != nullptr || divergence.follows_rules
                     ? target(leak->leaders - finding.leader_window, true)
                     : what_is_at(leak->followers, follower)) +
                ".",
            leak->area != Area::kCode};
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
  return leak ? partial_leak_hint(leak->area) : fill_hint(finding);
}

}  // namespace mvx
