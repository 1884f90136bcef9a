#include "variants/tools/tools.h"

#include "variants/plugins/plugins.h"
#include "variants/tools/flow.h"
#include "variants/tools/injection.h"
#include "variants/tools/tracing.h"

namespace variants {

void apply_tools(Call& call) {
  const protocol::Tools& tools = the_variant.run().tools;
  if (tools.tracing.is_on) trace_call(call);
  if (tools.flow.mode != protocol::FlowSettings::Mode::kOff) check_flow(call);
  if (tools.has_plugins) plugins_before_call(call);
  if (tools.injections.count != 0 && !call.answer) inject_fault(call);
}

void conclude_tools(Call& call, long result) {
  if (call.awaits_plugins) plugins_after_call(call, result);
  if (call.replica.is_in_traced_call) trace_return(call, result);
}

}  // namespace variants
