// `--flow` and `mvx flow learn`: answers the monitors from the policy, and acts on violations.
#include <fmt/core.h>

#include "mvx/flow/guard.h"
#include "mvx/tools/tools.h"

namespace mvx {
namespace {

using protocol::Topic;
using Mode = protocol::FlowSettings::Mode;

class FlowCheck : public Feature {
 public:
  FlowCheck(Supervisor& supervisor, Divergences& divergences, const Outputs& outputs)
      : Feature(supervisor),
        divergences_(divergences),
        outputs_(outputs),
        guard_(options_.flow_file, options_.flow) {
    arena_.unsealed_settings().tools.flow = options_.flow;
    on(Topic::kFetchFlowTable, From::kVariant,
       [this](Received& received) { received.reply({guard_.table_for(received.message.index)}); });
    on(Topic::kIdentify, From::kVariant, [this](Received& received) {
      const std::uint32_t build = guard_.identify(received.first());
      arena_.slot_of(received.message).build_answer = build;
      if (received.message.index != 0 && has_loaded_program_.insert(received.variant()).second)
        check_first_program(received.variant(), build);
      arena_.answer(received.message);
    });
    on(Topic::kFlow, From::kLeader, [this](Received& received) {
      if (const auto violation = guard_.take(received.message.flow)) report(received, *violation);
      arena_.answer(received.message);
    });
  }

 private:
  void check_first_program(unsigned id, std::uint32_t build) try {
    if (!guard_.covers(build) && options_.flow.mode != Mode::kLearn) uncovered_.insert(id);
    if (id == supervisor_.leader()) guard_.require_cover(build);
  } catch (const Error& error) {
    supervisor_.failure = error;
    supervisor_.end_all_variants();
  }

  void report(Received& received, const std::string& violation) const {
    const bool stops = options_.flow.mode == Mode::kStop;
    Finding finding{
        received.variant(), divergence_without_calls(protocol::DivergenceKind::kFlow),
        violation + (stops ? fmt::format(", so process {} was killed", received.sender) : "")};
    finding.divergence.leader = received.message.divergence.leader;
    finding.leader_evidence = std::make_shared<Descriptor>(received.take_first());
    divergences_.report(std::move(finding));
    if (stops && options_.stops_on_divergence()) supervisor_.end_all_variants();
  }

  std::string objection_to(unsigned id) const override {
    return uncovered_.contains(id) ? "the flow policy is not for its build" : "";
  }

  void on_id_reuse(unsigned id) override {
    has_loaded_program_.erase(id);
    uncovered_.erase(id);
  }

  void on_finish() override {
    if (outputs_.are_kept()) guard_.finish();
  }

  Divergences& divergences_;
  const Outputs& outputs_;
  flow::Guard guard_;
  std::set<unsigned> has_loaded_program_;
  std::set<unsigned> uncovered_;
};

}  // namespace

void add_flow_check(Supervisor& supervisor, Divergences& divergences, const Outputs& outputs) {
  if (supervisor.options.flow.mode != Mode::kOff) supervisor.add<FlowCheck>(divergences, outputs);
}

}  // namespace mvx
