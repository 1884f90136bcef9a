#include "variants/tools/injection.h"

#include "variants/descriptors/kinds.h"
#include "variants/engine/exchange.h"
#include "variants/state/channel.h"

namespace variants {
namespace {

// A function of its arguments alone, so that other calls and threads do not disturb it.
std::uint64_t draw(std::uint64_t seed, std::uint32_t rule, std::uint64_t occurrence) {
  std::uint64_t state = 0;
  for (const std::uint64_t word : {seed, std::uint64_t{rule}, occurrence, std::uint64_t{0}}) {
    state = (state ^ word) * 0x9e3779b97f4a7c15 + 1;
    state ^= state >> 29;
  }
  return state * 0x9e3779b97f4a7c15;
}

}  // namespace

void inject_fault(Call& call) {
  if (call.answer || call.skippable || is_vdso_call(call)) return;
  const protocol::Injections& injections = settings().tools.injections;
  const std::uint32_t number = tool_number(call.thread());
  for (std::uint32_t i = 0; i < injections.count; ++i) {
    const protocol::Injection& rule = injections.rules[i];
    if (rule.errors[number] == 0) continue;
    const std::uint64_t occurrence = ++the_variant.run().injection_occurrences[i];
    if (call.answer || occurrence < rule.first || occurrence > rule.last ||
        draw(injections.seed, i, occurrence) > rule.threshold) {
      continue;
    }
    call.answer = -long{rule.errors[number]};
    call.detail |= protocol::kInjected;
    Message message = make_message(call.replica, Topic::kInjected);
    message.injection = {i, number, occurrence};
    ask(call.replica, message);
  }
}

long result_of_failure(Call& call, long error) {
  if (call.description.handler == "brk") return static_cast<long>(interpose::heap_of_program().end);
  if (!call.description.does(Action::kClose)) return error;
  // Linux frees the descriptor whatever it returns.
  if (call.leads()) sys(SYS_close, call.real[0]);
  forget_descriptors(call.replica, call.amount(0), call.amount(0));
  return error;
}

long fail_as_injected(Call& call) {
  return result_of_failure(call, share_result(call, call.answer.value_or(0)));
}

}  // namespace variants
