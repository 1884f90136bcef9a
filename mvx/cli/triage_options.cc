#include "mvx/cli/triage_options.h"

#include <sched.h>

#include <algorithm>
#include <map>

#include "mvx/base/error.h"
#include "mvx/cli/common_options.h"

namespace mvx {
namespace {

constexpr unsigned kMostJobs = 1024;

// Each is about one run that lasts.
constexpr const char* kRefused[] = {"--record",      "--record-last", "--record-limit",
                                    "--record-keep", "--detach",      "--summary"};

// The command that a finding gives either sets these itself, or has no use for them.
constexpr std::string_view kNotPassedOn[] = {"corpus",        "--output",
                                             "--jobs",        "--timeout",
                                             "--minimize",    "--layout",
                                             "--heap-fill",   "--name",
                                             "--failover",    "--respawn",
                                             "--report-dir",  "--on-report",
                                             "--max-reports", "--divergence-exit-code"};

unsigned count_cores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
}

std::vector<std::string> words_to_pass_on(const CLI::App& command) {
  std::vector<std::string> words;
  std::map<const CLI::Option*, std::size_t> uses;
  for (const CLI::Option* option : command.parse_order()) {
    if (std::ranges::count(kNotPassedOn, option->get_name()) != 0) continue;
    words.push_back(option->get_name());
    const std::string& value = option->results().at(uses[option]++);
    if (option->get_expected_min() > 0) {
      words.push_back(value);
    } else if (value != "true") {
      words.back() += "=" + value;
    }
  }
  return words;
}

}  // namespace

void add_triage_options(CLI::App& command, triage::Options& options) {
  command.add_option("corpus", options.corpus, "A folder of inputs, or one")
      ->required()
      ->type_name("");
  command.add_option("-o,--output", options.output, "The folder for the findings")
      ->required()
      ->type_name("DIR");
  options.jobs = count_cores();
  command
      .add_option("-j,--jobs", options.jobs,
                  "How many inputs run at once; one for each core by default")
      ->check(CLI::Range(1U, kMostJobs).description(""))
      ->type_name("N");
  command.add_option("--timeout", options.timeout, "An input that takes longer is a hang")
      ->check(check_seconds)
      ->type_name("SECONDS")
      ->capture_default_str();
  command.add_flag("--minimize", options.minimizes, "Find the smallest input for each finding");
  for (const char* name : kRefused) command.get_option(name)->group("");
}

void complete_triage_options(const CLI::App& command, triage::Options& options) {
  RunOptions& run = options.run;
  for (const char* name : kRefused) {
    if (command.count(name) != 0) throw Error("{} cannot be used with mvx triage", name);
  }
  if (run.failover.value_or(false) || run.respawn.value_or(false))
    throw Error("--{} on cannot be used with mvx triage",
                run.failover.value_or(false) ? "failover" : "respawn");
  if (run.on_divergence == OnDivergence::kContinue)
    throw Error("--on-divergence continue cannot be used with mvx triage");
  run.failover = run.respawn = false;
  run.is_for_triage = true;
  // Otherwise a leader that waits for a follower would pass for one that hangs.
  if (command.count("--stall-timeout") == 0)
    run.stall_timeout = std::min(run.stall_timeout, std::max(options.timeout, 1.0));
  // Each run of an input has to get the same faults.
  if (!run.injections.empty() && !run.seed) {
    run.seed = 1;
    options.run_words = {"--seed", "1"};
  }
  options.chooses_fill = command.count("--heap-fill") == 0;
  std::ranges::move(words_to_pass_on(command), std::back_inserter(options.run_words));
}

}  // namespace mvx
