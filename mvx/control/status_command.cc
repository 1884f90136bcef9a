#include "mvx/control/status_command.h"

#include <fmt/format.h>

#include <chrono>
#include <thread>

#include "mvx/base/count.h"
#include "mvx/base/error.h"
#include "mvx/base/text.h"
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
  if (const unsigned restarts = variant.value("restarts", 0); restarts != 0)
    fmt::print("variant {} has been replaced {}\n", id, count_of(restarts, "time"));
  for (const auto& [name, hits] : variant.at("rule_hits").items())
    fmt::print("variant {}, rule {}: {} hits\n", id, quote(name), hits.get<std::uint64_t>());
  for (const std::string warning : variant.at("warnings"))
    fmt::print("variant {}, warning: {}\n", id, warning);
}

// A run of another release may lack any of the keys that these read.
std::string describe_build(const Json& variant) {
  const std::string build = printable(variant.value("build", "?"));
  return variant.contains("files_used")
             ? fmt::format("{}, and has used {} of that", build,
                           count_of(variant.at("files_used").size(), "file"))
             : build;
}

std::string describe_failover(const Json& failover) {
  return failover.at("ready")
             ? "failover is ready"
             : "failover is not ready: " + failover.at("reason").get<std::string>();
}

std::string describe_recording(const Json& recording) {
  constexpr double kMegabyte = 1e6;
  const std::string size =
      fmt::format("the recording {} has {:.1f} MB", quote(recording.at("path").get<std::string>()),
                  recording.at("bytes").get<double>() / kMegabyte);
  return recording.at("running")
             ? fmt::format("{} of at most {:.0f}, and grows by {:.3f} MB/s", size,
                           recording.at("limit").get<double>() / kMegabyte,
                           recording.at("bytes_per_second").get<double>() / kMegabyte)
             : size + " and has stopped: " + recording.at("reason").get<std::string>();
}

void print_gaps(const Json& status) {
  if (const Json gaps = status.value("unwatched", Json());
      !gaps.is_null() && !gaps.at("latest").empty()) {
    const Json& last = gaps.at("latest").back();
    fmt::print("the run {} {}, for {:.3f} s; in all {}, for {:.3f} s\n",
               gaps.at("now") ? "has been unwatched since" : "was last unwatched at",
               last.at("time").get<std::string>(), last.at("seconds").get<double>(),
               count_of(gaps.at("count"), "time"), gaps.at("seconds").get<double>());
  }
  if (!status.contains("respawn")) return;
  const std::string failure = status.at("respawn").at("last_failure");
  fmt::print("a follower will be seeded in {:.1f} s{}\n",
             status.at("respawn").at("next_in_seconds").get<double>(),
             failure.empty() ? "" : "; the last attempt failed: " + failure);
}

void print_health(const Json& status) {
  print_gaps(status);
  if (status.value("main_process_ended", false)) fmt::print("the main process has ended\n");
  if (status.contains("failover")) fmt::print("{}\n", describe_failover(status.at("failover")));
  if (status.contains("recording")) fmt::print("{}\n", describe_recording(status.at("recording")));
  if (const Json last = status.value("last_divergence", Json()); !last.is_null()) {
    fmt::print("the last divergence was variant {}'s, at {} ({}): {}{}\n",
               last.at("variant").get<unsigned>(), last.at("time").get<std::string>(),
               last.at("kind").get<std::string>(), last.at("message").get<std::string>(),
               last.contains("report")
                   ? "; report in " + quote(last.at("report").get<std::string>())
                   : "");
  }
}

int check_health(const Json& status) {
  const auto in_step = std::ranges::count_if(
      status.at("variants"), [](const Json& variant) { return variant.value("in_step", false); });
  std::vector<std::string> problems;
  if (status.value("main_process_ended", false))
    problems.emplace_back("the main process has ended");
  if (in_step == 0) problems.emplace_back("no follower is in step");
  if (status.contains("recording") && !status.at("recording").at("running"))
    problems.push_back(describe_recording(status.at("recording")));
  const std::string divergences = count_of(status.at("divergences"), "divergence");
  if (!problems.empty()) {
    fmt::print("not ok: {}; {}\n", fmt::join(problems, "; "), divergences);
    return 1;
  }
  fmt::print("ok: {} in step{}; {}\n", count_of(in_step, "follower"),
             status.contains("recording") ? ", and the recording runs" : "", divergences);
  return 0;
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
  for (const Json& variant : status.at("variants")) {
    fmt::print("variant {} runs {}\n", variant.at("id").get<unsigned>(), describe_build(variant));
    print_remarks(variant);
  }
  print_differences(status);
  print_health(status);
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

void print_differences(const Json& status) {
  for (const Json& variant : status.at("variants")) {
    for (const Json& difference : variant.value("differences", Json::array())) {
      if (difference.at("covered")) continue;
      fmt::print("variant {}, no rule covers, {}: {}\n", variant.at("id").get<unsigned>(),
                 count_of(difference.at("count"), "time"),
                 difference.at("message").get<std::string>());
    }
  }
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
  fmt::print("variant {} runs {}\n", id, describe_build(variant));
  for (const std::string file : variant.value("files_used", Json::array()))
    fmt::print("variant {} has used its own {}\n", id, printable(file));
  print_differences(status);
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
  if (options.check) return check_health(Json::parse(*status));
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
