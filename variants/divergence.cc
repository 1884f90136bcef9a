#include "variants/divergence.h"

#include <algorithm>

#include "interpose/program_memory.h"
#include "variants/channel.h"
#include "variants/domain.h"

namespace variants {
namespace {

using protocol::DivergenceKind;

constexpr std::size_t kContextBefore = 48;

bool is_fault(std::uint64_t number) {
  return number == static_cast<std::uint64_t>(protocol::Pseudo::kFault);
}
bool is_exit(std::uint64_t number) { return number == SYS_exit || number == SYS_exit_group; }

protocol::Message describe(const Call& call, DivergenceKind kind, int argument,
                           std::string_view reason = {}) {
  const Replica& replica = call.replica;
  if (is_fault(call.number) || is_fault(call.leaders.number)) {
    kind = DivergenceKind::kCrash;
  } else if (is_exit(call.number) || is_exit(call.leaders.number)) {
    kind = DivergenceKind::kExit;
  }
  protocol::Message message = make_message(replica, protocol::Topic::kDivergence, reason);
  protocol::Divergence& divergence = message.divergence;
  divergence.kind = kind;
  divergence.argument = argument;
  divergence.leader = call.leaders;
  divergence.follower = {call.number, call.arguments};
  divergence.site = call.thread().registers.rip;
  divergence.after_inexact_preemption = follows_inexactly(replica);
  divergence.history_size = std::min(replica.history_size, replica.history.size());
  for (std::size_t i = 0; i < divergence.history_size; ++i) {
    const std::size_t position = replica.history_size - divergence.history_size + i;
    divergence.history[i] = replica.history[position % replica.history.size()];
  }
  return message;
}

// The coordinator ends the whole variant. Until then the process stays as it is, to be looked at.
[[noreturn]] void report(const Call& call, const protocol::Message& message) {
  send(call.replica, message);
  for (;;) sys(SYS_pause);
}

}  // namespace

void diverge(const Call& call, DivergenceKind kind, int argument) {
  report(call, describe(call, kind, argument));
}

void diverge_in_memory(const Call& call, Subject subject, const MemoryDifference& difference) {
  protocol::Message message =
      describe(call, subject.outgoing ? DivergenceKind::kData : DivergenceKind::kArguments,
               subject.argument);
  protocol::Divergence& divergence = message.divergence;
  const std::size_t start = difference.same - std::min(difference.same, kContextBefore);
  const auto excerpt = [start](protocol::Excerpt& to, Address from, std::size_t size) {
    to.size = interpose::copy_readable_part(to.bytes.data(), from + start,
                                            std::min(size - start, to.bytes.size()));
  };
  divergence.has_excerpts = true;
  divergence.first_difference = difference.offset + difference.same;
  divergence.excerpt_offset = difference.offset + start;
  excerpt(divergence.leader_bytes, interpose::address_of(difference.leaders.data()),
          difference.leaders.size());
  excerpt(divergence.follower_bytes, difference.own.start, difference.own.size());
  report(call, message);
}

void cannot_follow(const Call& call, std::string_view reason) {
  report(call, describe(call, DivergenceKind::kUnsupported, -1, reason));
}

}  // namespace variants
