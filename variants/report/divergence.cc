#include "variants/report/divergence.h"

#include "variants/engine/reading.h"
#include "variants/engine/stages.h"
#include "variants/order/turn.h"
#include "variants/report/evidence.h"
#include "variants/report/history.h"
#include "variants/state/channel.h"

namespace variants {

namespace {

using protocol::Pseudo;

constexpr std::size_t kContextBefore = 48;

DivergenceKind kind_of(const Call& call, const Mismatch& mismatch) {
  const auto exits = [](const protocol::Entry& entry) {
    return description_of(entry).does(Action::kExitThread, Action::kExitProcess);
  };
  if (mismatch.is_about_earlier_data) return mismatch.kind;
  if (call.entry().is(Pseudo::kFault) || call.leaders.is(Pseudo::kFault) ||
      (call.leaders_detail & protocol::kCrash) != 0)
    return DivergenceKind::kCrash;
  return exits(call.entry()) || exits(call.leaders) ? DivergenceKind::kExit : mismatch.kind;
}

void add_excerpts(const MemoryDifference& difference, protocol::Divergence& divergence) {
  const std::size_t start = difference.same - std::min(difference.same, kContextBefore);
  const auto excerpt = [start](protocol::Excerpt& to, Address from, std::size_t size) {
    to.size = interpose::copy_readable_part(to.bytes.data(), from + start,
                                            std::min(size - start, to.bytes.size()));
  };
  divergence.has_excerpts = true;
  const OwnMemory own;
  divergence.follower_address = interpose::overlaps_monitor(difference.own)
                                    ? difference.original
                                    : difference.own.start + difference.same;
  divergence.first_difference = difference.offset + difference.same;
  divergence.excerpt_offset = difference.offset + start;
  excerpt(divergence.leader_bytes, address_of(difference.leaders.data()),
          difference.leaders.size());
  excerpt(divergence.follower_bytes, difference.own.start, difference.own.size());
}

}  // namespace

Message describe_divergence(const Call& call, const Mismatch& mismatch) {
  Message message = make_message(call.replica, Topic::kDivergence, mismatch.reason);
  protocol::Divergence& divergence = message.divergence;
  divergence.kind = kind_of(call, mismatch);
  divergence.argument = mismatch.argument;
  divergence.leader = call.leaders;
  divergence.follower = call.entry();
  divergence.site = call.thread().registers.rip;
  divergence.after_inexact_preemption = follows_inexactly(call.replica);
  divergence.leader_was_held = (call.leaders_detail & protocol::kHeld) != 0;
  add_history(call.replica, divergence);
  if (mismatch.memory != nullptr) add_excerpts(*mismatch.memory, divergence);
  run_hooks(stage::Describing{divergence}, call);
  divergence.is_plaintext = mismatch.is_plaintext;
  if (mismatch.mapped_file != nullptr) {
    divergence.is_in_mapping = true;
    divergence.stream_is_peer = false;
    copy_name(divergence.stream_name, mismatch.mapped_file);
  }
  // A follower that has outlived the leader may come to take over.
  if ((call.leaders_detail & protocol::kCrash) != 0 && !call.entry().is(Pseudo::kFault))
    message.topic = Topic::kSurvived;
  return message;
}

void report_and_wait(const Call& call, const Message& message, int evidence) {
  Replica& replica = call.replica;
  send(replica, message, ScopedDescriptor(evidence).get());
  run_hooks(stage::Reported{}, replica);
  // One that may take over reads on, and parks at the end of the ring.
  for (replica.reader.reread({}); message.topic == Topic::kSurvived; replica.reader.pop())
    next_frame(replica);
  for (;;) sys(SYS_pause);
}

void report_divergence(const Call& call, const Mismatch& mismatch) {
  const Message message = describe_divergence(call, mismatch);
  run_hooks(stage::Reporting{message}, call);
  report_and_wait(call, message, static_cast<int>(gather_evidence(call)));
}

}  // namespace variants
