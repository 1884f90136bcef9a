#include "variants/divergence.h"

#include <algorithm>

#include "interpose/program_memory.h"
#include "interpose/traps.h"
#include "variants/agreement.h"
#include "variants/builds/rule_book.h"
#include "variants/builds/sanitizer.h"
#include "variants/channel.h"
#include "variants/debugger.h"
#include "variants/domain.h"
#include "variants/evidence.h"
#include "variants/holdings.h"

namespace variants {
namespace {

using protocol::DivergenceKind;

constexpr std::size_t kContextBefore = 48;

bool is_fault(std::uint64_t number) {
  return number == static_cast<std::uint64_t>(protocol::Pseudo::kFault);
}
bool is_exit(std::uint64_t number) { return number == SYS_exit || number == SYS_exit_group; }

void copy_name(protocol::Name& to, std::string_view name) {
  std::ranges::copy(interpose::first(name, to.size() - 1), to.begin());
}

void describe_for_rules(const Call& call, protocol::Divergence& divergence) {
  divergence.follows_rules = true;
  divergence.extra = call.extra;
  divergence.roles_swapped = roles_are_swapped();
  copy_name(divergence.leader_path, call.leaders_path);
  std::array<char, PATH_MAX> path;
  if (call.description.paths.bits != 0 &&
      !failed(interpose::copy_string(path, call.arguments[*call.description.paths]))) {
    copy_name(divergence.follower_path, path.data());
  }
  if ((call.description.descriptors.bits & 1) == 0) return;
  const Holding& stream = holding(call.replica, call.integer(0));
  copy_name(divergence.stream_name, stream.name.data());
  divergence.stream_is_peer = stream.is_peer;
}

protocol::Message describe(const Call& call, DivergenceKind kind, int argument,
                           std::string_view reason = {}) {
  if (call.trial != nullptr) __builtin_longjmp(call.trial, 1);
  const Replica& replica = call.replica;
  if (is_fault(call.number) || is_fault(call.leaders.number) ||
      (call.leaders_detail & protocol::kCrash) != 0) {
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
  if (replica.loose()) describe_for_rules(call, divergence);
  divergence.after_inexact_preemption = follows_inexactly(replica);
  divergence.history_size = std::min(replica.history_size, replica.history.size());
  for (std::size_t i = 0; i < divergence.history_size; ++i) {
    const std::size_t position = replica.history_size - divergence.history_size + i;
    divergence.history[i] = replica.history[position % replica.history.size()];
  }
  return message;
}

protocol::Message describe_difference(const Call& call, Subject subject,
                                      const MemoryDifference& difference,
                                      std::string_view reason = {}) {
  protocol::Message message =
      describe(call, subject.outgoing ? DivergenceKind::kData : DivergenceKind::kArguments,
               subject.argument, reason);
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
  return message;
}

// If it has outlived the leader, it may come to take over.
[[noreturn]] void report(const Call& call, protocol::Message message) {
  const bool survives = (call.leaders_detail & protocol::kCrash) != 0 && !is_fault(call.number);
  if (survives) message.topic = protocol::Topic::kSurvived;
  message.divergence.leader_was_held = (call.leaders_detail & protocol::kHeld) != 0;
  if (message.divergence.leader_was_held) disagree(call.replica);
  const auto evidence = static_cast<int>(gather_evidence(call));
  if (message.divergence.kind == DivergenceKind::kData) put_off_report(call, message, evidence);
  report_and_wait(call, message, evidence);
}

}  // namespace

protocol::Message describe_divergence(const Call& call, DivergenceKind kind) {
  return describe(call, kind, -1);
}

void report_and_wait(const Call& call, const protocol::Message& message, int evidence) {
  send(call.replica, message, interpose::ScopedDescriptor(evidence).get());
  if (the_variant.run().breakpoint.kind == protocol::Breakpoint::Kind::kAtDivergence) {
    call.replica.has_been_debugged = true;
    await_debugger(call.replica);
    interpose::resume();
  }
  // It parks at the end of the ring.
  for (call.replica.replay = {}; message.topic == protocol::Topic::kSurvived; call.replica.pop())
    call.replica.next();
  for (;;) sys(SYS_pause);
}

void diverge(const Call& call, DivergenceKind kind, int argument) {
  report(call, describe(call, kind, argument));
}

void diverge_in_memory(const Call& call, Subject subject, const MemoryDifference& difference) {
  report(call, describe_difference(call, subject, difference));
}

void diverge_in_mapping(const Call& call, std::string_view path,
                        const MemoryDifference* difference) {
  protocol::Message message =
      difference != nullptr
          ? describe_difference(
                call, {.outgoing = true}, *difference,
                "before it, the variants have stored different bytes to a mapped file")
          : describe(call, DivergenceKind::kData, -1,
                     "before it, only the follower has stored to a page of a mapped file");
  protocol::Divergence& divergence = message.divergence;
  divergence.kind = DivergenceKind::kData;  // Even at an exit.
  divergence.is_in_mapping = true;
  divergence.stream_name = {};
  divergence.stream_is_peer = false;
  copy_name(divergence.stream_name, path);
  report(call, message);
}

void diverge_in_data(const Call& call, std::string_view reason) {
  protocol::Message message = describe(call, DivergenceKind::kData, -1, reason);
  message.divergence.kind = DivergenceKind::kData;  // Even at an exit.
  report(call, message);
}

void cannot_follow(const Call& call, std::string_view reason) {
  report(call, describe(call, DivergenceKind::kUnsupported, -1, reason));
}

}  // namespace variants
