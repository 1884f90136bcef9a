#include "mvx/control/commands.h"

#include "mvx/supervisor/summary.h"

namespace mvx {

Commands::Commands(Supervisor& supervisor)
    : Feature(supervisor),
      server_(supervisor.loop, options_.name, std::bind_front(&Commands::on_request, this)) {
  add("kill", [this](const Json& request, Json& /*answer*/) {
    const std::vector<pid_t> pids = processes_.pids(supervisor_.leader());
    if (pids.empty()) throw Error("the program has ended");
    const int signal = request.at("signal");
    // The user wants this process dead, so no follower may take over from it.
    if (signal == SIGKILL) arena_.ring(processes_.find(pids.front())->slot).is_meant_to_die = true;
    processes_.send_signal(pids.front(), signal);
  });
  add("rules", [this](const Json& request, Json& /*answer*/) {
    if (!arena_.settings().has_other_builds && !arena_.settings().continues)
      throw Error(
          "the run has no other build, and was started without --rules or --on-divergence "
          "continue");
    supervisor_.replace_rules(parse_rules(request.at("text"), "the rules"));
  });
  add("drop", [this](const Json& request, Json& /*answer*/) {
    if (std::exchange(supervisor_.variants[variant_in(request)].awaits_replacement, false)) return;
    const unsigned id = follower_in(request);
    supervisor_.variants[id].is_dropped_for_good = true;
    supervisor_.drop(id, "it has been dropped");
    while (!processes_.pids(id).empty()) supervisor_.loop.run_once(std::chrono::seconds(1));
  });
}

unsigned Commands::variant_in(const Json& request) const {
  const unsigned number = request.at("variant");
  if (number > supervisor_.last_number())
    throw Error("there is no variant {}; the last is {}", number, supervisor_.last_number());
  const auto variant = std::ranges::find_if(supervisor_.variants, [&](const Variant& it) {
    return it.number == number && !it.is_replaced;
  });
  if (variant == supervisor_.variants.end()) throw Error("variant {} has ended", number);
  return variant - supervisor_.variants.begin();
}

unsigned Commands::follower_in(const Json& request) const {
  const unsigned id = variant_in(request);
  const Variant& variant = supervisor_.variants[id];
  if (id == supervisor_.leader()) throw Error("variant {} is the leader", variant.number);
  if (!variant.end_state) return id;
  throw Error("variant {} {}", variant.number,
              variant.end_state == VariantState::kDropped   ? "has been dropped"
              : variant.end_state == VariantState::kCrashed ? "has crashed"
                                                            : "has diverged");
}

// The status changes nothing, so it is given at once, even in the midst of another command.
void Commands::on_request(ControlServer::Request request) {
  if (request.body["command"] == "status") return request.answer(summarise(supervisor_));
  requests_.push_back(std::move(request));
}

void Commands::after_events() {
  for (; !requests_.empty(); requests_.pop_front()) {
    const ControlServer::Request& request = requests_.front();
    Json answer = Json::object();
    try {
      handlers_.at(request.body.at("command"))(request.body, answer);
    } catch (const std::exception& error) {
      answer["error"] = error.what();
    }
    request.answer(to_text(answer));
  }
}

}  // namespace mvx
