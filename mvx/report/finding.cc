#include "mvx/report/finding.h"

#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "interpose/syscalls/meanings.h"
#include "interpose/syscalls/table.h"
#include "mvx/base/error.h"

namespace mvx {
namespace {

using namespace interpose::syscalls;

using protocol::DivergenceKind;
using protocol::Pseudo;

constexpr std::string_view kKindNames[] = {"call",  "arguments",   "data", "crash", "exit",
                                           "stall", "unsupported", "flow", "hang"};
constexpr std::string_view kPseudoNames[] = {"rdtsc",         "rdtscp", "cpuid",    "fault",
                                             "int80",         "detour", "",         "function",
                                             "shared_access", "lsl",    "plaintext"};
constexpr auto kNothing = static_cast<std::uint64_t>(Pseudo::kNothing);
constexpr auto kFault = static_cast<std::uint64_t>(Pseudo::kFault);

// A little of the bytes, from just before the difference.
std::string glimpse(const protocol::Divergence& divergence, const protocol::Excerpt& excerpt) {
  constexpr std::size_t kBefore = 12;
  constexpr std::size_t kLength = 32;
  const std::size_t at = divergence.first_difference - divergence.excerpt_offset;
  const std::string_view text = text_of(excerpt);
  return quote(text.substr(std::min(at - std::min(at, kBefore), text.size()), kLength));
}

}  // namespace

protocol::Divergence divergence_without_calls(DivergenceKind kind) {
  protocol::Divergence divergence{};
  divergence.kind = kind;
  divergence.argument = -1;
  divergence.leader.number = divergence.follower.number = kNothing;
  return divergence;
}

suggest::Stream stream_of(const protocol::Divergence& divergence) {
  const bool has_descriptor =
      !divergence.is_in_mapping && description_of(divergence.leader).descriptors.contains(0);
  return {has_descriptor ? static_cast<int>(divergence.leader.arguments[0]) : -1,
          divergence.stream_name.data(), divergence.stream_is_peer, divergence.is_in_mapping};
}

std::string_view kind_of(const Finding& finding) {
  const protocol::Divergence& divergence = finding.divergence;
  return kKindNames[static_cast<int>(
      divergence.after_inexact_preemption ? DivergenceKind::kUnsupported : divergence.kind)];
}

std::string_view text_of(const protocol::Excerpt& excerpt) {
  return {reinterpret_cast<const char*>(excerpt.bytes.data()),
          std::min<std::size_t>(excerpt.size, excerpt.bytes.size())};
}

std::string action_of(const protocol::Entry& entry) {
  if (entry.number == kNothing) return "made no call";
  if (const int signal = crash_signal(entry)) return "crashed with " + signal_name(signal);
  if (description_of(entry).does(Action::kExitThread, Action::kExitProcess)) {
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

std::string signal_name(int signal) {
  const char* name = sigabbrev_np(signal);
  return name != nullptr ? fmt::format("SIG{}", name) : std::to_string(signal);
}

bool is_fault(const protocol::Entry& entry) { return entry.number == kFault; }

int crash_signal(const protocol::Entry& entry) {
  if (is_fault(entry)) return static_cast<int>(entry.arguments[0]);
  const Description& row = description_of(entry);
  const bool aborts = row.index_of(Purpose::kThreadId) &&
                      row.value_of(Meaning::kSignalNumber, entry.arguments) == SIGABRT;
  return aborts ? SIGABRT : 0;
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
  const std::string subject = divergence.is_plaintext                    ? "the plaintext for TLS"
                              : divergence.kind == DivergenceKind::kData ? "the data of " + call
                              : divergence.argument < 0
                                  ? "the input of " + call
                                  : fmt::format("argument {} of {}", divergence.argument + 1, call);
  if (!divergence.has_excerpts) return subject + " differs";
  return fmt::format("{} differs at byte {}: {} in the leader, {} in the follower", subject,
                     divergence.first_difference, glimpse(divergence, divergence.leader_bytes),
                     glimpse(divergence, divergence.follower_bytes));
}

const Description& description_of(const protocol::Entry& entry) {
  return describe(entry.is_pseudo() ? UINT32_MAX : entry.number, entry.arguments);
}

}  // namespace mvx
