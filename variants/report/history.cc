#include "variants/report/history.h"

#include <algorithm>
#include <array>

#include "variants/descriptors/table.h"
#include "variants/engine/buffers.h"

namespace variants {

namespace {

struct History {
  std::uint64_t call_count = 0;
  std::uint64_t input_count = 0;
  std::array<protocol::PastCall, protocol::kHistoryLength> calls{};
  std::array<protocol::Input, 4> inputs{};
};
MVX_PER_THREAD PerThread<History> histories;

[[gnu::noinline]] void note_input(const Call& call, std::size_t size) {
  const Replica& replica = call.replica;
  if (replica.is_crossbuild() &&
      descriptor_at(replica, call.integer(0)).state == Descriptor::State::kPrivate)
    return;
  History& history = histories.of(replica);
  const Range bytes = first_data_segment(call);
  protocol::Input& input = history.inputs[history.input_count++ % history.inputs.size()];
  input.descriptor = call.integer(0);
  input.size = std::min(size, bytes.size());
  copy_from_program(input.bytes.data(), bytes.start, std::min(input.size, input.bytes.size()));
}

}  // namespace

void note_call(const Call& call, long result) {
  History& history = histories.of(call.replica);
  history.calls[history.call_count++ % history.calls.size()] = {call.number, result,
                                                                call.arguments[0]};
  if (call.description.does(Action::kRead) && result > 0 && (call.detail & protocol::kLoads) == 0)
    note_input(call, result);
}

void add_history(const Replica& replica, protocol::Divergence& divergence) {
  const History& history = histories.of(replica);
  divergence.history_size = std::min(history.call_count, history.calls.size());
  for (std::size_t i = 0; i < divergence.history_size; ++i) {
    const std::size_t position = history.call_count - divergence.history_size + i;
    divergence.history[i] = history.calls[position % history.calls.size()];
  }
}

const protocol::Input& input_before(const Call& call) {
  const History& history = histories.of(call.replica);
  const auto recent = [&](std::size_t age) -> auto& {
    return history.inputs[(history.input_count - 1 - age) % history.inputs.size()];
  };
  for (std::size_t age = 0; age < history.inputs.size() && call.description.descriptors.contains(0);
       ++age) {
    if (recent(age).size != 0 && recent(age).descriptor == call.integer(0)) return recent(age);
  }
  return recent(0);
}

void forget_inputs() {
  for (std::size_t i = 0; i < interpose::thread_count(); ++i)
    histories.of(Replica::of(interpose::thread_at(i))).inputs = {};
}

}  // namespace variants
