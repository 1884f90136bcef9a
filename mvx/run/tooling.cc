// The coordinator's part in tracing, fault injection, flow policies and plugins.
#include <fmt/core.h>

#include "mvx/run/coordinator.h"

namespace mvx {

using protocol::Topic;

void Coordinator::start_tools() {
  protocol::Tools& tools = arena_.run().tools;
  if (options_.flow.mode != protocol::FlowSettings::Mode::kOff)
    flow_.emplace(options_.flow_file, tools.flow = options_.flow);
  if (!options_.plugins.empty()) plugin_host_.emplace(options_.plugins);
  if (options_.trace)
    tracer_ = trace::make_tracer(*options_.trace, tools.tracing, outputs_->trace());
  tools.has_plugins = plugin_host_.has_value();
  tools.tracing.is_on = tracer_ != nullptr;
  arena_.run().has_tools = flow_ || tools.has_more_than_flow();
}

void Coordinator::finish_tools() {
  try {
    if (flow_ && outputs_->are_kept()) flow_->finish();
    if (!tracer_) return;
    const Tap::Hold hold = tap_->hold();
    tracer_->finish(first_status().value_or(0));
  } catch (const Error& error) {
    if (!failure_) failure_ = error;
  }
}

void Coordinator::on_new_code(Received& received, ProcessId sender) {
  const std::uint32_t build = flow_->identify(received.first());
  arena_.slot(sender.variant, received.message.slot).build_answer = build;
  if (received.message.index == 0 ||
      std::exchange(variants_[sender.variant].has_loaded_program, true))
    return;
  variants_[sender.variant].lacks_policy =
      !flow_->covers(build) && options_.flow.mode != protocol::FlowSettings::Mode::kLearn;
  try {
    if (sender.variant == leader()) flow_->require_cover(build);
  } catch (const Error& error) {
    failure_ = error;
    end_all_variants();
  }
}

void Coordinator::on_flow_step(Received& received, ProcessId sender) {
  const std::optional<std::string> violation = flow_->take(received.message.flow);
  if (!violation) return;
  const bool stops = options_.flow.mode == protocol::FlowSettings::Mode::kStop;
  Finding finding{
      sender.variant, divergence_without_calls(protocol::DivergenceKind::kFlow),
      *violation + (stops ? fmt::format(", so process {} was killed", sender.pid) : "")};
  finding.divergence.leader = received.message.divergence.leader;
  finding.leader_evidence = std::make_shared<Descriptor>(received.take_first());
  report(std::move(finding));
  if (stops && options_.stops_on_divergence()) end_all_variants();
}

bool Coordinator::handle_for_tools(Received& received, ProcessId sender) {
  const protocol::Message& message = received.message;
  const bool leads = sender.variant == leader();
  if (message.topic == Topic::kFetchFlowTable && flow_) {
    send_descriptors(received.first(), {flow_->table_for(message.index)});
    return true;
  }
  if (message.topic == Topic::kFetchPluginHost && plugin_host_ && leads) {
    send_descriptors(received.first(), plugin_host_->files());
    return true;
  }
  if (message.topic == Topic::kInjected && leads) {
    injector_.log(message);
  } else if (message.topic == Topic::kIdentify && flow_) {
    on_new_code(received, sender);
  } else if (message.topic == Topic::kFlow && flow_ && leads) {
    on_flow_step(received, sender);
  } else if (message.topic == Topic::kFindFunction && plugin_host_ && leads) {
    arena_.slot(sender.variant, message.slot).detour_answer =
        plugin_host_->find_function(received.first(), message.text.data());
  } else {
    return false;
  }
  arena_.answer(sender.variant, message.slot);
  return true;
}

}  // namespace mvx
