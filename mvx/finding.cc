#include "mvx/finding.h"

#include <fmt/format.h>

#include <algorithm>
#include <boost/crc.hpp>
#include <charconv>
#include <csignal>
#include <cstring>

#include "interpose/syscalls/table.h"
#include "mvx/error.h"
#include "variants/protocol/arena.h"

namespace mvx {
namespace {

using protocol::DivergenceKind;
using protocol::Pseudo;

constexpr std::string_view kKindNames[] = {"call", "arguments", "data",       "crash",
                                           "exit", "stall",     "unsupported"};
constexpr std::string_view kPseudoNames[] = {"rdtsc", "rdtscp", "cpuid", "fault",
                                             "int80", "detour", ""};
constexpr auto kNothing = static_cast<std::uint64_t>(Pseudo::kNothing);
constexpr auto kFault = static_cast<std::uint64_t>(Pseudo::kFault);

bool are_one_address(const Finding& finding, std::uint64_t leaders, std::uint64_t followers) {
  const std::uint64_t offset = leaders - finding.leader_window;
  return leaders != followers && offset < protocol::kWindowSize &&
         followers - finding.follower_window == offset;
}

// The number in this base that starts at `start`, or 0.
std::uint64_t number_at(std::string_view text, std::size_t start, std::size_t digits, int base) {
  std::uint64_t value = 0;
  text = text.substr(std::min(start, text.size()), digits);
  std::from_chars(text.begin(), text.end(), value, base);
  return value;
}

std::uint64_t raw_address_at(std::string_view bytes, std::size_t start) {
  std::uint64_t value = 0;
  bytes.substr(std::min(start, bytes.size())).copy(reinterpret_cast<char*>(&value), 6);
  return value;
}

// A little of the bytes, from just before the difference.
std::string glimpse(const protocol::Divergence& divergence, const protocol::Excerpt& excerpt) {
  constexpr std::size_t kBefore = 12;
  constexpr std::size_t kLength = 32;
  const std::size_t at = divergence.first_difference - divergence.excerpt_offset;
  const std::string_view text = text_of(excerpt);
  return quote(text.substr(std::min(at - std::min(at, kBefore), text.size()), kLength));
}

std::string describe_difference(const Finding& finding) {
  const protocol::Divergence& divergence = finding.divergence;
  if (!finding.reason.empty()) {
    return divergence.follower.number == kNothing || divergence.kind == DivergenceKind::kCrash
               ? finding.reason
               : fmt::format("{}: {}", call_name(divergence.follower.number), finding.reason);
  }
  if (divergence.kind != DivergenceKind::kData && divergence.kind != DivergenceKind::kArguments) {
    return fmt::format("it {}, where the leader {}", action_of(divergence.follower),
                       action_of(divergence.leader));
  }
  const std::string call = call_name(divergence.follower.number);
  const std::string subject = divergence.kind == DivergenceKind::kData ? "the data of " + call
                              : divergence.argument < 0
                                  ? "the input of " + call
                                  : fmt::format("argument {} of {}", divergence.argument + 1, call);
  if (!divergence.has_excerpts) return subject + " differs";
  return fmt::format("{} differs at byte {}: {} in the leader, {} in the follower", subject,
                     divergence.first_difference, glimpse(divergence, divergence.leader_bytes),
                     glimpse(divergence, divergence.follower_bytes));
}

}  // namespace

protocol::Divergence divergence_without_calls(DivergenceKind kind) {
  protocol::Divergence divergence{};
  divergence.kind = kind;
  divergence.argument = -1;
  divergence.leader.number = divergence.follower.number = kNothing;
  return divergence;
}

std::string_view kind_of(const Finding& finding) {
  const protocol::Divergence& divergence = finding.divergence;
  return kKindNames[static_cast<int>(
      divergence.after_inexact_preemption ? DivergenceKind::kUnsupported : divergence.kind)];
}

std::string_view text_of(const protocol::Excerpt& excerpt) {
  return {reinterpret_cast<const char*>(excerpt.bytes.data()), excerpt.size};
}

std::string action_of(const protocol::Entry& entry) {
  if (entry.number == kNothing) return "made no call";
  const bool aborts = entry.number == SYS_tgkill && entry.arguments[2] == SIGABRT;
  if (aborts) return "crashed with SIGABRT";
  if (entry.number == kFault) {
    const char* name = sigabbrev_np(static_cast<int>(entry.arguments[0]));
    return fmt::format("crashed with SIG{}", name != nullptr ? name : "?");
  }
  if (entry.number == SYS_exit || entry.number == SYS_exit_group) {
    return fmt::format("exited with status {}", entry.arguments[0] & 0xff);
  }
  return "called " + call_name(entry.number);
}

std::string call_name(std::uint64_t number) {
  const std::uint64_t pseudo = number - static_cast<std::uint64_t>(Pseudo::kRdtsc);
  if (pseudo < std::size(kPseudoNames)) return std::string(kPseudoNames[pseudo]);
  const std::string name = interpose::syscalls::find_syscall(number).name;
  return name.empty() ? fmt::format("syscall_{}", static_cast<int>(number)) : name;
}

bool shows_address(const Finding& finding) {
  const protocol::Divergence& divergence = finding.divergence;
  if (!divergence.has_excerpts) {
    const auto index = static_cast<std::size_t>(divergence.argument);
    return index < divergence.leader.arguments.size() &&
           are_one_address(finding, divergence.leader.arguments[index],
                           divergence.follower.arguments[index]);
  }
  const std::string_view leaders = text_of(divergence.leader_bytes);
  const std::string_view followers = text_of(divergence.follower_bytes);
  const std::size_t at = divergence.first_difference - divergence.excerpt_offset;
  // Windows differ in the last of an address's six bytes, and in the first of its digits.
  for (std::size_t back = 0; back <= std::min<std::size_t>(at, 5); ++back) {
    const std::size_t start = at - back;
    if (are_one_address(finding, raw_address_at(leaders, start),
                        raw_address_at(followers, start)) ||
        are_one_address(finding, number_at(leaders, start, 12, 16),
                        number_at(followers, start, 12, 16)) ||
        are_one_address(finding, number_at(leaders, start, 14, 10),
                        number_at(followers, start, 14, 10))) {
      return true;
    }
  }
  return false;
}

std::string signature_of(const Finding& finding) {
  const protocol::Divergence& divergence = finding.divergence;
  // Code is mapped at page boundaries, so that much of an address never changes.
  const std::string facts =
      fmt::format("{} {} {} {} {}", kind_of(finding), divergence.leader.number,
                  divergence.follower.number, divergence.argument, divergence.site % 4096);
  boost::crc_32_type crc;
  crc.process_bytes(facts.data(), facts.size());
  return fmt::format("{:08x}", crc.checksum());
}

std::string describe(const Finding& finding) {
  std::string text = fmt::format("variant {} diverged ({}): {}", finding.variant, kind_of(finding),
                                 describe_difference(finding));
  if (finding.divergence.after_inexact_preemption) {
    text +=
        "; a thread that made no calls had to be pre-empted earlier, so this may be mvx's doing";
  } else if (shows_address(finding)) {
    text += "; that is an address, so use --layout same if the program may reveal it";
  } else if (finding.leader_window != finding.follower_window &&
             !finding.divergence.follows_rules &&
             finding.divergence.kind <= DivergenceKind::kData) {
    text += "; if the program depends on its addresses, use --layout same";
  }
  return text;
}

}  // namespace mvx
