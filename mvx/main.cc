// The command line.
#include <CLI/CLI.hpp>
#include <map>

#include "mvx/control.h"
#include "mvx/control_commands.h"
#include "mvx/coordinator.h"
#include "mvx/error.h"
#include "mvx/machine.h"
#include "mvx/replay_command.h"
#include "mvx/rules_file.h"
#include "mvx/status_command.h"
#include "mvx/view/report_command.h"

namespace mvx {
namespace {

// An option whose value is one of a few words, in any letter case.
template <typename T>
void add_choice(CLI::App& command, const std::string& name, T& target,
                const std::map<std::string, T>& choices, const std::string& help) {
  command.add_option(name, help)
      ->transform(CLI::IsMember(choices, CLI::ignore_case))
      ->each([&target, choices](const std::string& word) { target = choices.at(word); })
      ->type_name("");
}

void add_name(CLI::App& command, std::string& name, const std::string& help) {
  command.add_option("--name", name, help)->check(check_run_name, "NAME")->type_name("");
}

// Variants are numbered in the order of these options.
void add_builds(CLI::App& command, std::vector<OtherBuild>& builds) {
  const auto add = [&](const char* name, bool replaces, const char* help) {
    return command
        .add_option_function<std::string>(
            name,
            [&builds, replaces](const std::string& text) { builds.push_back({replaces, text}); },
            help)
        ->trigger_on_parse();
  };
  add("--follower", false,
      "One more follower, from another build; without arguments it gets the leader's")
      ->type_name("'[NAME=VALUE...] [PROGRAM [ARG...]]'");
  add("--replace", true, "One more follower, which executes or loads NEW where the leader does OLD")
      ->type_name("OLD=NEW");
}

// What a run and a replay have in common.
void add_comparison(CLI::App& command, RunOptions& options) {
  add_builds(command, options.other_builds);
  command.add_option("--rules", options.rules, "The differences to expect between builds")
      ->type_name("FILE");
  add_choice(command, "--layout", options.layout,
             {{"disjoint", Layout::kDisjoint}, {"same", Layout::kSame}},
             "Whether variants have different addresses (the default) or equal ones");
  command
      .add_option("--stall-timeout", options.stall_timeout,
                  "Seconds for which a follower may hold up the leader")
      ->check(CLI::Range(0.001, 1e6))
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

CLI::App& add_run(CLI::App& app, RunOptions& options) {
  CLI::App& run = *app.add_subcommand("run", "Run several variants of a program as one");
  run.add_option("--variants", options.variants,
                 "Copies of the program, the leader included: 2, or 1 with another build")
      ->check(CLI::Range(1U, protocol::kMaxVariants));
  add_comparison(run, options);
  add_choice(run, "--failover", options.failover, {{"on", true}, {"off", false}},
             "Whether a follower may take over; on with another build");
  add_choice(
      run, "--order", options.order, {{"exact", Order::kExact}, {"relaxed", Order::kRelaxed}},
      "Whether threads take turns (the default), or run in parallel between locks and calls");
  add_choice(run, "--lockstep", options.lockstep,
             {{"off", protocol::Lockstep::kOff},
              {"sensitive", protocol::Lockstep::kSensitive},
              {"all", protocol::Lockstep::kAll}},
             "Which calls wait until all variants agree; none by default");
  add_choice(run, "--on-divergence", options.on_divergence,
             {{"drop", OnDivergence::kDrop}, {"stop", OnDivergence::kStop}},
             "Drop the follower and carry on (the default), or end all variants (the default with "
             "lockstep)");
  add_name(run, options.name, "A name for other mvx commands to find the run by");
  run.add_option("--record", options.record, "Write a recording, for mvx replay and mvx join")
      ->type_name("FILE");
  run.add_option("--record-limit", options.record_limit,
                 "Recording stops at this size; 16G by default")
      ->transform(CLI::AsSizeValue(false).description(""))
      ->check(CLI::Range(std::uint64_t{4096}, UINT64_MAX).description(""))
      ->type_name("SIZE");
  run.footer("The program and its arguments come after `--`:\n  mvx run --variants 2 -- nginx");
  // As with env, the first word that is not an option starts the program's own command line.
  run.prefix_command();
  return run;
}

CLI::App& add_replay(CLI::App& app, RunOptions& options) {
  CLI::App& replay = *app.add_subcommand("replay", "Run a follower against a recording");
  replay.add_option("file", options.replay)->required()->type_name("");
  add_comparison(replay, options);
  replay
      .add_option_function<std::string>(
          "--gdb",
          [&options](const std::string& text) { options.breakpoint = parse_breakpoint(text); },
          "Wait for a debugger at the divergence, at the Nth call, or at the Nth of that name")
      ->type_name("divergence|N|CALL[:N]")
      ->expected(0, 1)
      ->default_str("divergence");
  return replay;
}

CLI::App& add_control(CLI::App& app, const char* name, const char* help, ControlOptions& options) {
  CLI::App& command = *app.add_subcommand(name, help);
  add_name(command, options.name, "Which run, if you have several");
  return command;
}

int run_command_line(int argc, char** argv) {
  CLI::App app(
      "Runs several variants of an unmodified program as one, and reports where they differ.",
      "mvx");
  app.require_subcommand(0, 1);
  RunOptions run_options;
  const CLI::App& run = add_run(app, run_options);

  StatusOptions status_options;
  CLI::App& status = *app.add_subcommand("status", "Show the variants of a live run");
  add_name(status, status_options.name, "Which run, if you have several");
  status.add_flag("--json", status_options.json, "Print JSON");
  status.add_flag("--watch", status_options.watch,
                  "Print it again every second, until the run ends");

  ControlOptions control;
  CLI::App& promote = add_control(app, "promote", "Make a follower the leader", control);
  promote.add_flag("--check", control.check, "Only give the evidence and the verdict");
  CLI::App& drop = add_control(app, "drop", "End a follower", control);
  for (CLI::App* command : {&promote, &drop})
    command->add_option("variant", control.variant, "Its id")->required();
  CLI::App& kill = add_control(app, "kill", "Signal the program, whichever variant leads", control);
  kill.add_option("signal", control.signal, "A name or a number")->capture_default_str();

  CLI::App& join = add_control(app, "join", "Add a follower to a live, recorded run", control);
  add_builds(join, control.builds);
  join.add_option("--rules", control.rules, "The differences to expect, in place of the run's")
      ->type_name("FILE");
  join.add_option("--timeout", control.patience,
                  "Give up after this many seconds without coming closer")
      ->check(CLI::Range(0.001, 1e6))
      ->capture_default_str();
  const CLI::App& replay = add_replay(app, run_options);
  std::filesystem::path rules_file;
  CLI::App& rules = *app.add_subcommand("rules", "Check a rules file");
  rules.add_option("file", rules_file)->required()->type_name("");

  std::filesystem::path report_path;
  ReportFormat format = ReportFormat::kText;
  CLI::App& report = *app.add_subcommand("report", "Print a report, or a folder of them");
  report.add_option("path", report_path)->required()->type_name("");
  add_choice(report, "--format", format,
             {{"text", ReportFormat::kText},
              {"json", ReportFormat::kJson},
              {"html", ReportFormat::kHtml},
              {"sarif", ReportFormat::kSarif}},
             "By default, text");

  const CLI::App& doctor = *app.add_subcommand("doctor", "Say what this machine supports");

  // What follows `--` is the program's, and the parser must not give it a meaning.
  char** const end = argv + argc;
  char** const separator = std::find(argv, end, std::string_view("--"));
  try {
    app.parse(static_cast<int>(separator - argv), argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw Error(std::string(error.what()) + " (see mvx --help)");
  }

  if (status.parsed()) return show_status(status_options);
  if (promote.parsed()) return promote_variant(control);
  if (drop.parsed()) return drop_variant(control);
  if (kill.parsed()) return signal_program(control);
  if (join.parsed()) return join_run(control);
  if (replay.parsed()) return replay_recording(run_options);
  if (rules.parsed()) return check_rules(rules_file);
  if (report.parsed()) return show_reports(report_path, format);
  if (doctor.parsed()) return run_doctor();
  if (!run.parsed()) throw Error("no command given (see mvx --help)");
  run_options.command = run.remaining();
  if (!run_options.command.empty() && run_options.command.front().starts_with('-')) {
    throw Error("unknown option " + quote(run_options.command.front()) + " (see mvx run --help)");
  }
  if (separator != end) {
    run_options.command.insert(run_options.command.end(),
                               separator + (run_options.command.empty() ? 1 : 0), end);
  }
  if (run_options.command.empty())
    throw Error("no program given: mvx run [OPTION...] -- PROGRAM [ARG...]");
  if (run_options.has_failover() && run_options.lockstep != protocol::Lockstep::kOff)
    throw Error("--failover on cannot be used with --lockstep");
  require_essentials();
  return Coordinator(run_options).run();
}

}  // namespace
}  // namespace mvx

int main(int argc, char** argv) {
  try {
    return mvx::run_command_line(argc, argv);
  } catch (const mvx::Error& error) {
    mvx::say(error.what());
    return error.status();
  } catch (const std::exception& error) {
    mvx::say(error.what());
    return mvx::kFailureStatus;
  }
}
