#include "variants/crossbuild/stream_calls.h"

#include <unistd.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "interpose/traps.h"
#include "variants/crossbuild/backlog.h"
#include "variants/crossbuild/call_classes.h"
#include "variants/crossbuild/call_rules.h"
#include "variants/crossbuild/matching.h"
#include "variants/crossbuild/piped_text.h"
#include "variants/crossbuild/private_calls.h"
#include "variants/crossbuild/search.h"
#include "variants/crossbuild/streams.h"
#include "variants/crossbuild/unmatched_calls.h"
#include "variants/descriptors/own_pipes.h"
#include "variants/descriptors/rules.h"
#include "variants/descriptors/table.h"
#include "variants/engine/buffers.h"
#include "variants/engine/mismatch.h"
#include "variants/memory/mapped_stores.h"
#include "variants/protocol/messages.h"

namespace variants {
namespace {

using protocol::Policy;

// So that a huge buffer, of which the leader sends a little at a time, is not copied each time.
constexpr std::size_t kOutputAhead = 2 * protocol::Pattern::kLongestMatch;

auto is_on_same_stream(const Call& call, CallClass kind) {
  return [&call, kind](const Record& record) {
    return class_of(record) == kind && record.integer(0) == call.integer(0);
  };
}

// The follower reads further than the leader has.
void read_alone(Call& call) {
  Descriptor& source = descriptor_at(call.replica, call.integer(0));
  if (Backlog::of(call.replica).signals_are_due || leader_crashes(call) ||
      find_answer(call) != nullptr || (!source.is_detached && is_kept_back_by_extra_call(call)))
    return go_on_alone(call);
  if (source.read_only && call.description.arguments[1].is(syscalls::Kind::kOutResult)) {
    const Arguments arguments{call.arguments[0], call.arguments[1], call.arguments[2],
                              source.offset};
    Call again(call.replica, SYS_pread64, arguments);
    if (const std::optional<long> result = probe_privately(again); result && !failed(*result)) {
      source.offset += *result;
      return finish(call, *result);
    }
  }
  Backlog::of(call.replica).polls && !source.read_only ? finish(call, -EAGAIN) : go_on_alone(call);
}

}  // namespace

void follow_write(Call& call) {
  Replica& replica = call.replica;
  const int descriptor = call.integer(0);
  const std::size_t total = size_of_data(call);
  const bool ignored = policy_for(replica, call.entry()) == Policy::kIgnore;
  if (ignored) count_hit(*rule_numbered(descriptor_at(replica, descriptor).policy_rule));
  bool has_leader_written = false;
  for (std::size_t added = 0;;) {
    Stream& stream = stream_of(descriptor);
    const std::size_t leaders = stream.output.leaders_pending();
    if (added < total && stream.output.own_pending() < leaders + kOutputAhead / 2) {
      const std::size_t end = std::min(total, added + leaders + kOutputAhead);
      // The leader's bytes come first, so that the follower's do not look like a difference.
      if (has_leader_written || leaders != 0 || stream.shortfall) {
        if (!add_own_output(call, stream, {std::exchange(added, end), end}))
          diverge(call, DivergenceKind::kData, 1);
        continue;
      }
    }
    const bool is_settled = stream.output.own_pending() == 0 && stream.unsent == 0 &&
                            (!stream.is_write_held || leaders != 0);
    if (added == total && is_settled && (total != 0 || has_leader_written))
      return finish(call, static_cast<long>(total));
    if (const std::optional<long> error = std::exchange(stream.shortfall, std::nullopt)) {
      const std::size_t unsent =
          std::min(stream.output.own_pending() + std::exchange(stream.unsent, 0), added);
      stream.output.own().drop_back(std::min(stream.output.own_pending(), unsent));
      if (added > unsent || *error != 0)
        return finish(call, added > unsent ? static_cast<long>(added - unsent) : *error);
      added = 0;
    }

    Search search(call, {.writes = !ignored,
                         .sleeps = !ignored && may_wait_for_leader(call),
                         .is_endless = !ignored});
    if (const auto place = search.find(is_on_same_stream(call, CallClass::kWrite))) {
      if (!ignored) search.settle(*place);
      if (!is_matched_beforehand(call, Backlog::of(replica).at(*place))) {
        if (added == total) return finish(call, static_cast<long>(total));
        const std::size_t start = std::exchange(added, total);
        if (!add_own_output(call, stream_of(descriptor), {start, total}))
          diverge(call, DivergenceKind::kData, 1);
        continue;
      }
      if (const Record& held = Backlog::of(replica).at(*place);
          has_stores_to_compare() && held.is_held())
        compare_stores(call, held.sequence);
      Record& record = Backlog::of(replica).complete(replica, *place);
      record.taken = true;
      Backlog::of(replica).attempt.differences_in_a_row = 0;
      absorb_write(call, record);
      const bool was_interrupted = record.result == kRestart || record.result == kNotStarted;
      if (was_interrupted && added == 0) return finish(call, record.result);
      has_leader_written = true;
      continue;
    }
    if (added == 0 && (Backlog::of(replica).signals_are_due || find_answer(call) != nullptr ||
                       (leader_crashes(call) && descriptor != STDERR_FILENO)))
      return go_on_alone(call);
    // The leader may still be holding these bytes back.
    const bool readable = add_own_output(call, stream_of(descriptor), {added, total});
    return finish(call, readable ? static_cast<long>(total) : -EFAULT);
  }
}

void follow_read(Call& call) {
  Replica& replica = call.replica;
  const std::size_t room = size_of_data(call);
  for (;;) {
    Stream& stream = stream_of(call.integer(0));
    const bool has_input = !stream.input.empty() || stream.input_end;
    const bool wants_more =
        !has_input || (stream.input.size() < room && stream.filled_buffer && !stream.input_end);
    if (!has_input && descriptor_at(replica, call.integer(0)).is_detached) return read_alone(call);
    Search search(call, {!has_input, !has_input, !has_input, !has_input});
    const auto place =
        wants_more ? search.find(is_on_same_stream(call, CallClass::kRead)) : std::nullopt;
    if (!place && !has_input) return read_alone(call);
    if (!place) break;
    if (!has_input) search.settle(*place);
    if (!has_input && agrees(call, Backlog::of(replica).at(*place)))
      return run_with_leader(call, *place);
    Record& record = Backlog::of(replica).complete(replica, *place);
    record.taken = true;
    if (!has_input && (record.result == kRestart || record.result == kNotStarted))
      return finish(call, record.result);
    absorb_read(record);
  }
  const long result = give_input(call, stream_of(call.integer(0)));
  descriptor_at(replica, call.integer(0)).offset += std::max(result, 0L);
  if (result > 0) receive_own_pointers(call, result);
  finish(call, take_piped_text(call, result));
}

// Output has to be whole before a call that depends on where it ends.
void settle_streams(Call& call) {
  const Description& row = call.description;
  const bool ends_all = row.does(Action::kExitProcess, Action::kExec);
  const int descriptor = call.integer(row.does(Action::kDuplicateOnto) ? 1 : 0);
  const bool ends_one = row.does(Action::kClose, Action::kDuplicateOnto, Action::kSeek);
  const bool depends =
      ends_one || row.does(Action::kSync) ||
      (call.description.has(syscalls::kSensitive) && (call.description.descriptors.bits & 1) != 0);
  // The child of a vfork has its parent's streams.
  if (ends_all && !call.thread().process->borrows_memory) {
    for (Stream& stream : all_streams()) settle_output(call, stream);
  } else if (Stream* stream = depends ? find_stream(descriptor) : nullptr) {
    settle_output(call, *stream);
    if (ends_one) forget_stream(*stream);
  }
}

}  // namespace variants
