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
  out.add("mvx_variant_processes", "Live processes.", labels, variant.at("pids").size());
  for (const Figure& figure : kFigures)
    out.add(figure.metric, figure.help, labels, variant.at(figure.key));
  out.add("mvx_variant_warnings", "Files that it would have written differently.", labels,
          variant.at("warnings").size());
  for (const auto& [rule, hits] : variant.at("rule_hits").items()) {
    out.add("mvx_rule_hits_total", "How often a rule has applied.",
            labels + "," + label("rule", rule), hits);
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
