#include "variants/crossbuild/whole_writes.h"

#include <algorithm>

#include "variants/crossbuild/backlog.h"
#include "variants/crossbuild/output_pair.h"
#include "variants/descriptors/rules.h"
#include "variants/descriptors/table.h"
#include "variants/engine/buffers.h"

namespace variants {
namespace {

// The part of the current call's data that is being compared: what comes before the call, or after.
struct Part {
  OutputPair pair;
  std::uint64_t start = 0;
  std::uint64_t leaders_end = 0;
};
MVX_PER_THREAD PerThread<Part> parts;

void add_own_data(const Call& call, Buffer& to, Range wanted) {
  for_each_data_segment(call, wanted, [&](Address address, std::size_t size) {
    to.drop_back(size - interpose::copy_readable_part(to.extend(size), address, size));
  });
}

void compare_part(Call& call, std::uint64_t end) {
  Part& part = parts.of(call.replica);
  part.leaders_end = part.start + part.pair.leaders().size();
  add_own_data(call, part.pair.own(), {part.start, end});
  part.pair.start_at(part.start);
  part.pair.settle(call, {call.integer(0), call.leaders, call.is_marked(protocol::kHeld)});
  part.pair.clear();
}

}  // namespace

void WholeWriteHooks::on(stage::DataDiffers& at, Call& call) {
  const Replica& replica = call.replica;
  if (!call.description.does(Action::kWrite) || Backlog::of(replica).attempt.is_probing ||
      size_of_data(call) == 0)
    return;
  const bool has_rules =
      follows_rules(replica) && ruled_descriptor(replica, call.integer(0)).substitutions.any();
  at.is_done = call.has_other_data || has_rules || settings().continues;
  if (!at.is_done) return;
  Part& part = parts.of(replica);
  if (!call.has_other_data) part.pair.clear();
  if (part.pair.leaders().empty()) {
    // The leader's earlier pieces are gone, but they were the same.
    part.start = call.data_compared - std::min(call.data_compared, protocol::kHistory);
    add_own_data(call, part.pair.leaders(), {part.start, call.data_compared});
  }
  part.pair.leaders().append(at.leaders);
}

void WholeWriteHooks::judge(Call& call) { compare_part(call, data_compared_first()); }

long WholeWriteHooks::conclude(Call& call, long result) {
  Part& part = parts.of(call.replica);
  if (result > 0 && !part.pair.leaders().empty()) compare_part(call, result);
  // If the leader has written all of its data, so has the follower.
  const bool is_whole = result > 0 && result < static_cast<long>(data_compared_first()) &&
                        result >= static_cast<long>(part.leaders_end);
  const auto own_size = static_cast<long>(size_of_data(call));
  return is_whole ? own_size : std::min(result, own_size);
}

void WholeWriteHooks::on(stage::Exited&, Replica& replica) { parts.of(replica).pair.free(); }

}  // namespace variants
