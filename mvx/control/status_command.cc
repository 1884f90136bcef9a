#include "mvx/control/status_command.h"

#include <fmt/format.h>

#include <chrono>
#include <thread>

#include "mvx/base/error.h"
#include "mvx/control/metrics.h"
#include "mvx/control/socket.h"

namespace mvx {
namespace {

void print_remarks(const Json& variant) {
  const unsigned id = variant.at("id");
  if (variant.at("control")) {
    const std::string state = variant.at("state");
    fmt::print("variant {} is a control, and has {}\n", id,
               state == "running" || state == "exited" ? "stayed quiet"
               : state == "dropped"                    ? "been dropped"
                                                       : state);
  }
  for (const auto& [name, hits] : variant.at("rule_hits").items())
    fmt::print("variant {}, rule {}: {} hits\n", id, quote(name), hits.get<std::uint64_t>());
  for (const std::string warning : variant.at("warnings"))
    fmt::print("variant {}, warning: {}\n", id, warning);
}

void print_table(const Json& status) {
  constexpr std::string_view kRow = "{:<8} {:<9} {:<9} {:>12} {:>10} {:>8} {:>15} {:>14}  {}\n";
  fmt::print(kRow, "VARIANT", "ROLE", "STATE", "CALLS", "SLOW", "LAG", "BYTES COMPARED",
             "BYTES IGNORED", "PIDS");
  for (const Json& variant : status.at("variants")) {
    const auto count = [&](const char* key) { return variant.at(key).get<std::uint64_t>(); };
    const auto word = [&](const char* key) { return variant.at(key).get<std::string>(); };
    fmt::print(kRow, count("id"), word("role"), variant.at("joining") ? "joining" : word("state"),
               count("calls"), count("slow_calls"), count("lag"), count("bytes_compared"),
               count("bytes_ignored"), fmt::join(variant.at("pids").get<std::vector<int>>(), " "));
  }
  for (const Json& variant : status.at("variants")) print_remarks(variant);
  fmt::print(
      "the leader has been held for {:.3f} s, and its threads have waited {:.3f} s for turns\n",
      status.value("held_seconds", 0.0), status.value("turn_wait_seconds", 0.0));
  fmt::print("divergences: {}\n", status.at("divergences").get<unsigned>());
}

// One run that does not answer must not keep the others' metrics from being printed.
int show_metrics(const std::string& name) {
  std::vector<ObservedRun> runs;
  for (const ControlClient& run :
       name.empty() ? ControlClient::find_all({}) : std::vector{ControlClient(name)}) {
    try {
      if (const std::optional<std::string> status = run.status())
        runs.push_back({run.owner(), run.name(), Json::parse(*status, nullptr, false)});
    } catch (const Error&) {
      runs.push_back({run.owner(), run.name(), {}});
    }
  }
  fmt::print("{}", to_metrics(runs));
  return 0;
}

}  // namespace

Json find_variant(const Json& status, unsigned id) {
  for (const Json& variant : status.at("variants")) {
    if (variant.at("id") == id) return variant;
  }
  return {};
}

void print_evidence(const std::string& text, unsigned id) {
  const Json status = Json::parse(text);
  const Json variant = find_variant(status, id);
  if (variant.is_null()) return;
  const auto count = [&](const char* key) { return variant.at(key).get<std::uint64_t>(); };
  fmt::print("variant {} has made {} calls, and has a lag of {}\n", id, count("calls"),
             count("lag"));
  fmt::print("variant {} has had {} bytes compared and {} ignored\n", id, count("bytes_compared"),
             count("bytes_ignored"));
  bool has_control = false;
  for (const Json& other : status.at("variants")) {
    has_control |= other.at("control").get<bool>();
    if (other.at("control") || other.at("id") == id) print_remarks(other);
  }
  if (!has_control) fmt::print("there is no control follower\n");
}

int show_status(const StatusOptions& options) {
  if (options.prometheus) return show_metrics(options.name);
  const ControlClient run(options.name);
  std::optional<std::string> status = run.status();
  if (!status) throw Error("the run has just ended");
  for (; status; status = run.status()) {
    if (options.json) {
      fmt::print("{}", *status);
    } else {
      if (options.watch && isatty(STDOUT_FILENO) != 0) fmt::print("\x1b[H\x1b[J");
      print_table(Json::parse(*status));
    }
    if (!options.watch) break;
    if (std::fflush(stdout) != 0) throw_errno("cannot write to stdout");
    std::this_thread::sleep_for(std::chrono::seconds(1));
  }
  return 0;
}

}  // namespace mvx
