#include "mvx/cli/common_options.h"

#include <functional>

#include "mvx/base/text.h"
#include "mvx/control/socket.h"
#include "mvx/quirks/quirks_file.h"

namespace mvx {
namespace {

using FlowMode = protocol::FlowSettings::Mode;

// The parser would wrap a negative number around.
std::string refuse_negative(const std::string& text) {
  if (text.find('-') != std::string::npos) throw CLI::ValidationError(quote(text) + " is negative");
  return text;
}

CLI::Option* add_size(CLI::App& command, const char* name, std::uint64_t& size, const char* help) {
  return command.add_option(name, size, help)
      ->transform(CLI::AsSizeValue(false).description(""))
      ->transform(refuse_negative)
      ->type_name("SIZE");
}

void add_tools(CLI::App& command, RunOptions& options) {
  command
      .add_option("--inject", options.injections,
                  "Make calls fail; WHAT is a list of calls and %families")
      ->type_name("WHAT[:error=ERRNO][:when=N[+]][:rate=P]")
      ->allow_extra_args(false);
  command.add_option("--seed", options.seed, "Repeats the injections of an earlier run")
      ->check(CLI::NonNegativeNumber.description(""))
      ->type_name("N");
  const auto add_word = [&](const char* name, const std::function<void(const std::string&)>& add,
                            const char* help) {
    return command.add_option_function<std::string>(name, add, help)->trigger_on_parse();
  };
  add_word(
      "--plugin", [&options](const std::string& path) { options.plugins.push_back({path}); },
      "A library that sees and changes calls")
      ->type_name("LIB");
  add_word(
      "--plugin-arg",
      [&options](const std::string& word) {
        if (options.plugins.empty()) throw Error("--plugin-arg comes after its --plugin");
        options.plugins.back().push_back(word);
      },
      "An argument for the plugin before it");
}

void add_waivers(CLI::App& command, protocol::Waivers& waived) {
  const std::vector<std::string> names(protocol::kProtectionNames.begin(),
                                       protocol::kProtectionNames.end());
  command
      .add_option_function<std::string>(
          "--waive",
          [&waived](const std::string& name) {
            const auto& known = protocol::kProtectionNames;
            waived.at(std::ranges::find(known, name) - known.begin()) = true;
          },
          "Run without this protection of the program's where mvx cannot keep it")
      ->transform(CLI::IsMember(names, CLI::ignore_case))
      ->trigger_on_parse()
      ->type_name("");
}

void add_recording(CLI::App& command, RunOptions& options) {
  CLI::Option* file =
      command
          .add_option("--record", options.record, "Write a recording, for mvx replay and mvx join")
          ->type_name("FILE");
  add_size(command, "--record-last", options.record_last,
           "Keep only about this much history, and save it with each new report")
      ->check(CLI::Range(std::uint64_t{4096}, UINT64_MAX).description(""))
      ->needs(file);
  add_size(command, "--record-limit", options.record_limit,
           "Recording stops at this size; 16G by default")
      ->check(CLI::Range(std::uint64_t{4096}, UINT64_MAX).description(""));
  command
      .add_option_function<std::string>(
          "--record-keep",
          [&options](const std::string& text) {
            if (CLI::detail::to_lower(text) == "all") return;
            options.record_keep = parse_number<unsigned>(text);
            if (!options.record_keep)
              throw Error("--record-keep takes a number from 0, or `all`, not " + quote(text));
          },
          "How many earlier recordings stay beside the new one; all by default")
      ->type_name("N");
}

}  // namespace

// CLI::Range lets NaN through, since that is neither below nor above a bound.
std::string check_seconds(const std::string& text) {
  double seconds = 0;
  const bool is_valid =
      CLI::detail::lexical_cast(text, seconds) && seconds >= 0.001 && seconds <= 1e6;
  return is_valid ? "" : quote(text) + " is not a number of seconds from 0.001 to 1000000";
}

// An empty value is usually a shell variable that is not set, and would pass for the default.
void refuse_empty_values(CLI::App& command) {
  const CLI::Validator has_text(
      [](const std::string& text) {
        return text.find_first_not_of(" \t\n") == std::string::npos ? "its value is empty" : "";
      },
      "");
  for (CLI::Option* option : command.get_options()) {
    // As a transformation, it comes before the option's other checks.
    if (option->get_expected_min() > 0 && !option->check_lname("plugin-arg"))
      option->transform(has_text);
  }
  for (CLI::App* subcommand : command.get_subcommands({})) refuse_empty_values(*subcommand);
}

void add_name(CLI::App& command, std::string& name, const std::string& help) {
  command.add_option("--name", name, help)->check(check_run_name, "NAME")->type_name("");
}

// Variants are numbered in the order of these options.
void add_builds(CLI::App& command, std::vector<OtherBuild>& builds) {
  using enum OtherBuild::Kind;
  const auto add = [&](const char* name, OtherBuild::Kind kind, const char* help) {
    return command
        .add_option_function<std::string>(
            name, [&builds, kind](const std::string& text) { builds.push_back({kind, text}); },
            help)
        ->trigger_on_parse();
  };
  add("--overlay", kOverlay,
      "One more follower, which executes and loads DIR/x for /x: unpacked packages")
      ->type_name("DIR");
  add("--follower", kCommand,
      "One more follower, from another build; without arguments it gets the leader's")
      ->type_name("'[NAME=VALUE...] [PROGRAM [ARG...]]'");
  add("--replace", kReplacement,
      "One more follower, which executes or loads NEW where the leader does OLD")
      ->type_name("OLD=NEW");
}

// What a run and a replay have in common.
void add_comparison(CLI::App& command, RunOptions& options) {
  add_builds(command, options.other_builds);
  command.add_option("--rules", options.rules, "The differences to expect between builds")
      ->type_name("FILE");
  add_choice(
      command, "--layout", options.layout,
      {{"auto", Layout::kAuto},
       {"disjoint", Layout::kDisjoint},
       {"code", Layout::kCode},
       {"same", Layout::kSame},
       {"scattered", Layout::kScattered}},
      "Which addresses differ between variants: all, those of code, none, or all and in their low "
      "bits too; by default the most that each executable is known to bear");
  add_choice(
      command, "--heap-fill", options.fills_heap, {{"on", true}, {"off", false}},
      "Whether followers fill fresh and freed heap memory with other bytes than the leader has");
  command
      .add_option_function<std::string>(
          "--quirks", [&options](const std::string& path) { read_quirks(path, options.quirks); },
          "What further programs and libraries need")
      ->trigger_on_parse()
      ->type_name("FILE");
  command
      .add_option("--stall-timeout", options.stall_timeout,
                  "Seconds for which a follower may hold up the leader")
      ->check(check_seconds)
      ->type_name("SECONDS")
      ->capture_default_str();
  command
      .add_option("--report-dir", options.report_dir,
                  "Where reports go; by default under $XDG_STATE_HOME/mvx")
      ->type_name("DIR");
  command
      .add_option("--on-report", options.on_report,
                  "Run this for each report, with its path as an argument")
      ->type_name("CMD");
  command
      .add_option("--max-reports", options.max_reports,
                  "With this many in the folder, only new signatures are saved")
      ->capture_default_str();
  command.add_option("--summary", options.summary, "Write a JSON summary here at the end")
      ->type_name("FILE");
  command
      .add_option("--divergence-exit-code", options.divergence_exit_code,
                  "The exit status after a divergence; 0 keeps the program's")
      ->check(CLI::Range(0, 255))
      ->capture_default_str();
  command.add_flag("--no-rewrite", options.no_rewrite,
                   "Leave the program's code alone: every call takes the signal path");
}

void add_flow_check(CLI::App& command, RunOptions& options) {
  CLI::Option* file =
      command.add_option("--flow", options.flow_file, "Check each call against this policy")
          ->type_name("FILE");
  file->each([&options](const std::string&) { options.flow.mode = FlowMode::kStop; });
  add_choice(command, "--flow-action", options.flow.mode,
             {{"stop", FlowMode::kStop}, {"report", FlowMode::kReport}},
             "Kill a process before a violation (the default), or only report it")
      ->needs(file);
  command.add_option("--flow-check", "What to check; both by default")
      ->transform(CLI::IsMember({"order", "sites", "both"}, CLI::ignore_case))
      ->each([&options](const std::string& word) {
        options.flow.checks_order = word != "sites";
        options.flow.checks_sites = word != "order";
      })
      ->type_name("")
      ->needs(file);
}

void add_program_options(CLI::App& command, RunOptions& options) {
  command
      .add_option("--variants", options.variants,
                  "Copies of the program, the leader included: 2, or 1 with another build")
      ->check(CLI::Range(1U, protocol::kMaxVariants));
  add_comparison(command, options);
  add_choice(command, "--failover", options.failover, {{"on", true}, {"off", false}},
             "Whether a follower may take over; on with --record or another build, unless that has "
             "a sanitizer");
  add_choice(command, "--respawn", options.respawn, {{"on", true}, {"off", false}},
             "Whether a copy that has diverged, crashed or stalled is replaced; on unless a "
             "divergence stops the run");
  add_choice(
      command, "--order", options.order, {{"exact", Order::kExact}, {"relaxed", Order::kRelaxed}},
      "Whether threads take turns (the default), or run in parallel between locks and calls");
  add_choice(command, "--lockstep", options.lockstep,
             {{"off", protocol::Lockstep::kOff},
              {"sensitive", protocol::Lockstep::kSensitive},
              {"all", protocol::Lockstep::kAll}},
             "Which calls wait until all variants agree; none by default");
  command
      .add_flag_function(
          "--isolate", [&options](std::int64_t value) { options.isolate = value > 0; },
          "Guard the monitor with protection keys, or with =off do not; on with "
          "--lockstep or --flow, where it can be")
      ->take_last()
      ->check(CLI::IsMember({"on", "off", "true"}, CLI::ignore_case).description(""));
  add_choice(command, "--on-divergence", options.on_divergence,
             {{"drop", OnDivergence::kDrop},
              {"stop", OnDivergence::kStop},
              {"continue", OnDivergence::kContinue}},
             "Drop the follower and carry on (the default), end all variants (the default with "
             "lockstep), or report each distinct difference and keep the follower");
  add_size(command, "--max-lag", options.max_lag,
           "How far a follower or the recorder may fall behind before the leader waits; 256M by "
           "default");
  add_name(command, options.name, "A name for other mvx commands to find the run by");
  command.add_flag(
      "--detach", options.detach,
      "Return when the first process exits, as a daemon does, and supervise from the background");
  add_recording(command, options);
  add_waivers(command, options.waived);
  add_tools(command, options);
}

}  // namespace mvx
