#include "mvx/control/metrics.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <vector>

namespace mvx {
namespace {

constexpr const char* kStates[] = {"running", "joining",  "exited",
                                   "crashed", "diverged", "dropped"};

struct Figure {
  const char* key;
  const char* metric;
  const char* help;
};

constexpr Figure kFigures[] = {
    {"calls", "mvx_variant_calls_total", "Calls that have been intercepted."},
    {"slow_calls", "mvx_variant_slow_calls_total", "Calls that came by signal."},
    {"lag", "mvx_variant_lag_calls", "The leader's calls that the variant has not come to."},
    {"bytes_compared", "mvx_variant_compared_bytes_total", "Bytes checked against the leader's."},
    {"bytes_ignored", "mvx_variant_ignored_bytes_total", "Outgoing bytes that rules have covered."},
};

// Of a whole run, which may be another release's.
constexpr Figure kOptionalFigures[] = {
    {"held_seconds", "mvx_held_seconds_total", "The leader's waits for followers or the recorder."},
    {"turn_wait_seconds", "mvx_turn_wait_seconds_total", "Its threads' waits for their turn."},
    {"injections", "mvx_injections_total", "Faults injected."},
};

std::string label(std::string_view name, std::string_view value) {
  std::string text = std::string(name) + "=\"";
  for (const char character : value) {
    if (character == '\\' || character == '"' || character == '\n') text += '\\';
    text += character == '\n' ? 'n' : character;
  }
  return text + '"';
}

// The samples of a metric have to stand together, whichever runs they are from.
class Exposition {
 public:
  void add(std::string_view metric, std::string_view help, const std::string& labels,
           const Json& value) {
    auto family = std::ranges::find(families_, metric, &Family::metric);
    if (family == families_.end()) {
      family = families_.insert(
          family, {metric, fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", metric, help,
                                       metric.ends_with("_total") ? "counter" : "gauge")});
    }
    family->text += fmt::format(
        "{}{} {}\n", metric, labels.empty() ? "" : "{" + labels + "}",
        value.is_number_float() ? fmt::format("{}", value.get<double>()) : value.dump());
  }

  std::string text() const {
    std::string all;
    for (const Family& family : families_) all += family.text;
    return all;
  }

 private:
  struct Family {
    std::string_view metric;
    std::string text;
  };

  std::vector<Family> families_;
};

void add_variant(Exposition& out, const std::string& run, const Json& variant) {
  const std::string labels = run + "," + label("variant", variant.at("id").dump());
  out.add("mvx_variant_leader", "Whether the variant leads.", labels,
          variant.at("role") == "leader" ? 1 : 0);
  const std::string state = variant.at("joining") ? "joining" : variant.at("state");
  for (const char* known : kStates) {
    out.add("mvx_variant_state", "1 for the state that the variant is in.",
            labels + "," + label("state", known), state == known ? 1 : 0);
  }
  out.add("mvx_variant_restarts_total", "How often it has been replaced.", labels,
          variant.value("restarts", 0));
  out.add("mvx_variant_processes", "Live processes.", labels, variant.at("pids").size());
  for (const Figure& figure : kFigures)
    out.add(figure.metric, figure.help, labels, variant.at(figure.key));
  out.add("mvx_variant_warnings", "Files that it would have written differently.", labels,
          variant.at("warnings").size());
  out.add("mvx_variant_build_info", "Always 1. The label names the build that it runs.",
          labels + "," + label("build", variant.value("build", "")), 1);
  out.add("mvx_variant_in_step", "Whether it follows, and is not far behind.", labels,
          variant.value("in_step", false) ? 1 : 0);
  out.add("mvx_variant_uncovered_differences", "Distinct differences that no rule covers.", labels,
          std::ranges::count_if(variant.value("differences", Json::array()),
                                [](const Json& difference) { return !difference.at("covered"); }));
  for (const auto& [rule, hits] : variant.at("rule_hits").items()) {
    out.add("mvx_rule_hits_total", "How often a rule has applied.",
            labels + "," + label("rule", rule), hits);
  }
}

void add_health(Exposition& out, const std::string& labels, const Json& status) {
  out.add("mvx_main_process_up", "0 if only what the main process has left behind is running.",
          labels, status.value("main_process_ended", false) ? 0 : 1);
  if (const Json last = status.value("last_divergence", Json()); !last.is_null()) {
    out.add("mvx_last_divergence_timestamp_seconds", "When the last report was made.",
            labels + "," + label("kind", last.at("kind").get<std::string>()), last.at("timestamp"));
  }
  if (const Json gaps = status.value("unwatched", Json()); !gaps.is_null())
    out.add("mvx_unwatched_seconds_total", "Time without a follower, after one was lost.", labels,
            gaps.at("seconds"));
  if (const Json failover = status.value("failover", Json()); !failover.is_null()) {
    out.add("mvx_failover_enabled", "Whether the run has failover.", labels,
            failover.at("enabled") ? 1 : 0);
    out.add("mvx_failover_ready", "Whether mvx knows of nothing that bars a takeover.", labels,
            failover.at("ready") ? 1 : 0);
    if (!failover.at("ready")) {
      out.add("mvx_failover_bar_info", "Always 1. The label says what bars a takeover.",
              labels + "," + label("reason", failover.at("reason").get<std::string>()), 1);
    }
  }
  if (const Json recording = status.value("recording", Json()); !recording.is_null()) {
    out.add("mvx_recording_running", "Whether the recording still runs.", labels,
            recording.at("running") ? 1 : 0);
    out.add("mvx_recording_bytes", "Its size.", labels, recording.at("bytes"));
    out.add("mvx_recording_limit_bytes", "The size at which it stops.", labels,
            recording.at("limit"));
    out.add("mvx_recording_bytes_per_second", "Its growth over the last ten seconds.", labels,
            recording.at("bytes_per_second"));
  }
}

}  // namespace

std::string to_metrics(std::span<const ObservedRun> runs) {
  Exposition out;
  out.add("mvx_runs", "Live runs.", "", runs.size());
  for (const ObservedRun& run : runs) {
    const std::string labels =
        label("run", run.name) + "," + label("uid", std::to_string(run.owner));
    out.add("mvx_up", "Whether the run has answered.", labels, run.status.is_object() ? 1 : 0);
    if (!run.status.is_object()) continue;
    out.add("mvx_divergences_total", "Divergences and violations of a flow policy.", labels,
            run.status.at("divergences"));
    for (const Figure& figure : kOptionalFigures) {
      if (run.status.contains(figure.key))
        out.add(figure.metric, figure.help, labels, run.status.at(figure.key));
    }
    add_health(out, labels, run.status);
    const Json refused = run.status.value("refused", Json::object());
    for (const auto& [call, count] : refused.items()) {
      out.add("mvx_refused_total", "Calls that mvx itself has refused.",
              labels + "," + label("call", call), count);
    }
    for (const Json& variant : run.status.at("variants")) add_variant(out, labels, variant);
  }
  return out.text();
}

}  // namespace mvx
